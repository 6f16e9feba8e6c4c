"""Two-stage least squares against its dense formulas."""

import numpy as np
import polars as pl
import pytest
from panels import assert_agrees, dense_fit, dummies, in_pieces, panel
from scipy import stats
from truth import assert_same_fit, coefficients

import fitline
from fitline import FitlineError


def columns(data, *names):
    return np.column_stack([np.ones(data.height) if n == 1 else data[n] for n in names])


def meat_of(true, data, options):
    n = data.height
    if "cluster" in options:
        groups = data["site"].n_unique()
        return true.clustered(data["site"]) * groups / (groups - 1) * (n - 1) / true.df
    if options.get("se") == "hc3":
        return (true.scores.T / (1 - true.leverage) ** 2) @ true.scores
    if options.get("se") == "hc1":
        return true.scores.T @ true.scores * n / true.df
    return np.linalg.inv(true.bread) * (true.residuals @ true.residuals) / true.df


@pytest.mark.parametrize("options", [{}, {"se": "hc1"}, {"se": "hc3"}, {"cluster": "site"}])
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("shape", ["y ~ x | {}", "y ~ 0 + x | {}", "y ~ x | firm + year | {}"])
def test_two_endogenous_terms_with_each_kind_of_error(shape, weights, options):
    data = panel(1).with_columns(dx=pl.col("d") * pl.col("x"), zx=pl.col("z1") * pl.col("x"))
    text = shape.format("d + d:x ~ z1 + z2 + z1:x")
    model = fitline.fit(in_pieces(data, 3), text, weights=weights, **options)
    own = [1, "x"] if shape == "y ~ x | {}" else ["x"]
    rest = dummies(data, "firm", "year") if "firm" in shape else None, weights and data[weights]
    Z = columns(data, *own, "z1", "z2", "zx")
    true = dense_fit(columns(data, *own, "d", "dx"), data["y"], *rest, Z)
    assert_agrees(model, true.coefficients, true.errors(meat_of(true, data, options)))
    for name, column in {"d": "d", "d:x": "dx"}.items():
        stage = dense_fit(Z, data[column], *rest)
        covariance, slopes = (
            stage.covariance(meat_of(stage, data, options)),
            stage.coefficients[-3:],
        )
        f = slopes @ np.linalg.solve(covariance[-3:, -3:], slopes) / 3
        assert model.first_stage_f[name] == pytest.approx(f, 1e-9)
    roots = np.sqrt(data[weights].to_numpy()) if weights else 1
    left = dense_fit(Z, true.residuals / roots, *rest).residuals
    share = 1 - (left @ left) / (true.residuals @ true.residuals)
    sargan = (true.df + len(true.coefficients)) * share
    assert model.overidentification_p == pytest.approx(stats.chi2.sf(sargan, 1), 1e-8)


def test_categories_as_instruments_and_as_endogenous_terms():
    data = panel(2).with_columns(high=pl.col("d") + pl.col("firm") / 10 > 2)
    model = fitline.fit(data, "y ~ g | high ~ factor(firm) + z1", se="hc1")
    own = np.column_stack([np.ones(data.height), dummies(data, "g")[:, 1:]])
    Z = np.column_stack([own, dummies(data, "firm")[:, 1:], data["z1"]])
    true = dense_fit(np.column_stack([own, data["high"]]), data["y"], instruments=Z)
    assert_agrees(model, true.coefficients, true.errors(meat_of(true, data, {"se": "hc1"})))
    assert model.terms == ["(Intercept)", "g[b]", "g[c]", "high[TRUE]"]
    expected = np.column_stack([own, data["high"]]) @ true.coefficients
    np.testing.assert_allclose(model.predict(data["g", "high"]), expected)
    assert [entry["column"] for entry in model.effects().to_dict()["differences"]][-1] == "high"
    assert "firm" not in model.to_sql()


def test_measures_are_of_the_structural_residuals():
    data = panel(3)
    model = fitline.fit(data, "y ~ x | d ~ z1")
    true = dense_fit(columns(data, 1, "x", "d"), data["y"], instruments=columns(data, 1, "x", "z1"))
    np.testing.assert_allclose(model.residuals(data)["residual"], true.residuals, atol=1e-11)
    total = data["y"].var() * (data.height - 1)
    assert model.r_squared == pytest.approx(1 - true.residuals @ true.residuals / total)
    assert model.f_statistic == pytest.approx(model.test("x = d = 0").f)
    assert (model.aic, model.overidentification_p) == (None, None)
    assert not model.notes


