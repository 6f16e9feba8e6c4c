"""Wherever they stand, rows that are not data stay out of a fit, and rows that are stay in."""

import csv
import gzip
import io
import lzma

import numpy as np
import openpyxl
import pandas as pd
import pytest
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from truth import assert_same_fit, coefficients

import fitline
from fitline import FitlineError


def rows_of(size, seed=0, low=1):
    random = np.random.default_rng(seed)
    numbers = random.uniform(low, 9, (size, 2)).round(2).tolist()
    return [[f"n{k}", x, y] for k, (x, y) in enumerate(numbers)]


def total(label, rows):
    return [label, *(round(sum(row[k] for row in rows), 2) for k in (1, 2))]


def as_csv(rows, **dialect):
    csv.writer(file := io.StringIO(), **{"lineterminator": "\n", **dialect}).writerows(rows)
    return file.getvalue()


def assert_fits(source, rows, /, **options):
    model = fitline.fit(source, "y ~ x", **options)
    slope, intercept = np.polyfit([row[1] for row in rows], [row[2] for row in rows], 1)
    assert model.to_dict()["n"] == len(rows)
    assert coefficients(model) == pytest.approx([intercept, slope])
    return model


HEADER = ["name", "x", "y"]


@pytest.fixture(params=["file", "blocks", "pipe", "sheet"])
def save(request, write, small_blocks, tmp_path):
    """Rows as one kind of source or another."""

    def save(rows):
        if request.param == "sheet":
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append(row)
            book.save(tmp_path / "book.xlsx")
            return tmp_path / "book.xlsx"
        if request.param != "file":
            small_blocks(3000)
        text = as_csv([row + [""] * (3 - len(row)) for row in rows])
        return io.BytesIO(text.encode()) if request.param == "pipe" else write(text)

    return save


# Aligned columns

BOSTON = "%8.5f%7.2f%8.3f%3d%8.4f%8.4f%7.2f%8.4f%4d%7.1f%7.2f%7.2f%7.2f%7.2f"


def boston(size=300):
    highs = [89, 100, 27, 1.9, 0.9, 8.7, 140, 12, 24, 711, 22, 397, 37, 50]
    values = np.random.default_rng(0).uniform(0, highs, (size, 14))
    values[:, 11] = np.maximum(values[:, 11], 100)
    return [BOSTON % tuple(row) for row in values]


def test_fixed_fields_one_space_apart(write):
    path = write("\n".join(boston()))
    table = np.loadtxt(path)
    expected = np.linalg.lstsq(np.c_[np.ones(300), table[:, :13]], table[:, 13])[0]
    assert coefficients(fitline.fit(path)) == pytest.approx(expected)


def test_wrapped_records_are_refused(write):
    preamble = (
        " The house-price data, as used in a book of 1980.\n\n CRIM     crime rate by town\n\n"
    )
    text = preamble + "".join(f"{line[:-21]}\n{line[-21:]}\n" for line in boston())
    with pytest.raises(FitlineError, match="wrapped over 2 lines, with 14 cells"):
        fitline.fit(write(text))


@pytest.mark.parametrize("late", [3, 400])
def test_a_full_field_beside_names_with_spaces(write, late):
    rows = [[f"St {name}", x, y] for name, x, y in rows_of(500)]
    rows[late][2] = 100.25
    lines = [f"{name:9}{x:7.2f}{y:7.2f}\n" for name, x, y in rows]
    assert_fits(write("town       x      y\n" + "".join(lines)), rows)


@pytest.mark.parametrize("late", [slice(0, 30), slice(300, 400)])
def test_a_label_that_fills_its_field_as_pandas_prints_it(write, late):
    rows = [["ozone", x, y] for _, x, y in rows_of(400)]
    rows[late] = [["control", x, y] for _, x, y in rows[late]]
    frame = pd.DataFrame(rows, columns=HEADER)[["x", "y", "name"]]
    assert_fits(write(frame.to_string(index=False)), rows)


def test_row_numbers_that_fill_their_field_as_r_prints_them(write):
    rows = [[k, 400 - k, 100 + k * k % 800] for k in range(1, 139)]
    lines = [f"{k:<3} {x} {y}\n" for k, x, y in rows]
    assert_fits(write("      x   y\n" + "".join(lines)), rows)


