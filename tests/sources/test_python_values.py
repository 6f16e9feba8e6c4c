"""Other libraries' values keep their worth, their precision and their rows."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fitline
from fitline import FitlineError

FRAME = pd.DataFrame({"a": [3, 1, 4, 2, 6, 5], "b": [2.0, 0, 5, 1, 1, 7]})
Y = 1 + 2 * FRAME.a - 3 * FRAME.b
TRUTH = pytest.approx({"(Intercept)": 1, "a": 2, "b": -3})


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([Decimal(1) / 3000, Decimal(10**7), Decimal.from_float(0.1)], [1 / 3000, 1e7, 0.1]),
        ([Decimal("1.234"), 987, Decimal("1E+3"), Decimal("NaN")], [1.234, 987, 1000, np.nan]),
        ([Fraction(1, 4), np.float32(0.5), 2], [0.25, 0.5, 2]),
        ([1.5, pd.NA, np.ma.masked, 10**40], [1.5, np.nan, np.nan, 1e40]),
        (pl.Series([Decimal("1.5"), None]), [1.5, np.nan]),
        (np.ma.masked_equal([1, -5, 3], -5), [1, np.nan, 3]),
        (np.ma.masked_equal([1.5, -5], -5), [1.5, np.nan]),
        (np.array([1, 2], ">i2"), [1, 2]),
    ],
)
def test_only_a_gap_becomes_a_gap(column, expected):
    model = fitline.fit({"x": [0, 1], "y": [0, 1]})
    assert model.predict({"x": column}) == pytest.approx(expected, nan_ok=True)


def test_masked_dates_are_gaps():
    days = np.ma.array(np.arange(4).astype("M8[D]"), mask=[0, 1, 0, 0])
    assert fitline.fit({"t": days, "y": [0, 9, 2, 3]}).coefficients["t"] == pytest.approx(1)


@pytest.mark.parametrize("kind", [">f4", "f2", ">f2"])
def test_a_column_that_differs_only_by_its_rounding_is_aliased(kind):
    random = np.random.default_rng(0)
    a, b, y = random.normal(size=(3, 200))
    x = np.column_stack([a, b, a + b]).astype(kind)
    columns = dict(zip("abc", x.T, strict=True))
    mixed = pd.DataFrame({"a": a, "b": b, "c": x[:, 2].astype(x.dtype.newbyteorder("="))})
    for model in (
        fitline.fit_arrays(x, y, names="abc"),
        fitline.fit(columns | {"y": y}),
        fitline.fit_arrays(mixed, y),
        fitline.fit(pl.from_pandas(mixed.assign(y=y))),
    ):
        assert model.coefficients["c"] is None


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.astype(object),
        lambda frame: frame.to_numpy(object),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        pa.Table.from_pandas,
        pa.RecordBatch.from_pandas,
        pl.from_pandas,
    ],
)
def test_tables_with_gaps_as_x(convert):
    frame = FRAME.convert_dtypes()
    frame.loc[2, "a"] = pd.NA
    x = convert(frame)
    model = fitline.fit_arrays(x, Y, names="ab" if isinstance(x, np.ndarray) else None)
    assert (model.coefficients, model.to_dict()["n"]) == (TRUTH, 5)


def test_pandas_rows_are_matched_by_index():
    weights = pd.Series([0, 1, 1, 1, 1, 1])
    spoilt = Y + 50 * (1 - weights)
    model = fitline.fit_arrays(FRAME, spoilt.sort_values(), weights=weights[::-1])
    assert model.coefficients == TRUTH
    assert model.score((FRAME[["b", "a"]], Y[::-1]))["rmse"] == pytest.approx(0, abs=1e-9)
    assert model.update((FRAME, spoilt[::-1], weights.sort_values())).coefficients == TRUTH
    for index in (range(1, 7), [0, 0, 1, 2, 3, 4]):
        with pytest.raises(FitlineError, match="index"):
            fitline.fit_arrays(FRAME, Y.set_axis(index))


def test_a_series_is_a_row_or_else_the_column_that_it_names():
    frame = FRAME.assign(g=list("uvuvuv"), y=Y)
    assert fitline.fit(frame).predict(frame.iloc[1]) == pytest.approx([3])
    assert fitline.fit(frame, "y ~ b").predict(frame.b).shape == (6,)
