"""What the first rows, the rest of the table and the model decide about a column."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import fitline
from fitline import FitlineError


def identity(cells, values):
    return fitline.fit({"x": cells, "y": values})


def test_a_columns_own_decimal_point_outweighs_the_separator(write):
    model = identity([0, 1], [0, 1])
    assert model.predict(write("x;z\n1.5;2,5\n1.125;3,5\n")) == pytest.approx([1.5, 1.125])


def test_a_unit_does_not_hide_the_decimal_mark(write):
    model = fitline.fit(write("x;y\n1,5erg;15\n2,5erg;25\n"))
    assert model.coefficients["x"] == pytest.approx(10)


def test_a_known_unit_may_be_rare():
    model = identity(["1 kg", "2 kg"], [1, 2])
    assert model.predict({"x": ["3", "4", "5 kg"]}) == pytest.approx([3, 4, 5])


def test_typed_numbers_are_in_the_models_unit():
    model = identity(["10%", "20%"], [10, 20])
    assert model.predict({"x": [0.5]}) == pytest.approx([0.5])
    assert model.predict({"x": ["0.5%", "0"]}) == pytest.approx([0.5, 0], abs=1e-12)


def test_dates_and_numbers_do_not_stand_for_each_other():
    model = identity([dt.date(1970, 1, 2), dt.date(1970, 1, 3)], [1, 2])
    with pytest.raises(FitlineError, match="kind of column 'x'"):
        model.predict({"x": [5]})
    with pytest.raises(FitlineError, match="not a date"):
        model.predict({"x": ["5"]})
    assert np.isnan(model.predict({"x": pl.Series([None], dtype=pl.Float64)})).all()
    with pytest.raises(FitlineError, match="kind of column 'x'"):
        identity([0, 1], [0, 1]).predict({"x": [dt.date(1970, 1, 2)]})


def test_a_dot_passes_over_lists():
    assert fitline.fit({"k": [[1], [2], [2]], "x": [1, 2, 4], "y": [1, 3, 4]}).formula == "y ~ x"


def test_a_few_amounts_among_other_labels():
    cells = ["5 kg", "7 kg", "2 g", "10-pack", "6-pack", "2-for-1", "3-in-1"] * 2
    assert len(identity(cells, range(14)).coefficients) == 7