@pytest.mark.parametrize(("heading", "prefix"), [("full name", ""), ("name", "St ")])
def test_full_fields_leave_other_spaces_alone(write, heading, prefix):
    rows = [[prefix + name, x, y + 100 * (y > 7)] for name, x, y in rows_of(50)]
    lines = [f"{name:9}{x:7.2f}{y:7.2f}\n" for name, x, y in rows]
    assert_fits(write(f"{heading:9}      x      y\n" + "".join(lines)), rows)


def test_a_name_is_not_parted_to_fill_an_empty_field(write):
    lines = [f"Zone {k}    {x:4}    {y:4}\n" for k, (_, x, y) in enumerate(rows_of(9))]
    with pytest.raises(FitlineError, match="line 11: there are 2 cells"):
        fitline.fit(write("name      x       y\n" + "".join(lines) + "Zone 9            5.5\n"))


@pytest.mark.parametrize(
    ("text", "slope"),
    [
        ("    x    y\n1 000    1\n2 000    2\n4 000    4\n", 1e-3),
        ("1 000    1\n  500    0.5\n2 000    2\n  250    0.25\n4 000    4\n  750    0.75\n", 1e-3),
        ("1970-01-02 12:00  3\n1970-01-03 12:00  5\n1970-01-04 00:00  6\n", 2),
    ],
)
def test_a_space_within_a_cell_where_there_is_no_doubt(write, text, slope):
    assert coefficients(fitline.fit(write(text)))[1:] == pytest.approx([slope])


# Quotes


@pytest.mark.parametrize("column", [0, 3])
@pytest.mark.parametrize("marks", [('"', '"'), ('"Big', '12"')])
@pytest.mark.parametrize(("top", "end"), [(0, 1), (2, 40), (700, 705), (995, 999)])
def test_stray_quotes_swallow_no_rows(write, small_blocks, column, marks, top, end):
    small_blocks(3000)
    rows = [[*map(str, row), "ok"] for row in rows_of(1000)]
    rows[top][column], rows[end][column] = marks
    rows[top][0] = rows[top][0].replace(f"n{top}", '"a, b"')
    with pytest.raises(FitlineError, match=f"line {top + 2}: a quote opens"):
        fitline.fit(write("name,x,y,t\n" + "\n".join(map(",".join, rows))), "y ~ x")


@pytest.mark.parametrize(
    "text",
    [
        '"Big sale\nx,y,t\n1,2,a\n2,3,b\n3,5,12"\n4,4,c\n5,7,d\n6,6,e\n',
        'x,y,t\n1,2,a\n# a,"b\n2,3,b\n3,5,12"\n4,4,c\n5,7,d\n6,6,e\n',
        'x,y,t\n1,2,a\n2,3,b\n4,4,c\n\n"Note\n5,7,d\n6,6,e\n',
    ],
)
def test_rows_do_not_vanish_into_a_title_a_comment_or_a_note(write, text):
    with pytest.raises(FitlineError, match="a quote opens"):
        fitline.fit(write(text), "y ~ x")


@pytest.mark.parametrize("above", ['"Big sale\n', '# a\n# b,"c\n# d,"e\n', '"Two\nlines"\n'])
def test_a_quote_above_the_table(write, above):
    assert_fits(write(above + as_csv([HEADER, *rows_of(9)])), rows_of(9))


@pytest.mark.parametrize("cell", ["1 High St, Flat 2\nLeeds, UK", "\n", "a\n1,b,2\n", '"a"\n"b"'])
def test_quoted_cells_may_span_lines(write, cell):
    rows = rows_of(9)
    assert_fits(write(as_csv([["x", "t", "y"], *([x, cell, y] for _, x, y in rows)])), rows)


# Subtotals


@pytest.mark.parametrize("label", ["Subtotal", "East total", "Summe"])
@pytest.mark.parametrize("size", [3, 250, 1500])
def test_subtotals_are_refused_anywhere(save, label, size):
    rows = [HEADER]
    for seed in range(3):
        rows += [*rows_of(size, seed), total(label, rows_of(size, seed))]
    with pytest.raises(FitlineError, match=rf"(line|row) {size + 2}: the row '{label}"):
        fitline.fit(save(rows), "y ~ x")


