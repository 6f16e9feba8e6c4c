"""Absorbed effects give what a dummy for each level would."""

import json
import sqlite3

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from panels import assert_agrees, dense_fit, dummies, in_pieces, panel, without_singletons
from truth import assert_same_fit, coefficients, digits, exact_fit

import fitline
from fitline import FitlineError

EFFECTS = [("firm",), ("firm", "year"), ("year", "firm", "site")]


def with_dummies(data, names, weights=None, terms=("x", "d")):
    controls = dummies(data, *names)
    return dense_fit(data[list(terms)], data["y"], controls, weights and data[weights])


def formula(names, terms="x + d"):
    return f"y ~ {terms} | {' + '.join(names)}"


@pytest.fixture(params=["dense", "factorised", "diagonal", "unformed"])
def route(request, monkeypatch):
    """Each way of solving for the effects besides the largest."""
    if request.param != "dense":
        monkeypatch.setattr("fitline.base.limits.LEVERAGE_LEVELS", 0)
    if request.param == "diagonal":
        monkeypatch.setattr("fitline.solvers.algebra.conjugate_gradients.MOST_WORK", -1)
    if request.param == "unformed":
        monkeypatch.setattr("fitline.solvers.algebra.dummies.MOST_FORMED", 0)


@pytest.mark.parametrize("names", EFFECTS)
@pytest.mark.parametrize("weights", [None, "w"])
def test_equals_the_fit_with_dummies(names, weights, route, kernel):
    data = panel(1)
    model = fitline.fit(data, formula(names), weights=weights)
    true = with_dummies(data, names, weights)
    assert_agrees(model, true.coefficients, true.errors(), 1e-11)
    assert (model.terms, model.df_residual) == (["x", "d"], true.df)


@given(st.integers(0, 10**6), st.sampled_from(EFFECTS), st.sampled_from([None, "w"]))
def test_singletons_are_dropped_until_none_is_left(seed, names, weights):
    data = panel(seed, n=110, firms=50, years=25)
    kept = without_singletons(data, *names)
    model = fitline.fit(in_pieces(data, 3), formula(names), weights=weights)
    true = with_dummies(kept, names, weights)
    assert (model.n, model.n_singletons) == (kept.height, data.height - kept.height)
    assert model.absorbed == {name: kept[name].n_unique() for name in names}
    np.testing.assert_allclose(coefficients(model), true.coefficients, 1e-9)
    assert model.df_residual == true.df
    spelled = "y ~ x + d + " + " + ".join(f"factor({name})" for name in names)
    full = fitline.fit(kept, spelled, weights=weights)
    for key in ("r_squared", "adj_r_squared", "residual_sd", "mse", "aic", "bic"):
        assert getattr(model, key) == pytest.approx(getattr(full, key), 1e-9), key


@pytest.mark.parametrize("names", EFFECTS)
@pytest.mark.parametrize("version", range(4))
def test_robust_errors(names, version):
    data = panel(2, n=150)
    model = fitline.fit(in_pieces(data, 2), formula(names), weights="w", se=f"hc{version}")
    true = with_dummies(without_singletons(data, *names), names, "w")
    factors = [1, len(true.residuals) / true.df, 1 / (1 - true.leverage), (1 - true.leverage) ** -2]
    meat = (true.scores.T * factors[version]) @ true.scores
    assert_agrees(model, true.coefficients, true.errors(meat))


@pytest.mark.parametrize(
    ("cluster", "counted"), [("firm", 6), ("state", 6), ("year", 40), ("site", 45)]
)
@pytest.mark.parametrize("pieces", [1, 50])
def test_effects_within_clusters_cost_no_degrees_of_freedom(cluster, counted, pieces):
    data = panel(3)
    model = fitline.fit(in_pieces(data, pieces), formula(EFFECTS[1]), cluster=cluster)
    true, groups, n = with_dummies(data, EFFECTS[1]), data[cluster].n_unique(), data.height
    factor = groups / (groups - 1) * (n - 1) / (n - 2 - counted)
    assert_agrees(model, true.coefficients, true.errors(factor * true.clustered(data[cluster])))


def test_a_firm_that_moves_between_files_is_not_nested():
    data = panel(3)
    first, second = in_pieces(data, 2)
    moved = second.with_columns(state=pl.when(firm=0).then(1).otherwise("state"))
    together = fitline.fit(pl.concat([first, moved]), "y ~ x | firm", cluster="state")
    assert_same_fit(fitline.fit([first, moved], "y ~ x | firm", cluster="state"), together)


