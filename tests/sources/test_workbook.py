"""What a sheet shows is what is fitted."""

import datetime as dt
import zipfile

import openpyxl
import pytest

import fitline
from fitline import FitlineError


@pytest.fixture
def sheet(tmp_path):
    def save(rows, form=None, merged=(), stray=None):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for cell in book.active["A"][1:] if form else ():
            cell.number_format = form
        for cells in merged:
            book.active.merge_cells(cells)
        if stray:
            book.active[stray] = "x"
        book.save(path := tmp_path / "book.xlsx")
        return path

    return save


@pytest.mark.parametrize("form", ["0%", "0.0%;[Red]-0.0%"])
def test_percentages_mean_the_same_in_a_sheet_and_a_text(sheet, write, form):
    text = write("rate,y\n10%,10\n150%,150\n")
    book = sheet([["rate", "y"], [0.1, 10], [1.5, 150]], form)
    assert fitline.fit(book).coefficients["rate"] == pytest.approx(100)
    for first, second, slope in ((text, book, 1), (book, text, 100)):
        assert fitline.fit(first).predict(second) == pytest.approx([10, 150])
        assert fitline.fit([first, second]).coefficients["rate"] == pytest.approx(slope)


def test_plain_numbers_in_a_sheet_against_percentages(sheet, write):
    model = fitline.fit(write("rate,y\n10%,10\n20%,20\n"))
    assert model.predict(sheet([["rate"], [15], [0.5]], '0"%"')) == pytest.approx([15, 0.5])
    with pytest.raises(FitlineError, match="no % sign"):
        model.predict(sheet([["rate"], [0.15], [0.25]]))


@pytest.mark.parametrize("form", ["h:mm", "[h]:mm"])
@pytest.mark.parametrize("hours", [[6, 23.5, 24, 30, 1500], [25, 30, 48]])
def test_times_on_both_sides_of_a_day(sheet, form, hours):
    path = sheet([["t", "y"], *([h / 24, h] for h in hours)], form)
    assert list(fitline.fit(path).coefficients.values()) == pytest.approx([0, 1], abs=1e-6)


def test_times_of_day_beside_durations(sheet):
    path = sheet([["t", "y"], [dt.time(6), 6], [dt.timedelta(hours=30), 30], ["n/a", 1]])
    assert fitline.fit(path).coefficients["t"] == pytest.approx(1)


def test_merged_cells_under_a_merged_title(sheet):
    rows = [
        ["Yields"],
        ["site", "x", "y"],
        ["east", 1, 2],
        [None, 2, 4],
        ["west", 1, 5],
        [None, 2, 7],
    ]
    model = fitline.fit(sheet(rows, merged=["A1:C1", "A3:A4", "A5:A6"]))
    assert model.coefficients == pytest.approx({"(Intercept)": 0, "site[west]": 3, "x": 2})


def test_merged_cells_in_an_opendocument_sheet(tmp_path):
    cell = '<table:table-cell office:value-type="float" office:value="{}" {}/>'.format
    firsts = [cell(1, 'table:number-rows-spanned="2"'), "<table:covered-table-cell/>", cell(2, "")]
    rows = "".join(
        f"<table:table-row>{x}{cell(y, '')}</table:table-row>"
        for x, y in zip(firsts, (2.5, 3.5, 5), strict=True)
    )
    with zipfile.ZipFile(path := tmp_path / "d.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        file.writestr(
            "content.xml",
            '<office:spreadsheet xmlns:office="o" xmlns:table="t">'
            f'<table:table table:name="S">{rows}</table:table></office:spreadsheet>',
        )
    assert list(fitline.fit(path).coefficients.values()) == pytest.approx([1, 2])


@pytest.mark.parametrize("place", [1, 2, 4])
def test_a_row_of_errors_is_a_row_with_gaps(sheet, place):
    rows = [["x", "y"], [1, 2], [2, 4], [3, 6]]
    rows.insert(place, ["#N/A", "#N/A"])
    model = fitline.fit(path := sheet(rows))
    assert (model.to_dict()["n"], model.to_dict()["n_missing"]) == (3, 1)
    assert len(model.predict(path)) == 4


@pytest.mark.parametrize(("height", "stray"), [(3, "AZ1048576"), (2000, "XFD1")])
def test_a_stray_cell_far_away_is_refused(sheet, height, stray):
    with pytest.raises(FitlineError, match=stray):
        fitline.fit(sheet([["x", "y"], *([k, k % 7] for k in range(height))], stray=stray))