@pytest.mark.parametrize(
    "rows",
    [
        [total("Total", rows_of(900)), *rows_of(900)],
        [*rows_of(900), total("Subtotal", rows_of(900)[-12:]), *rows_of(5)],
        [*rows_of(300, low=-9), total("Subtotal", rows_of(300, low=-9)), *rows_of(5)],
        [["a", 2020, 1], ["b", 2020, 5], ["Total", 2020, 6], ["a", 2021, 3], ["b", 2021, 9]],
    ],
    ids=["on top", "of the last few", "of both signs", "beside a key"],
)
def test_other_subtotals(save, rows):
    with pytest.raises(FitlineError, match="Remove the subtotals"):
        fitline.fit(save([HEADER, *rows]), "y ~ x")


@pytest.mark.parametrize("every", [3, 400])
@pytest.mark.parametrize("label", ["Total", "Subtotal resection"])
def test_a_label_alone_makes_no_subtotal(save, label, every):
    rows = rows_of(1000)
    for row in rows[1::every]:
        row[0] = label
    assert_fits(save([HEADER, *rows]), rows)


@pytest.mark.parametrize("size", [2, 20])
def test_subtotals_in_the_middle_blocks(write, small_blocks, monkeypatch, size):
    small_blocks(10_000)
    monkeypatch.setattr("fitline.sources.text.sifting.SEARCHED", 500)
    section = [*rows_of(size), total("Total", rows_of(size))]
    rows = [HEADER, *rows_of(2000), *section * (1600 // size**2), *rows_of(2000)]
    with pytest.raises(FitlineError, match="Remove the subtotals"):
        fitline.fit(write(as_csv(rows)), "y ~ x")


def test_a_large_firm_named_total(save):
    rows = [*rows_of(600), ["Total", 200, 300], *rows_of(9)]
    assert_fits(save([HEADER, *rows]), rows)


@pytest.mark.parametrize(("label", "n"), [("Max", 301), ("Sum of all", 300)])
def test_a_level_that_sounds_like_a_summary_ends_a_long_table(write, label, n):
    rows = [["Ann" if k % 2 else "Bo", *row[1:]] for k, row in enumerate(rows_of(300))]
    last = ["Max", 4, 5] if label == "Max" else total(label, rows)
    assert fitline.fit(write(as_csv([HEADER, *rows, last]))).to_dict()["n"] == n


# Headers


def test_two_levels_of_names_from_pandas(write):
    names = pd.MultiIndex.from_product([["Close", "High"], ["A", "B"]], names=["Price", "Ticker"])
    days = pd.date_range("2024-01-01", periods=9, name="Date")
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 4)), days, names)
    model = fitline.fit(write(frame.to_csv()))
    assert list(model.coefficients)[1:] == ["Date", "`Close A`", "`Close B`", "`High A`"]
    assert model.to_dict()["n"] == 9


@pytest.mark.parametrize(
    "under",
    [
        [["Response ID", "Age", "How good?"], ['{"Id":"_id"}', '{"Id":"Q1"}', '{"Id":"Q2"}']],
        [["TS", "Deg C", "W/m^2"], ["", "Avg", "Avg"]],
        [["id", "counts", "m/s"]],
    ],
)
def test_the_names_among_several_rows_of_header(save, under):
    result = fitline.fit(save([HEADER, *under, *rows_of(9)])).to_dict()
    assert (result["formula"], result["n"], result["n_missing"]) == ("y ~ x", 9, 0)


def test_years_as_names_and_as_data(write):
    rows = as_csv(rows_of(9))
    assert fitline.fit(write("Source,Bank\n\nland,2020,2021\n" + rows)).to_dict()["n"] == 9
    assert fitline.fit(write("name,x,y\nbig,2020,2021\n" + rows)).to_dict()["n"] == 10


@pytest.mark.parametrize(
    "text",
    [
        "2019,2020\n1.5,2.5\n2.5,7.5\n",
        "0,1\n" + "1.5,2.5\n2.5,7.5\n" * 3,
        "0,1,2,3\n5,6,7,9\n4,4,1,2\n",
        ",0,1\n0,5,6\n1,7,9\n",
        "id,10,20\na,5,6\nb,7,9\n",
    ],
)
def test_a_first_row_that_could_be_names(write, text):
    with pytest.raises(FitlineError, match="header=True or header=False"):
        fitline.fit(write(text))