def test_categories_and_combined_effects():
    data = panel(4).with_columns(both=pl.format("{}/{}", "site", "year"))
    model = fitline.fit(in_pieces(data.sort("g"), 5), "y ~ g * x + I(d^2) | firm + site:year")
    kept = without_singletons(data, "firm", "both")
    g, x = dummies(kept, "g")[:, 1:], kept["x"].to_numpy()[:, None]
    X = np.hstack([g, x, kept["d"].to_numpy()[:, None] ** 2, g * x])
    true = dense_fit(X, kept["y"], dummies(kept, "firm", "both"))
    assert_agrees(model, true.coefficients, true.errors())
    assert model.baselines == {"g": "a"}


def exact(data, weights=None):
    controls = np.hstack([dummies(data, "firm"), dummies(data, "year")[:, 1:]])
    found = exact_fit([data["x"], data["d"], *controls.T], data["y"], weights and data[weights])
    return found[0][:2], found[1][:2]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    "shift", [pl.lit(1e9), pl.col("firm") * 1e8 + pl.col("year") % 7 * 1e9, pl.col("firm") * 30]
)
def test_large_offsets_and_effects_cost_no_digits(shift, weights, route, kernel):
    data = panel(5, n=80, firms=8, years=4)
    data = data.with_columns(pl.col("x") + shift, pl.col("y") - 3 * shift)
    model = fitline.fit(in_pieces(data, 3), formula(EFFECTS[1]), weights=weights)
    slopes, errors = exact(data, weights)
    assert digits(coefficients(model), slopes) > 11
    assert digits(model.standard_errors.values(), errors) > 11


def test_offsets_cost_no_digits_in_many_rows_or_in_robust_errors(kernel):
    data = panel(6, n=60_000, firms=5_000).with_columns((pl.col("x", "y") * 2**20).round() / 2**20)
    shifted = data.with_columns(pl.col("x", "y") + 1e9 + pl.col("year") * 2**20)
    plain, far = (fitline.fit(d, formula(EFFECTS[1]), cluster="firm") for d in (data, shifted))
    assert_agrees(far, coefficients(plain), plain.table["standard_error"], 1e-11)


def test_weakly_linked_effects(route):
    """Firms form a chain, each link of which is one worker, and their effects drift along it."""
    random, firms = np.random.default_rng(7), 150
    worker = np.repeat(np.arange(3 * firms), 3)
    firm = worker // 3 + (np.arange(len(worker)) % 9 == 8)
    x = random.normal(size=len(worker)) + np.sqrt(firm)
    y = x + firm / 5 + random.normal(size=len(worker))
    data = without_singletons(
        pl.DataFrame({"worker": worker, "firm": firm, "x": x, "y": y}), "worker", "firm"
    )
    true = with_dummies(data, ["worker", "firm"], terms=["x"])
    assert_agrees(fitline.fit(data, "y ~ x | worker + firm"), true.coefficients, true.errors())


def test_an_iteration_that_does_not_converge_is_an_error(monkeypatch):
    monkeypatch.setattr("fitline.base.limits.LEVERAGE_LEVELS", 0)
    monkeypatch.setattr("fitline.solvers.algebra.dummies.MOST_FORMED", 0)
    monkeypatch.setattr("fitline.solvers.algebra.conjugate_gradients.MOST_ITERATIONS", 2)
    with pytest.raises(FitlineError, match="did not converge"):
        fitline.fit(panel(1), formula(EFFECTS[2]))


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("kind", [pl.Float64, pl.Float32])
def test_a_column_that_the_effects_explain_has_no_coefficient(weights, kind, route):
    data = panel(8).with_columns(
        size=(pl.col("firm").sqrt() / 3).cast(kind),
        age=(pl.col("year") - 1950.1 + pl.col("firm") / 7).cast(kind),
    )
    data = data.with_columns(twin=pl.col("x") + pl.col("firm").sqrt())
    model = fitline.fit(data, "y ~ size + x + age + twin + d | firm + year", weights=weights)
    true = with_dummies(data, EFFECTS[1], weights)
    x, d = true.coefficients
    assert coefficients(model) == pytest.approx([None, x, None, None, d])
    assert model.df_residual == true.df
    assert "'size', 'age': explained by the absorbed effects" in " ".join(model.notes)
    assert "'twin': aliased" in " ".join(model.notes)


