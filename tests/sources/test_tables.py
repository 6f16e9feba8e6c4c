"""Frames, Parquet, workbooks, and several files."""

import datetime
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from truth import assert_same_fit, coefficients, mixed_table

import fitline
from fitline import FitlineError

DATA = mixed_table(0)
TABLE = pl.DataFrame(DATA)
FORMULA = "y ~ a * g + b"


@pytest.mark.parametrize(
    "convert",
    [
        lambda t: t.lazy(),
        lambda t: t.to_arrow(),
        lambda t: t.to_pandas(),
        lambda t: t.to_pandas().astype(object),
        lambda t: t.to_pandas().convert_dtypes(),
        lambda t: t.to_pandas(use_pyarrow_extension_array=True),
        lambda t: t.to_dict(as_series=False),
        lambda t: t.cast(pl.String),
        lambda t: iter([t[:0], t[:1].with_columns(b=None), t[:50], t[50:].to_pandas()]),
    ],
)
def test_tables_in_memory(convert):
    table = TABLE.with_columns(
        a=pl.when(pl.col("b") > 1.2).then("a"), g=pl.when(pl.col("b") < 4.8).then("g")
    )
    found, expected = fitline.fit(convert(table), FORMULA), fitline.fit(table.drop_nulls(), FORMULA)
    assert found.coefficients == pytest.approx(expected.coefficients, rel=1e-12)


def test_declared_levels_keep_their_order():
    order = ["west", "unused", "north", "south"]
    frame = TABLE.to_pandas().astype({"g": pd.CategoricalDtype(order)})
    for data in (frame, TABLE.cast({"g": pl.Enum(order)})):
        assert list(fitline.fit(data, "y ~ g").coefficients)[1:] == ["g[north]", "g[south]"]


def test_typed_times_are_days():
    moments = pd.date_range("2024-03-30", periods=5, freq="12h", tz="Europe/Paris")
    for column in (
        moments,
        moments.tz_convert(None).to_numpy(),
        list(moments.tz_convert("UTC").to_pydatetime()),
    ):
        assert fitline.fit(pd.DataFrame({"t": column, "y": range(5)})).coefficients[
            "t"
        ] == pytest.approx(2)


def test_a_folder_of_unlike_files_is_matched_by_name(tmp_path):
    TABLE[:60].write_csv(tmp_path / "d[1].csv")
    TABLE[60:90].write_csv(tmp_path / "d1.csv")
    TABLE[90:150].select(TABLE.columns[::-1]).rename(str.upper).write_csv(
        tmp_path / "e.CSV", separator=";", decimal_comma=True
    )
    (tmp_path / "k=1").mkdir()
    TABLE[150:].write_parquet(tmp_path / "k=1" / "f[1].parquet")
    (tmp_path / "README.txt").write_text("About these files")
    assert_same_fit(fitline.fit(tmp_path, FORMULA), fitline.fit(DATA, FORMULA))
    assert fitline.fit(tmp_path / "d[1].csv").to_dict()["n"] == 60
    TABLE.drop("b").write_csv(tmp_path / "z.csv")
    with pytest.raises(FitlineError, match=r"no column 'b' in .*z\.csv"):
        fitline.fit(tmp_path, FORMULA)


def test_a_cut_parquet_file(tmp_path):
    TABLE.write_parquet(path := tmp_path / "d.parquet")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(FitlineError, match="damaged"):
        fitline.fit(path)


def test_a_workbook_with_a_cover_sheet_and_mixed_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    day = datetime.date(2024, 1, 1).toordinal()
    hours, ys = [datetime.time(1, 45), 2, "2,5", 1.234, 0.123456789012345], [3, 1, 4, 1, 5]
    rows = [[datetime.date.fromordinal(day + k * k), hours[k], ys[k]] for k in range(5)]
    for row in (["A title"], [], ["when", "hours", "y"], *rows, [], ["Total", 7.6, 14]):
        sheet.append([None, *row])
    book.save(path := tmp_path / "d.xlsx")
    clean = {"when": 19723 + np.arange(5) ** 2, "hours": [1.75, 2, 2.5, 1.234, hours[4]], "y": ys}
    assert_same_fit(fitline.fit(path), fitline.fit(clean))
    with pytest.raises(FitlineError, match=r"no sheet 'Date'\. Did you mean 'Data'"):
        fitline.fit(path, sheet="Date")