def test_the_models_names_are_found_below_details_with_numbers(write):
    assert_fits(write("run,7,0.5\ngain,2,1.5\n\n" + as_csv([HEADER, *rows_of(9)])), rows_of(9))
    with pytest.raises(FitlineError, match="no column"):  # without a gap, that is no header
        fitline.fit(write("a,b,c\nrun,7,0.5\n" + as_csv([HEADER, *rows_of(9)])), "y ~ x")


@pytest.mark.parametrize("heading", [[HEADER], [["Sales"], HEADER, ["", "(m)", "(kg)"]]])
def test_joined_files(save, heading):
    parts = [rows_of(size, size) for size in (4, 700, 1, 300)]
    joined = [row for part in parts for row in (*heading, *part)]
    model = assert_fits(save(joined), [row for part in parts for row in part])
    assert "header is repeated" in " ".join(model.to_dict()["notes"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_joined_files_with_marks_and_only_categories(write, encoding):
    model = fitline.fit({"g": ["oslo", "rome"] * 2, "y": [1, 2] * 2})
    part = "g,id\r\noslo,a\r\nrome,b\r\n".encode(encoding)
    assert model.predict(write(part * 3)) == pytest.approx([1, 2] * 3)


def test_lines_keep_their_numbers_after_what_is_left_out(write):
    text = "x,y\n1,2\nx,y\n" + "\n" * 1000 + "2,3\n3,5\n4,oops\n"
    with pytest.raises(FitlineError, match="line 1006, column 'y'"):
        fitline.fit(write(text), "y ~ x")


@pytest.mark.parametrize("rule", ["_____", "-----,,", "====="])
def test_notes_under_a_rule(write, rule):
    notes = f"{rule}\n(C) Office, 2024\nAs of,1 May 2024\n"
    rows = [[k, x, y] for k, (_, x, y) in enumerate(rows_of(9))]
    assert_fits(write(as_csv([HEADER, *rows]) + notes), rows)


# Several tables


@pytest.mark.parametrize("names", [HEADER, ["who", "u", "v"], ["who", 2020, 2021]])
@pytest.mark.parametrize(("size", "later"), [(5, 40), (700, 5)])
def test_a_second_table(save, names, size, later):
    first, second = rows_of(size), rows_of(later, 1)
    rows = [HEADER, *first, [], ["Annual figures"], names, *second]
    with pytest.raises(FitlineError, match="rows="):
        fitline.fit(save(rows), "y ~ x")
    rows += [[], ["who", "z"], ["a", 1]]
    assert_fits(save(rows), first, rows=size)
    if names == HEADER:
        assert_fits(save(rows), second, skip=size + 2, rows=later)


def test_a_small_first_table_is_not_taken_for_titles(write):
    wide = [[k, *row, k * k] for k, row in enumerate(rows_of(40))]
    path = write(as_csv([HEADER, *rows_of(4), [], list("abcde"), *wide]))
    with pytest.raises(FitlineError, match="rows="):
        fitline.fit(path)
    assert fitline.fit(path, rows=4).to_dict()["formula"] == "y ~ x"


def test_only_rows_of_data_are_counted(write):
    rows = rows_of(9)
    rows[1][0], rows[5][0] = "two\nlines", "#6"
    text = as_csv([HEADER, *rows[:3], [], ["# checked"], ["", "", ""], HEADER, *rows[3:]])
    for size in (3, 4, 7, 9, 50):
        assert_fits(write(text), rows[:size], rows=size)


def test_rows_has_no_effect_on_a_frame():
    with pytest.raises(FitlineError, match="rows= has no effect"):
        fitline.fit({"x": [1, 2, 3], "y": [1, 2, 4]}, rows=2)


@pytest.mark.parametrize("blank", ["\n", "\r\n", ",,\n", ",\n", "  \n"])
def test_long_runs_of_blank_lines(write, small_blocks, blank):
    small_blocks(3000)
    rows, run = rows_of(40), blank * 5000
    footer = as_csv([total("Total", rows)])
    assert_fits(write(as_csv([HEADER, *rows[:35]]) + run + as_csv(rows[35:]) + footer + run), rows)


def test_on_workers(write, small_blocks):
    small_blocks(4000)
    first, second = rows_of(900), rows_of(900, 1)
    joined = [HEADER, *first, HEADER, *second]
    with Client(processes=False, dashboard_address=None, set_as_default=False) as client:
        assert_fits(write(as_csv(joined)), first + second, client=client)
        assert_fits(write(as_csv(joined)), first + second[:50], rows=950, client=client)
        with pytest.raises(FitlineError, match="line 1803: the row 'Total"):
            rows = [*joined, total("Total", second), *first]
            fitline.fit(write(as_csv(rows)), "y ~ x", client=client)


# One small file for each of the finer rules: its text, options, formula and number of rows.

BARE = "1,2.5\n2,4.5\n3,5.5\n4,9.5\n"
NAMED = "a,1,2\nb,2,5\nc,3,4\nd,4,9\n"
FINER = {
    "no header, by option": ("NA,none\n" + BARE, {"header": False}, "y ~ x", 4),
    "a header, by option": ("Title\n7,8\n" + BARE, {"header": True}, "`8` ~ `7`", 4),
    "a column named #": ("#,y\n" + BARE, {}, "y ~ `#`", 4),
    "a padded title, no header": ("Title,\n" + BARE, {}, "y ~ x", 4),
    "a detail, no header": ("Run:,7\n" + BARE, {}, "y ~ x", 4),
    "a title of many words": ("Run four of the test\n\n" + BARE.replace(",", " "), {}, "y ~ x", 4),
    "names that are units": ("s,m\n" + BARE, {}, "m ~ s", 4),
    "a detail over names with units": ("Site,North\nt,km/h\n" + BARE, {}, "km/h", 4),
    "years throughout": ("a,2001,2005\nb,2003,2004\nc,2000,2009\n", {}, "y ~ x2", 3),
    "only years": ("2001,2005\n2003,2004\n2000,2009\n", {}, "y ~ x", 3),
    "counting, among whole numbers": ("0,1\n1,3\n2,4\n", {}, "y ~ x", 3),
    "row names without a heading": ("x,y\n" + NAMED, {}, "y ~ x", 4),
    "names of two words": ("A b  1  2\nC d  2  5\nE f  3  4\n", {}, "y ~ x2", 3),
    "amounts with a sign": ("1 €  2\n2 €  5\n3 €  4\n", {}, "y ~ x", 3),
    "a declared separator, overruled": ("sep=;\nx,y\n" + BARE, {"separator": ","}, "y ~ x", 4),
    "a footnote with a number": ("x,y\n" + BARE + "* revised,2024\n", {}, "y ~ x", 4),
    "a gap code after a blank": (
        "x,y\n1,2\n\nnd,nr\n" + BARE,
        {"missing": ["nd", "nr"]},
        "y ~ x",
        5,
    ),
    "data after a blank": ("k,x,y\n" + NAMED + "\ne,5,1\n", {}, "y ~ x", 5),
    "a quoted last cell": (
        'x,y,t\n1,2,"a\nb,c,d"\n2,5,e\n3,4,f\n',
        {"formula": "y ~ x"},
        "y ~ x",
        3,
    ),
    "old Mac, in blocks": ("x,y\r" + BARE.replace("\n", "\r") * 900, {}, "y ~ x", 3600),
    "joined, with comments": ("# day 1\nx,y\n" + BARE + "# day 2\nx,y\n" + BARE, {}, "y ~ x", 8),
}


@pytest.mark.parametrize("rule", FINER)
def test_finer_rules(write, small_blocks, rule):
    small_blocks(3000)
    text, options, formula, n = FINER[rule]
    result = fitline.fit(write(text), **options).to_dict()
    assert result["n"] == n
    assert formula in result["formula"]


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("x,y\n" + BARE, {"skip": 9}, "Nothing is left"),
        ("\n" * 5000 + BARE, {}, "starts with blank lines"),
        ("x,y\n" + BARE + "Prepared by Bo\n", {}, "line 6: there is 1 cell"),
        ("x,y\na,1,2\na,2,5\nb,3,4\n", {}, "line 2: there are 3 cells"),
        ("x y\n1.5 1 2\n2.5 2 5\n3.5 3 4\n", {}, "line 2: there are 3 cells"),
        ('x,y,t\n1,2,a\n"2,3,b\n3,5,12"\n4,4,c\n5,7,d\n', {}, "line 3: a quote opens"),
        ("x,y\n" + BARE + "Later,\nx,y\n" + BARE, {}, "another table.*'Later'"),
    ],
)
def test_finer_refusals(write, small_blocks, text, options, words):
    small_blocks(3000)
    with pytest.raises(FitlineError, match=words):
        fitline.fit(write(text), **options)