@pytest.mark.parametrize("se", ["classical", "hc1"])
def test_perfect_fits(se):
    data = panel(9).with_columns(y=pl.col("x") * 2 + pl.col("firm") * 10.1)
    model = fitline.fit(data, "y ~ x | firm + year", se=se)
    assert (model.coefficients["x"], model.standard_errors["x"]) == (pytest.approx(2), 0)
    model = fitline.fit(data.with_columns(y=pl.col("firm") / 3), "y ~ x | firm + year", se=se)
    assert (model.r_squared, model.within_r_squared) == (1, None)


def test_keys_are_the_same_as_numbers_and_as_text(tmp_path):
    data = panel(10, n=9_000, firms=3_000)
    expected = fitline.fit(data, formula(EFFECTS[1]), cluster="firm")
    first, second, third = in_pieces(data, 3)
    third.write_csv(tmp_path / "third.csv")
    mixed = [first, second.cast({"firm": pl.Float64}), tmp_path / "third.csv"]
    named = data.with_columns(firm=pl.format("firm {}", "firm"))
    for each in (mixed, in_pieces(named, 2)):
        assert_same_fit(fitline.fit(each, formula(EFFECTS[1]), cluster="firm"), expected)


@given(st.integers(0, 10**6), st.integers(2, 5), st.sampled_from([None, "w"]))
def test_any_split_merges_into_the_whole(seed, count, weights):
    data = panel(seed, n=600, firms=20, years=3)
    parts = in_pieces(data.sort("year") if seed % 2 else data, count)
    spellings = "y ~ x + g | firm + year", "y ~ g + x | year + firm"
    models = [fitline.fit(p, spellings[k % 2], weights=weights) for k, p in enumerate(parts[:-1])]
    whole = fitline.fit(data, spellings[0], weights=weights)
    assert_same_fit(fitline.merge(models).update(parts[-1]), whole, 1e-10)


@pytest.mark.parametrize("key", [pl.col("firm"), pl.format("f{}", "firm")])
def test_a_saved_model_predicts_and_updates(key, tmp_path):
    data = panel(11, n=200, firms=60).with_columns(firm=key)
    first, second = in_pieces(data, 2)
    model = fitline.fit(first, "y ~ x + g | year + firm", weights="w", cluster=["state", "site"])
    model.save(tmp_path / "m.json")
    loaded = fitline.load(tmp_path / "m.json")
    assert loaded.to_dict() == model.to_dict()
    np.testing.assert_allclose(loaded.predict(first), model.predict(first), 1e-12)
    assert_same_fit(loaded.update(second), fitline.fit(data, model.formula, weights="w"))


def test_a_damaged_table_of_pairs_is_refused(tmp_path):
    fitline.fit(panel(1), "y ~ x | firm + year").save(path := tmp_path / "m.json")
    record = json.loads(path.read_text())
    table = record["summary"]["absorbed"]["pairs"][0]["tables"][0]
    table["columns"]["data"] = table["values"]["data"]
    path.write_text(json.dumps(record))
    with pytest.raises(FitlineError, match="damaged"):
        fitline.load(path)


def test_predictions_and_residuals_include_the_effects():
    data, new = panel(12), panel(13, n=30).drop("y")
    model = fitline.fit(data, "y ~ x + g + offset(d) | firm + year", weights="w")
    full = fitline.fit(data, "y ~ x + g + offset(d) + factor(firm) + factor(year)", weights="w")
    np.testing.assert_allclose(model.predict(new), full.predict(new), 1e-10)
    np.testing.assert_allclose(model.residuals(data), full.residuals(data), 1e-9)
    assert model.score(data)["rmse"] == pytest.approx(full.score(data)["rmse"])
    with sqlite3.connect(":memory:") as database:
        database.execute(f"CREATE TABLE t ({', '.join(new.columns)})")
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * new.width)})", new.rows())
        found = database.execute(f"SELECT {model.to_sql('sqlite')} FROM t").fetchall()
    np.testing.assert_allclose(np.ravel(found), full.predict(new), 1e-10)
    with pytest.raises(FitlineError, match="no intervals"):
        model.predict(new, "confidence")


