"""A label never passes through a number, and has one name from every source."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fitline
from fitline import FitlineError
from fitline.sources.batch import Meaning
from fitline.sources.cells.labels import read_labels
from fitline.sources.levels import level_name


def levels(data, formula="y ~ 0 + factor(g)", **options):
    names = fitline.fit(data, formula, **options).coefficients
    return [name[name.index("[") + 1 : -1] for name in names]


def text(cells):
    return "g,y\n" + "".join(f"{cell},{k}\n" for k, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["3.1", "3.9", "3.10"], {"3.1", "3.9", "3.10"}),
        (["1", "1.0", "1.00", "2", "-0.0", "0"], {"0", "1", "2"}),
        (["250", "250.0", "250.00", "V45"], {"250", "250.0", "250.00", "V45"}),
        (["9007199254740993", "9007199254740992.0"], {"9007199254740992", "9007199254740993"}),
        (["007", "7", "1E5", "100000", "1e+05"], {"007", "7", "1E5", "100000"}),
        (["2020-02-30 00:00:00", "7 days"], {"2020-02-30 00:00:00", "7 days"}),
    ],
)
def test_levels_groups_and_clusters_keep_their_text(write, cells, expected):
    path = write(text(cells * 3))
    assert set(levels(path)) == expected
    assert len(fitline.fit_groups(path, "y ~ 1", by="g")) == len(expected)
    assert fitline.fit(path, "y ~ 1", cluster="g").to_dict()["n_clusters"] == len(expected)


@pytest.mark.parametrize(
    "column",
    [
        [2**53, 2**53 + 1, None],
        [2**53, 2**53 + 1, float("nan")],
        [2**70, 2**70 + 1, 2**70],
        [10**50, 10**50 + 1, None],
        pd.array([2**53, 2**53 + 1, None], "Int64"),
        np.ma.masked_equal([2**53, 2**53 + 1, 0], 0),
    ],
)
def test_long_ids_stay_apart(column):
    assert set(levels({"g": column, "y": [1, 2, 3]})) == {str(column[0]), str(column[1])}


TYPED = {
    "dates": [dt.date(2020, 1, 1), dt.date(2020, 1, 2)],
    "moments": [dt.datetime(2020, 1, 1), dt.datetime(2020, 1, 1, 10, 0, 0, 500_000)],
    "zoned": pd.to_datetime(["2020-01-01 01:00", "2020-06-01 00:00"]).tz_localize("Europe/Paris"),
    "times": [dt.time(1, 2), dt.time(1, 2, 0, 500_000)],
    "durations": pd.to_timedelta([0.001, 90_000, 86_400, -3600.5], unit="s"),
    "days": pd.to_timedelta([0, 1, 2000], unit="D"),
    "booleans": [True, False],
    "singles": np.array([0.1, 1e-5, 1e10, 3], "f4"),
    "doubles": [1e-5, 1.5e-7, 1e16, 0.1 + 0.2, 2.0],
}


@pytest.mark.parametrize("kind", TYPED)
def test_a_typed_value_has_one_name(tmp_path, kind):
    frame = pd.DataFrame({"g": TYPED[kind], "y": range(len(TYPED[kind]))})
    table = pl.from_pandas(frame)
    frame.to_csv(tmp_path / "pandas.csv", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    if table["g"].dtype != pl.Duration:
        table.write_csv(tmp_path / "polars.csv")
    if kind in ("dates", "moments", "booleans"):
        frame.to_excel(tmp_path / "a.xlsx", index=False)
    expected = levels(frame)
    assert len(expected) == len(frame)
    others = [table, pa.Table.from_pandas(frame), frame.astype({"g": "category"})]
    for data in (*others, *tmp_path.iterdir()):
        assert sorted(levels(data)) == sorted(expected), data
    groups = fitline.fit_groups(frame, "y ~ 1", by="g")
    for y, key in enumerate(TYPED[kind]):
        assert groups[key].coefficients == {"(Intercept)": y}


def test_codes_typed_as_text_are_levels(write):
    zips = ["10001"] * 1500 + ["02134", "10002"]
    table = pl.DataFrame({"g": zips, "y": range(len(zips))})
    assert levels(table, "y ~ 0 + g") == ["02134", "10001", "10002"]
    assert list(fitline.fit(write(text(["01", "02", "10"]))).coefficients)[1:] == ["g"]


@pytest.mark.parametrize("ordered", [True, False])
def test_a_declared_order_survives_arrow_and_parquet(tmp_path, ordered):
    order = ["mid", "low", "high"]
    cells = pd.Categorical(["high"] * 1500 + ["low", "mid", None], order, ordered=ordered)
    frame = pd.DataFrame({"g": cells, "k": pd.Categorical([1, 2, 10] * 501), "y": range(1503)})
    frame.to_parquet(path := tmp_path / "a.parquet", row_group_size=500)
    backed = pd.read_parquet(path, dtype_backend="pyarrow")
    for data in (path, pa.Table.from_pandas(frame), *([backed] if ordered else [])):
        assert levels(data, "y ~ 0 + g") == order
    for data in (path, pa.Table.from_pandas(frame)):
        assert levels(data, "y ~ 0 + k") == ["1", "2", "10"]


def test_a_dictionary_that_declares_no_order_is_sorted():
    table = pa.table({"g": pa.array([3, 1, 3]).dictionary_encode(), "y": [1, 2, 3]})
    assert levels(table, "y ~ 0 + g") == ["1", "3"]


def test_long_names_that_differ_in_case_are_one_level(write):
    cells = ["Kestrel GT line", "Kestrel GT Line", "KESTREL GT LINE", "Kestrel GT line", "Wren"]
    assert levels(write(text(cells)), "y ~ 0 + g") == ["Kestrel GT line", "Wren"]
    with pytest.raises(FitlineError, match="factor"):
        fitline.fit(write(text(["Type Aa", "Type AA"] * 2)))


def test_a_gap_among_labels_matches_in_any_spelling():
    assert levels({"g": [1.0, -99.0, 2.0], "y": [1, 2, 3]}, missing="-99.0") == ["1", "2"]


def test_the_levels_of_format_1_can_be_renamed():
    old = ["2020-01-01 00:00:00.000000", "2020-01-01T09:30:00", "1e-05", "TRUE", "2.5", "north"]
    new = ["2020-01-01", "2020-01-01 09:30:00", "0.00001", "TRUE", "2.5", "north"]
    assert [level_name(name) for name in old] == new
    meaning = Meaning("category", numerals="trimmed")
    assert read_labels(pl.Series(["2.50", "3.0", "10"]), meaning, None).levels == ["2.5", "3", "10"]


def test_decimals_as_labels():
    assert levels({"g": [Decimal("1.5"), Decimal("2.0")], "y": [1, 2]}) == ["1.5", "2"]