def test_a_first_row_of_gaps_is_not_part_of_the_header(write):
    for text in ("Title\nx,y\nNA,\n" + BARE, "k,x,y\n,m,kg\ne,,\n" + NAMED):
        assert fitline.fit(write(text)).to_dict()["n_missing"] == 1


@pytest.mark.parametrize("text", ["x,z\n1,1\n-,-\n--,--\n", "x,z\n1,---\nNA,a\nNA,b\n"])
def test_dashes_are_not_always_a_rule(write, text):
    assert len(fitline.fit({"x": [0, 1], "y": [0, 1]}).predict(write(text))) == 3


def test_a_total_that_adds_up_by_chance(write):
    rows = [["a", 1, 2], ["b", 2, 1], ["Total", 3, 3]]
    rows += [["a", 5, 1], ["b", 4, 4], ["Total", 2, 7]] * 3 + [["a", 1, 1]]
    assert_fits(write(as_csv([HEADER, *rows])), rows)


@pytest.mark.parametrize(
    "later", ['e,"1,5",2\nf,"2,5",3\n', "e,1.5,2\nf,2.5,3\nAll,4,5\n", "e,1.5,2\nf,2.5,3\n,4,5\n"]
)
def test_a_later_file_with_the_same_header_has_its_own_marks_and_totals(write, later):
    files = [write("k,x,y\n" + NAMED, "a.csv"), write("k,x,y\n" + later, "b.csv")]
    rows = [
        [k, x, y]
        for k, x, y in zip("abcdef", [1, 2, 3, 4, 1.5, 2.5], [2, 5, 4, 9, 2, 3], strict=True)
    ]
    assert_fits(files, rows)