def test_levels_that_were_not_fitted_or_not_linked(cli, tmp_path):
    data = panel(14).with_columns(zone=pl.col("year") + 100 * (pl.col("firm") < 20))
    model = fitline.fit(data.with_columns(size=pl.col("firm") / 3), "y ~ x + size | firm + zone")
    new = {"x": [1, 1, 1], "size": [1, 1, 1], "firm": [3, 3, 99], "zone": [2101, 2001, 2001]}
    with pytest.raises(FitlineError, match="index 2, column 'firm': the model has no level '99'"):
        model.predict(new)
    model.save(tmp_path / "m.json")
    pl.DataFrame(new).write_csv(tmp_path / "new.csv")
    found = cli("predict", tmp_path / "m.json", tmp_path / "new.csv", "--unseen", "gap", "--json")
    assert found.json["extrapolated"] == [False, True, False]
    assert found.json["prediction"][2] is None


def test_questions_equal_those_of_the_fit_with_dummies():
    data = panel(15)
    both = fitline.fit_each(data, ["y ~ x * g", "y ~ x * g | firm", "y ~ x * g + d | firm"])
    spelled = ["y ~ x * g", "y ~ x * g + factor(firm)", "y ~ x * g + d + factor(firm)"]
    full = fitline.fit_each(data, spelled)
    for found, true in zip(both.tests[1:], full.tests[1:], strict=True):
        assert found == pytest.approx(true)
    assert both[1].test("x:g").f == pytest.approx(full[1].test("x:g").f)
    found, true = both[1].effects().to_dict(), full[1].effects().to_dict()
    for kind in ("slopes", "differences"):
        for ours, theirs in zip(found[kind], true[kind], strict=False):
            assert ours["conf_low"] == pytest.approx(theirs["conf_low"])
    assert not found["means"]
    assert "firm (absorbed)" in str(both)


def test_models_that_drop_different_singletons_are_not_ranked():
    both = fitline.fit_each(panel(16, n=80), ["y ~ x", "y ~ x | firm"])
    assert both.tests == [None, None]
    assert "different singletons" in both.notes[-1]
    assert "AIC" not in str(both)


def test_a_dot_leaves_out_what_follows_the_bar():
    data = panel(1).select("firm", "x", "d", "z1", "y")
    assert fitline.fit(data, "y ~ . | firm | d ~ z1").formula == "y ~ x | firm | d ~ z1"


def test_many_dummies_are_pointed_here():
    data = panel(17, n=14_000, firms=600)
    assert "as in y ~ x | firm" in " ".join(fitline.fit(data, "y ~ x + factor(firm)").notes)
    with pytest.raises(FitlineError, match=r"y ~ x \| firm"):
        fitline.fit(data.with_row_index(), "y ~ x + factor(index)")


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("y ~ x | z1", {}, "every row is a singleton"),
        ("y ~ 1 | firm", {}, "nothing to fit"),
        ("y ~ x | y", {}, "both sides"),
        ("y ~ x | firm^2 + log(w)", {}, "cannot be absorbed"),
        ("y ~ x | site^year", {}, "a:b"),
        ("y ~ x | firm[x]", {}, "Slopes cannot be absorbed"),
        ("y ~ x | firm | year", {}, "firm + year"),
        ("y ~ x | .", {}, "Name each column"),
        ("y ~ x | firm", {"cv": 5}, "cv"),
        ("y ~ x | firm", {"solver": fitline.Ridge(1)}, "fitted exactly"),
    ],
)
def test_refusals(text, options, words):
    with pytest.raises(FitlineError) as refusal:
        fitline.fit(panel(1), text, **options)
    assert words in str(refusal.value)


def test_limits(monkeypatch):
    monkeypatch.setattr("fitline.base.limits.LEVERAGE_LEVELS", 5)
    with pytest.raises(FitlineError, match="need each row's leverage"):
        fitline.fit(panel(1), "y ~ x | firm + year", se="hc3")
    monkeypatch.setattr("fitline.base.limits.ABSORBED_SUMS", 100)
    with pytest.raises(FitlineError, match="40 levels"):
        fitline.fit(panel(1), "y ~ x | firm")


def test_rolling_fits_absorb_nothing():
    with pytest.raises(FitlineError, match="no absorbed effects"):
        fitline.fit_rolling(panel(1), "y ~ x | firm", window=20)


def test_levels_that_differ_only_in_case_are_pointed_out():
    data = panel(1).with_columns(pl.col("g").replace("c", "A"))
    assert "differ only in case" in fitline.fit(data, "y ~ x | g").notes[0]


