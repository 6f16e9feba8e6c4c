"""Each predictor's picture, and their importance, against least squares on the rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from truth import mixed_table

import fitline
from fitline.output.plots.labels import cells, distinct


def test_lines_bands_and_partial_residuals_by_level():
    data = mixed_table(0)
    a, b, y, level = data["a"], data["b"], data["y"], np.unique(data["g"], return_inverse=True)[1]

    def design(a, b, level):
        a, b, level = np.broadcast_arrays(a, b, level)
        return np.column_stack([np.eye(3)[level], np.eye(3)[level] * a[:, None], np.log(b)])

    X = design(a, b, level)
    beta, (rss,), *_ = np.linalg.lstsq(X, y)
    covariance = rss / 193 * np.linalg.inv(X.T @ X)
    (axes,) = fitline.fit(data, "y ~ a * g + log(b)").plot(data)["effect_1"].axes
    dots, *bands = axes.collections
    assert [text.get_text() for text in axes.get_legend().texts] == [
        "g: north",
        "g: south",
        "g: west",
    ]
    partial = y - X @ beta + design(a, b.mean(), level) @ beta
    assert_allclose(dots.get_offsets(), np.column_stack([a, partial])[level.argsort(kind="stable")])
    for k, (line, band) in enumerate(zip(axes.lines, bands, strict=True)):
        rows = design(line.get_xdata(), b.mean(), k)
        assert_allclose(line.get_ydata(), rows @ beta)
        x, edge = band.get_paths()[0].vertices.T
        rows = design(x, b.mean(), k)
        margins = stats.t.ppf(0.975, 193) * np.sqrt((rows @ covariance * rows).sum(1))
        assert_allclose(np.abs(edge - rows @ beta), margins)


def test_importance_does_not_depend_on_units():
    random = np.random.default_rng(0)
    X = random.normal(size=(1_000, 3))
    y = X @ [1, -5, 2] + random.normal(size=1_000)
    data = dict(zip("abc", (X * [1e-4, 1e6, 1]).T, strict=True)) | {"y": y}
    (axes,) = fitline.fit(data).plot(data)["coefficients"].axes
    assert [text.get_text()[0] for text in axes.texts] == ["b", "c", "a"]
    slopes = np.linalg.lstsq(np.column_stack([X, np.ones(1_000)]), y)[0][:3]
    changes = slopes * np.ptp(np.quantile(X, [0.1, 0.9], axis=0), axis=0)
    (marks,) = (each for each in axes.collections if len(each.get_offsets()) == 3)
    assert_allclose(marks.get_offsets()[:, 0], changes[[1, 2, 0]], rtol=0.05)


def test_levels_are_drawn_at_their_means():
    data = mixed_table(0)
    (axes,) = fitline.fit(data, "y ~ g").plot(data)["effect_1"].axes
    means = [data["y"][data["g"] == text.get_text()].mean() for text in axes.texts]
    assert_allclose(axes.collections[-1].get_offsets(), np.column_stack([means, range(3)]))


def test_dots_of_many_rows_are_a_sample_of_true_ones():
    data = mixed_table(0, n=300_000)
    model = fitline.fit(data, "y ~ a + b")
    x, partial = model.plot(data)["effect_1"].axes[0].collections[0].get_offsets().T
    order = data["a"].argsort()
    rows = order[data["a"][order].searchsorted(x)]
    assert 1_300 < len(x) < 1_700
    adjustment = model.coefficients["b"] * (data["b"][rows] - data["b"].mean())
    assert_allclose(partial, data["y"][rows] - adjustment, atol=1e-9)


@pytest.mark.parametrize(
    "pattern", ["{}" + "x" * 99, "x" * 99 + "{}", "字" * 50 + "{}" + "字" * 50]
)
def test_long_names_are_cut_to_fit_and_stay_distinct(pattern):
    labels = distinct([pattern.format(k) for k in range(30)], 30)
    assert len(set(labels)) == 30
    assert all(str(k) in label and cells(label) <= 31 for k, label in enumerate(labels))


@pytest.mark.parametrize(
    ("formula", "name"), [("y ~ log(x)", "fit"), ("y ~ log(x) + b", "effect_1")]
)
def test_a_logged_predictor_that_spans_powers_of_ten_gets_a_log_scale(formula, name):
    data = mixed_table(0)
    data["x"] = 10 ** data["a"]
    (axes,) = fitline.fit(data, formula).plot(data)[name].axes
    assert axes.get_xscale() == "log"
    assert np.diff(np.log10(axes.lines[0].get_xdata())).max() < 0.5