# Any spelling

PACKINGS = [bytes, gzip.compress, lzma.compress]


@settings(max_examples=150)
@given(
    size=st.sampled_from([6, 30, 260]),
    marks=st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|.", " .", "_."]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    pack=st.sampled_from(PACKINGS),
    above=st.sampled_from([[], ["Sales by town"], ["# made by hand", "# in 2024"], ["Sales", ""]]),
    below=st.sampled_from([[], [""], ["", "Source: a survey"], ["______", "All in kg"]]),
    seed=st.integers(0, 999),
)
def test_any_spelling_gives_the_clean_fit(
    write, size, marks, quoting, ending, encoding, pack, above, below, seed
):
    random, (separator, decimal) = np.random.default_rng(seed), marks
    a, b, y = (random.normal(size=(3, size)) * [[5], [300], [40]]).round(2)
    table = {"a": a, "town": np.resize(["Zürich", "Bern"], size), "b": b, "y": y}
    rows = [list(table)]
    for row in zip(*table.values(), strict=True):
        rows.append([c if isinstance(c, str) else f"{c:.2f}".replace(".", decimal) for c in row])
    if separator == "_":  # fixed fields, each just wide enough
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [" ".join(map(str.rjust, row, widths, strict=True)) for row in rows]
    else:
        lines = as_csv(rows, delimiter=separator, quoting=quoting).splitlines()
    text = ending.join([*above, *lines, *below])
    assert_same_fit(fitline.fit(write(pack(text.encode(encoding)))), fitline.fit(table), 1e-9)


def test_stars_in_the_last_row_are_a_gap_and_not_a_footnote(write):
    result = fitline.fit(write("x,y\n1,2\n2,4\n3,7\n***,9\n")).to_dict()
    assert (result["n"], result["n_missing"]) == (3, 1)


@pytest.mark.parametrize("label", ["Total", "All"])
@pytest.mark.parametrize("size", range(196, 202))
def test_a_total_where_the_first_rows_that_are_judged_end(save, size, label):
    rows = rows_of(size)
    assert_fits(save([HEADER, *rows, total(label, rows), ["Source: a survey"]]), rows)
