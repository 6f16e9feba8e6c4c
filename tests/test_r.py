"""The answers of R's lm, sandwich, lmtest and car."""

import json

import numpy as np
import polars as pl
import pytest
from truth import EXAMPLES, REFERENCE, ROOT, needs_reference, reference

import fitline

HOUSES = json.loads((ROOT / "tests/r/houses.json").read_text())
PUBLIC = reference("lm/expected.json") or [pytest.param({}, marks=needs_reference)]
each_case = pytest.mark.parametrize("case", HOUSES + PUBLIC, ids=lambda case: case.get("name"))

KEYS = """coefficients standard_errors t p conf_low conf_high n n_missing n_zero_weight df_residual
residual_sd r_squared adj_r_squared f_statistic f_p aic bic durbin_watson breusch_pagan vif"""


def fit(case, **options):
    path = REFERENCE / "lm" / case["file"] if "file" in case else EXAMPLES / "houses.csv"
    return fitline.fit(path, case["formula"], weights=case.get("weights"), **options), path


def close(found, expected, name=""):
    found, expected = np.array(found, float), np.array(expected, float)
    np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-300, err_msg=name)


@each_case
def test_summary_and_diagnostics(case):
    result = fit(case, diagnostics=True)[0].to_dict()
    assert [term.replace("[", "").replace("]", "") for term in result["terms"]] == case["terms"]
    for key in KEYS.split():
        close(result[key], case[key], key)
    assert result["gvif"] == (case["gvif"] and pytest.approx(case["gvif"], rel=1e-8))


@each_case
def test_robust_errors(case):
    for kind in ("hc0", "hc1", "hc2", "hc3"):
        close(fit(case, se=kind)[0].to_dict()["standard_errors"], case[kind], kind)
    if "cluster" in case:
        result = fit(case, cluster=case["cluster"])[0].to_dict()
        close(result["standard_errors"], case["cluster_standard_errors"])
        assert result["n_clusters"] == case["n_clusters"]


@each_case
def test_rows(case):
    model, path = fit(case)
    table = model.residuals(path).head(5)
    assert list(table["line"] - 1 - (case.get("file") != "ex1data2.csv")) == case["diagnostic_rows"]
    for key in ("leverage", "cooks_distance", "studentized_residuals", "standardized_residuals"):
        close(table[key.replace("residuals", "residual")], case[key], key)


@each_case
def test_intervals_from_a_saved_model(case, tmp_path):
    model, path = fit(case)
    model.save(tmp_path / "model.json")
    expected = case["predictions"]
    if "weights" in case:  # R's intervals are for a row of weight 1
        path = pl.read_csv(path, null_values="NA").with_columns(pl.lit(1.0).alias(case["weights"]))
    for interval, key in (("confidence", "conf"), ("prediction", "pred")):
        table = fitline.load(tmp_path / "model.json").predict(path, interval)[expected["rows"]]
        close(table["prediction"], expected["fit"])
        close(table["low"], expected[f"{key}_low"])
        close(table["high"], expected[f"{key}_high"])


@each_case
@pytest.mark.parametrize("batch_size", [1, 16])
def test_stochastic_descent_needs_no_tuning(case, batch_size):
    least = fit(case)[0].to_dict()["mse"]
    assert fit(case, solver=fitline.SGD(batch_size=batch_size))[0].to_dict()["mse"] < 1.01 * least


@needs_reference
def test_anscombes_quartet_gets_four_verdicts():
    path = REFERENCE / "lm/anscombe.csv"
    verdicts = ["No problem found", "curve with x2: try adding I(x2^2)", "outlier", "leverage is 1"]
    for k, verdict in enumerate(verdicts, 1):
        (finding,) = fitline.fit(path, f"y{k} ~ x{k}").diagnose(path)["findings"]
        assert verdict in finding