def test_an_offset_of_a_billion_costs_no_digits():
    data = panel(4).with_columns((pl.col(pl.Float64) * 2**20).round() / 2**20)
    far = data.with_columns(pl.col(pl.Float64) + 1e9)
    plain, shifted = (fitline.fit(each, "y ~ x | d ~ z1 + z2").table[1:] for each in (data, far))
    np.testing.assert_allclose(shifted[:, 1:3], plain[:, 1:3], 1e-11)


def test_saving_and_merging(tmp_path):
    data, text = panel(5), "y ~ x | firm | d ~ z1 + ns(z2, knots = c(0), Boundary.knots = c(-2, 2))"
    first, second = in_pieces(data, 2)
    model = fitline.fit(first, text, cluster="state")
    model.save(tmp_path / "m.json")
    loaded = fitline.load(tmp_path / "m.json")
    assert loaded.to_dict() == model.to_dict()
    assert_same_fit(fitline.merge([loaded, fitline.fit(second, text)]), fitline.fit(data, text))
    with pytest.raises(FitlineError, match="formula"):
        fitline.merge([loaded, fitline.fit(second, "y ~ x | firm | d ~ z1")])


def test_beside_least_squares():
    data = panel(6)
    both = fitline.fit_each(data, ["y ~ x + d", "y ~ x | d ~ z1"])
    assert coefficients(both[1]) == pytest.approx(coefficients(fitline.fit(data, both[1].formula)))
    assert both.tests == [None, None]
    assert "lowest" not in " ".join(both.notes)


def test_weak_instruments_are_pointed_out():
    assert "'d' are weak" in fitline.fit(panel(7), "y ~ x | d ~ w").notes[0]
    checked = fitline.fit(panel(7), "y ~ x | d ~ w", diagnostics=True).to_dict()
    assert "'d' are weak" in checked["findings"][0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y ~ 1 | d + x ~ z1", "Too few instruments"),
        ("y ~ x | d ~ I(2 * x)", "Too few instruments"),
        ("y ~ x | firm | d ~ state", "Too few instruments"),
        ("y ~ 1 | d + I(d + noise) ~ z1 + z2", "do not identify"),
        ("y ~ x + d | d ~ z1", "name it only between"),
        ("y ~ x | d ~ d + z1", "name it only between"),
        ("y ~ x | d ~ x + z1", "its own instrument"),
        ("y ~ x | d ~ 1", "needs terms"),
        ("y ~ x | d ~ y", "both sides"),
        ("y ~ d ~ z1", "y ~ x | d ~ z"),
    ],
)
def test_refusals(text, words):
    data = pl.concat([panel(8).with_columns(noise=pl.lit(sign)) for sign in (1, -1)])
    with pytest.raises(FitlineError) as refusal:
        fitline.fit(data, text)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("y ~ 0 + x | g ~ factor(site)", "y ~ x | g ~ factor(site)"),
        ("y ~ x | d:g ~ g:factor(year)", "y ~ x | d:g ~ g * factor(year)"),
    ],
)
def test_an_endogenous_term_takes_no_level_from_an_instrument(text, same):
    data = panel(21)
    one, other = fitline.fit(data, text), fitline.fit(data, same)
    np.testing.assert_allclose(one.predict(data), other.predict(data), atol=1e-9)


@pytest.mark.parametrize(
    ("text", "doubted"),
    [
        ("y ~ d:g | d ~ z1", True),
        ("y ~ x + I(d^2) | d ~ z1", True),
        ("y ~ x | d ~ z1 + d:z2", True),
        ("y ~ x + g | d + d:g ~ z1 + z1:g", False),
    ],
)
def test_an_exogenous_term_made_from_an_endogenous_one_is_pointed_out(text, doubted):
    notes = fitline.fit(panel(22), text).notes
    assert any("takes to be exogenous" in note for note in notes) == doubted


def test_the_brackets_of_lfe_are_explained():
    with pytest.raises(FitlineError, match="Instruments need no brackets"):
        fitline.fit(panel(23), "y ~ x | firm | (d ~ z1)")


def test_a_first_stage_that_cannot_be_tested_says_why():
    data = panel(24).with_columns(half=pl.col("firm") % 2)
    model = fitline.fit(data, "y ~ x | d ~ z1 + z2", cluster="half")
    assert model.to_dict()["first_stage_f"] == {"d": None}
    assert any("no first-stage F for 'd'" in note for note in model.notes)
