"""The certified values of NIST's Statistical Reference Datasets."""

import numpy as np
import polars as pl
import pytest
from truth import REFERENCE, coefficients, digits, needs_reference, reference

import fitline

pytestmark = needs_reference
SETS = reference("nist/certified.json")


def formula(name):
    degree, intercept = SETS[name]["degree"], SETS[name]["intercept"]
    powers = ["x", *(f"I(x^{k})" for k in range(2, degree + 1))] if degree else ["."]
    return "y ~ " + " + ".join(powers) + ("" if intercept else " - 1")


def table(name):
    return pl.read_csv(REFERENCE / f"nist/{name}.csv", infer_schema=False).cast(pl.Float64)


@pytest.mark.parametrize("name", SETS)
def test_thirteen_digits(name):
    result = fitline.fit(REFERENCE / f"nist/{name}.csv", formula(name)).to_dict()
    for key in ("coefficients", "standard_errors"):
        assert digits(result[key], SETS[name][key]) >= 13
    for key in ("residual_sd", "r_squared"):
        assert digits([result[key]], [SETS[name][key]]) >= 13


@pytest.mark.parametrize("name", SETS)
def test_twelve_digits_when_repeated_and_shuffled(name, tmp_path):
    rows = table(name)
    order = np.random.default_rng(1).permutation(-(-100_000 // len(rows)) * len(rows))
    rows[order % len(rows)].write_csv(tmp_path / "many.csv")
    model = fitline.fit(tmp_path / "many.csv", formula(name))
    assert digits(coefficients(model), SETS[name]["coefficients"]) >= 12


def test_a_thousand_saved_shards_keep_twelve_digits(tmp_path):
    rows = table("Longley")
    order = np.random.default_rng(2).permutation(16_000) % 16
    for k, shard in enumerate(np.split(order, 1000)):
        fitline.fit(rows[shard], "y ~ .").save(tmp_path / f"{k}.json")
    model = fitline.merge(map(fitline.load, tmp_path.iterdir()))
    assert digits(coefficients(model), SETS["Longley"]["coefficients"]) >= 12


def test_automatic_descent_converges_on_longley():
    model = fitline.fit(table("Longley"), "y ~ .", solver=fitline.GradientDescent())
    assert digits(coefficients(model), SETS["Longley"]["coefficients"]) >= 9
    assert len(model.cost_history) < 3000