def test_an_opendocument_sheet(tmp_path):
    cell = '<table:table-cell office:value-type="float" office:value="{}"/>'.format
    rows = "".join(
        f"<table:table-row>{cell(x)}{cell(1 + 2 * x)}</table:table-row>" for x in (1.5, 2.5, 4)
    )
    with zipfile.ZipFile(path := tmp_path / "d.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        file.writestr(
            "content.xml",
            f'<office:spreadsheet><table:table table:name="S">{rows}</table:table>'
            "</office:spreadsheet>",
        )
    assert coefficients(fitline.fit(path)) == [1, 2]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: fitline.fit(np.eye(3)), "fit_arrays"),
        (lambda: fitline.fit({"x": [1, 2], "y": [1]}), "has 1 values"),
        (lambda: fitline.fit([]), "no data"),
        (lambda: fitline.fit(""), "path of the data is empty"),
        (
            lambda: fitline.fit({"x": pd.Series([1, 2]), "y": pd.Series([1, 2], [1, 0])}),
            "different indexes",
        ),
        (lambda: fitline.fit(DATA, seperator=";"), "Did you mean 'separator'"),
        (lambda: fitline.fit(iter([TABLE]), se="hc3"), "read the rows twice"),
        (
            lambda: fitline.fit({"k": range(7000), "y": range(7000)}, "y ~ factor(k)"),
            "limit of 6,000 levels",
        ),
        (lambda: fitline.fit_arrays([1, 2], [1, 2, 3]), "each of the 2 rows"),
        (lambda: fitline.fit_arrays(["a", "b"], [1, 2]), "real numbers"),
        (lambda: fitline.fit_arrays([], []), "No rows"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(FitlineError, match=words):
        call()


def test_a_saved_pandas_index_is_not_a_column_to_fit(tmp_path):
    frame = pd.DataFrame({"id": [7, 3, 9], "x": [1, 2, 4], "y": [2, 4, 7]}).set_index("id")
    frame.assign(blob=[b"a", b"b", b"c"])[["blob", "x", "y"]].to_parquet(
        path := tmp_path / "d.parquet"
    )
    for data in (path, pa.Table.from_pandas(frame), frame.reset_index(names="Unnamed: 0")):
        assert fitline.fit(data).formula == "y ~ x"
    with pytest.raises(FitlineError, match="column 'blob': values of type Binary"):
        fitline.fit(path, "y ~ blob")


@pytest.mark.parametrize("flags", [[True, True, False, False], ["TRUE", "true", "False", "FALSE"]])
def test_booleans_are_factors_unless_calculated_with(flags):
    data = {"t": flags, "y": [1, 2, 5, 6]}
    model = fitline.fit(data, "y ~ 0 + t")
    assert model.coefficients == {"t[FALSE]": 5.5, "t[TRUE]": 1.5}
    assert list(model.predict({"t": np.array([1, 0])})) == [1.5, 5.5]
    assert fitline.fit(data, "t ~ 1").coefficients == {"(Intercept)": 0.5}


def test_residuals_over_files_of_two_kinds(tmp_path):
    TABLE[:2].write_csv(tmp_path / "a.csv")
    TABLE[2:].write_parquet(tmp_path / "b.parquet")
    table = fitline.fit(tmp_path, FORMULA).residuals(tmp_path)
    assert table["place"].to_list() == [2, 3, *range(198)]
    assert table["leverage"].sum() == pytest.approx(7)
