"""The figures and the report."""

import base64
import re
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pytest
from numpy.testing import assert_allclose
from truth import EXAMPLES, ROOT, mixed_table, sample

import fitline
from fitline.output.plots.canvas import LINE, as_png

EXAMPLE = EXAMPLES / "ex1data1.txt"
RESIDUALS = {"fit", "coefficients", "residuals", "qq", "scale_location", "leverage"}
NASTY = ["<script>window.ran = 1</script>", "$a_$"]


def test_the_figures_show_the_fit_and_touch_no_global_state():
    before = dict(mpl.rcParams.copy()) | {"backend": None}
    model = fitline.fit(EXAMPLE, solver=fitline.GradientDescent(0.01, 150))
    figures = model.plot(EXAMPLE)
    assert set(figures) == RESIDUALS | {"cost", "gap", "contours"}
    (axes,) = figures["fit"].axes
    assert_allclose(axes.collections[0].get_offsets(), np.loadtxt(EXAMPLE, delimiter=","))
    x, y = axes.lines[0].get_data()
    assert_allclose(y, model.predict(x))
    assert_allclose(figures["cost"].axes[0].lines[0].get_ydata(), model.cost_history)
    assert dict(mpl.rcParams.copy()) | {"backend": None} == before
    assert all(figure.canvas.manager is None for figure in figures.values())  # unknown to pyplot


def test_a_curve_and_two_bands_for_each_level():
    data = mixed_table(0)
    (axes,) = fitline.fit(data, "y ~ a * g").plot(data)["fit"].axes
    assert (len(axes.lines), len(axes.collections)) == (3, 9)


def test_large_data_by_level():
    data = mixed_table(0, n=300_000)
    order = np.argsort(data["g"])  # so that no batch holds every level
    data = {name: column[order] for name, column in data.items()}
    meshes = fitline.fit(data, "y ~ a * g").plot(data)["fit"].axes[0].collections[::4]
    assert [mesh.get_array().sum() for mesh in meshes] == list(
        np.unique(data["g"], return_counts=True)[1]
    )


def test_penalties_get_their_path():
    assert {"path", "validation"} <= set(
        fitline.fit_arrays(*sample(0), solver=fitline.Lasso()).plot()
    )


def test_large_data_is_drawn_small_but_keeps_its_extremes():
    X, y = sample(1, n=700_000, p=1)
    y[123_456] = 99
    figure = fitline.fit_arrays(X, y).plot((X, y))["fit"]
    points = figure.axes[0].collections[1].get_offsets()
    assert len(points) < 1_000
    assert figure.axes[0].collections[0].get_array().sum() == len(y)
    assert (points[:, 1].max(), points[:, 0].min()) == pytest.approx((99, X.min()))
    assert len(as_png(figure)) < 200_000


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1,2\n", []),
        ("1,2\n2,5\n", ["--method", "gd"]),
        ("5,1\n5,1\n5,1\n", ["--epochs", "0"]),
        ("-1,2\n1,3\n2,3\n", ["-f", "y ~ I(1/x)"]),
    ],
)
def test_degenerate_data_still_gets_a_report(cli, write, tmp_path, text, options):
    assert cli("fit", write(text), *options, "--report", tmp_path / "r.html").ok
    assert "too few rows" in (tmp_path / "r.html").read_text()


def test_a_notebook_gets_an_escaped_table():
    html = fitline.fit({NASTY[0]: [1, 2, 4], "y": [1, 3, 4]})._repr_html_()
    assert "<table>" in html
    assert "&lt;script&gt;" in html
    assert "<script>" not in html


def drawn_steps(model):
    """The segments of the path over the contours, each as its two ends."""
    (axes,) = model.plot()["contours"].axes
    (path,) = (
        line.get_xydata()
        for line in axes.lines
        if line.get_color() == LINE and line.get_linestyle() == "-"
    )
    steps = np.stack([path[:-1], path[1:]], axis=1)
    return steps[~np.isnan(steps).any((1, 2))]


@pytest.mark.parametrize("epochs", [2_000, 7_000])
def test_only_true_steps_are_drawn(tmp_path, epochs):
    fitline.fit(EXAMPLE, solver=fitline.GradientDescent(0.0243, epochs)).save(tmp_path / "m.json")
    steps = drawn_steps(fitline.load(tmp_path / "m.json"))
    x, y = np.loadtxt(EXAMPLE, delimiter=",").T
    rows, before = np.column_stack([np.ones(len(x)), x]), steps[:, 0]
    assert len(steps) == min(epochs, 5_000)
    assert_allclose(steps[:, 1], before - 0.0243 * (before @ rows.T - y) @ rows / len(x))


def test_epochs_that_an_old_file_lacks_are_not_joined():
    model = fitline.load(ROOT / "tests/models/format-1/stochastic.model.json")
    fit, descent = model._fit, model._fit.solution.descent
    thinned = replace(
        descent, epochs_shown=np.array([0, 1, 3]), iterates=descent.iterates[[0, 1, 3]]
    )
    old = fitline.Model(replace(fit, solution=replace(fit.solution, descent=thinned)))
    assert_allclose(drawn_steps(old), [descent.iterates[:2]])
    assert np.isnan(old.coefficient_history[2]).all()


@pytest.mark.parametrize(
    ("options", "pictures"),
    [
        (["--learning-rate", 0.025], {"fit", "cost", "gap", "contours"}),
        (["--learning-rate", 1e300], {"fit", "cost", "gap", "contours"}),
        (["--learning-rate", 1e30, "-f", "y ~ poly(x, 2)"], {"fit", "cost", "gap"}),
        (["--learning-rate", 5, "--method", "sgd"], {"fit", "cost", "gap", "contours"}),
    ],
)
def test_a_refused_rate_is_drawn_but_not_saved(cli, tmp_path, options, pictures):
    outputs = ["--plots", tmp_path, "--report", tmp_path / "r.html", "--save", tmp_path / "m.json"]
    run = cli("fit", EXAMPLE, *options, *outputs)
    assert not run.ok
    assert run.err == cli("fit", EXAMPLE, *options).err
    assert {file.stem for file in tmp_path.iterdir()} == pictures | {"r"}
    assert f"No model was fitted.</strong> {run.err}" in (tmp_path / "r.html").read_text()


def test_a_notebook_shows_the_figures_together_and_alone():
    figures = fitline.fit(EXAMPLE).plot(EXAMPLE)
    images = re.findall(r'base64,(.*?)" alt="(.*?)"', figures._repr_html_())
    assert isinstance(figures, dict)
    assert {name for _, name in images} == RESIDUALS
    assert all(base64.b64decode(image).startswith(b"\x89PNG") for image, _ in images)
    assert figures["fit"]._repr_png_().startswith(b"\x89PNG")


def test_a_report_shows_no_full_path_and_no_control_character(cli, write, tmp_path):
    rows = EXAMPLE.read_text() + "30,-50\n"
    files = [write("x\x1b[31m\u202e,y\x07\n" + rows, f"secret/{k}.csv") for k in "ab"]
    for data in (files[:1], files):
        assert cli("fit", *data, "--epochs", 50, "--report", tmp_path / "r.html").ok
        page = (tmp_path / "r.html").read_text()
        assert "a.csv, line 99" in page
        assert "secret" not in page
        assert not {*page} & {*"\x1b\x07\u202e"}
        assert not any(escape in page for escape in (r"\u001b", r"\u0007"))