def test_a_finding_gives_the_slope_without_the_rows_that_it_leans_on():
    data = panel(18, n=200, firms=15)
    data[[3], "x"], data[[3], "y"] = 15.0, -20.0
    model = fitline.fit(data, "y ~ x | firm + year", weights="w", diagnostics=True)
    after = fitline.fit(data.filter(pl.col("x") != 15), model.formula, weights="w").coefficients[
        "x"
    ]
    assert f"to {after:.3g}." in " ".join(model.to_dict()["findings"])


def test_the_report_and_its_pictures(tmp_path):
    data = panel(19).with_columns(size=pl.col("firm") / 3, x=pl.col("x") + 100)
    model = fitline.fit(data, "y ~ x + size | firm + year | d ~ z1", cluster="firm")
    model.report(data, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert f"{model.coefficients['x']:.2f} higher" in page
    assert "No effect can be given for size" in page
    assert "within each firm and each year" in page
    assert "no curve" not in page
    x, y = model.plot(data)["effect_1"].axes[0].lines[-1].get_data()
    expected = data["y"].mean() + model.coefficients["x"] * (x - data["x"].mean())
    np.testing.assert_allclose(y, expected, 1e-9)


@pytest.mark.parametrize("weights", [None, "w"])
def test_age_period_and_cohort_repeat_a_trend_that_no_pair_of_them_does(weights):
    data = panel(31, n=90, firms=30).with_columns(cohort=pl.col("year") - pl.col("firm"))
    names = ("firm", "year", "cohort")
    kept = without_singletons(data, *names)
    true = with_dummies(kept, names, weights)
    model = fitline.fit(data, formula(names), weights=weights)
    assert kept.height < data.height
    assert model.to_dict()["df_residual"] == true.df
    assert_agrees(model, true.coefficients, true.errors())

    groups = kept["site"].n_unique()
    meat = true.clustered(kept["site"]) * groups / (groups - 1) * (kept.height - 1) / true.df
    model = fitline.fit(data, formula(names), weights=weights, cluster="site")
    assert_agrees(model, true.coefficients, true.errors(meat))


@pytest.mark.parametrize("direct", [1000, 1])
def test_effects_that_use_up_the_rows_leave_no_negative_degrees(direct, monkeypatch, tmp_path):
    monkeypatch.setattr("fitline.base.limits.LEVERAGE_LEVELS", direct)
    row = np.arange(12)
    data = panel(32, n=12).with_columns(a=row // 2, b=(row + 1) % 12 // 2, c=row % 6)
    fitline.fit(data, "y ~ x | a + b + c", se="hc1").save(tmp_path / "model.json")
    assert fitline.load(tmp_path / "model.json").to_dict()["df_residual"] == 0


@pytest.mark.parametrize(
    ("text", "options"),
    [("y ~ x | firm", {}), ("y ~ x + factor(firm)", {}), ("y ~ x", {"cluster": "firm"})],
)
def test_long_identifiers_do_not_run_together_in_a_condition(text, options):
    data = panel(33)
    long = data.with_columns(pl.col("firm") + 2**60)
    with pytest.raises(FitlineError, match="too long to be held exactly"):
        fitline.fit(long, text, where="firm > 0", **options)
    model = fitline.fit(long, text, where=f'firm != "{2**60}"', **options)
    true = fitline.fit(data, text, where="firm > 0", **options)
    assert_agrees(model, true.table["estimate"], true.table["standard_error"])


def test_the_effects_of_a_lone_category_do_not_deny_that_it_is_a_predictor():
    printed = str(fitline.fit(panel(34), "y ~ g | firm").effects())
    assert "g: b - a" in printed
    assert "no predictors" not in printed


def test_a_panel_may_keep_its_keys_in_a_pandas_index():
    data = panel(35).select("firm", "year", "x", "y")
    indexed = data.to_pandas().set_index(["firm", "year"])
    true = fitline.fit(data, "y ~ x | firm + year", cluster="firm")
    model = fitline.fit(indexed, "y ~ x | firm + year", cluster="firm")
    assert_agrees(model, true.table["estimate"], true.table["standard_error"])
    np.testing.assert_allclose(model.predict(indexed), true.predict(data))
    assert list(fitline.fit(indexed).coefficients) == ["(Intercept)", "x"]
    both = data.to_pandas().set_index("firm", drop=False)
    assert fitline.fit(both, "y ~ x | firm").absorbed == {"firm": 40}
