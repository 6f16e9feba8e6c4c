"""The playground in a real browser, worked through its controls and held to descent on the rows."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from truth import EXAMPLES, mixed_table, sample

import fitline
from fitline import SGD, GradientDescent

EXAMPLE = EXAMPLES / "ex1data1.txt"
NASTY = ["</script><script>window.ran = 1</script>", "<img src=x onerror='window.ran = 1'>"]


def column(page, part="coefficients", place=1):
    cells = page.locator(f"#{part} td:nth-of-type({place}) data")
    return np.array(cells.evaluate_all("cells => cells.map((cell) => cell.value)"), float)


def iterate(page, epoch):
    page.fill("#epoch", str(epoch))
    return column(page), column(page, "costs")[0]


def assert_sound(page):
    """Nothing is undefined, and all that is drawn lies within its picture."""
    assert not re.search("NaN|Infinity|∞|undefined|null", page.inner_html("#playground-body"))
    paths = page.locator("#playground path").evaluate_all(
        "paths => paths.map((path) => path.getAttribute('d'))"
    )
    points = np.array(re.findall(r"[ML]([^,]+),([-+.e\d]+)", "".join(paths)), float)
    assert ((points >= 0) & (points <= [320, 270])).all()


def table(X, y):
    return {f"x{k}": x for k, x in enumerate(X.T)} | {"y": y}


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ a", {"solver": GradientDescent(0.01, 300)}),
        ("y ~ a * g", {"solver": GradientDescent(0.002, 300, 0.8, "mse"), "weights": "b"}),
        ("y ~ a * g + poly(b, 3)", {"solver": GradientDescent()}),
        ("y ~ 0 + a + b", {"solver": GradientDescent(momentum=0.3, cost="mse")}),
        ("y ~ a + b + I(a + b)", {"solver": GradientDescent(0.001, 100)}),
        ("y ~ a + I(2 * a) + b", {"solver": GradientDescent(epochs=7)}),
        ("y ~ 1", {"solver": GradientDescent(0.5)}),
    ],
)
def test_it_opens_on_the_run_that_was_fitted(page, show, formula, options):
    model = show(mixed_table(0), formula, **options)
    history, last = model.coefficient_history, len(model.cost_history) - 1
    assert page.input_value("#epoch") == page.get_attribute("#epoch", "max") == str(last)
    assert ("Not converged" in page.inner_text("#outcome")) != model.to_dict()["converged"]
    for epoch in (0, 1, 2, last // 2, last):
        theta, cost = iterate(page, epoch)
        assert_allclose(theta, history[epoch], rtol=1e-9, atol=1e-12)
        assert cost == pytest.approx(model.cost_history[epoch], rel=1e-9)
    assert_sound(page)


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("width", [3, 60])
def test_changed_settings_give_the_textbooks_steps(page, show, scaled, width):
    X, y = sample(1, n=200, p=width)
    show(table(X, y), solver=GradientDescent(1e-4, 10))
    page.set_checked("#scaled", scaled)
    for name, value in {"rate": "0.001", "momentum": "0.7", "epochs": "50"}.items():
        page.fill(f"#{name}", value)

    means, spreads = (X.mean(0), X.std(0)) if scaled else (np.zeros(width), np.ones(width))
    rows = np.column_stack([np.ones(len(y)), (X - means) / spreads])
    theta = velocity = np.zeros(width + 1)
    for _ in range(50):
        velocity = 0.7 * velocity - 0.001 * rows.T @ (rows @ theta - y) / len(y)
        theta = theta + velocity
    expected = np.append(theta[0] - theta[1:] @ (means / spreads), theta[1:] / spreads)
    exact = np.linalg.lstsq(np.column_stack([np.ones(len(y)), X]), y)[0]
    terms = page.locator("#coefficients th").all_inner_texts()
    listed = [0, *(1 + int(term[1:]) for term in terms[1:])]

    assert len(listed) == (4 if width == 3 else 8)
    assert ("only the 8 strongest" in page.inner_text("#playground")) == (width == 60)
    assert_allclose(column(page), expected[listed], rtol=1e-9)
    assert_allclose(column(page, place=2), exact[listed], rtol=1e-9)
    assert column(page, "costs")[0] == pytest.approx(np.mean((rows @ theta - y) ** 2) / 2)


def test_the_words_name_what_is_to_blame(page, show):
    note = " ".join(show(EXAMPLE, solver=GradientDescent(0.01, 2000)).to_dict()["notes"])
    rows = np.column_stack([np.ones(97), np.loadtxt(EXAMPLE, delimiter=",")[:, 0]])
    words = page.inner_text("#verdict")
    assert f"curves {np.linalg.cond(rows.T @ rows):.0f} times as sharply" in words
    assert all(re.search(figure, note)[0] in words for figure in (r"\S+%", r"about \S+ more"))
    for rate, momentum, blame in [
        ("0.0001", "0", "The rate is small"),
        ("0.0243", "0", "near the stable limit"),
        ("0.02", "0.999", "The momentum is too high"),
        ("0.024323", "0", "Not converged"),
        ("0.024324", "0", "Diverging"),
        ("0.04", "0.9", "Converged"),
    ]:
        page.fill("#rate", rate)
        page.fill("#momentum", momentum)
        assert blame in page.inner_text("#verdict")


def test_every_step_across_the_valley_is_drawn(page, show):
    show(EXAMPLE, solver=GradientDescent(0.0243, 500))
    path = page.get_attribute("#path-panel .orange.thin", "d")
    rises = np.diff(np.array(re.findall(r",([\d.]+)", path), float))
    assert len(rises) == 500
    assert (rises[1:] * rises[:-1] < 0).all()


@pytest.mark.parametrize("formula", ["y ~ a", "y ~ a * g", "y ~ a + b", "y ~ 0 + a"])
def test_no_rate_breaks_the_pictures(page, show, formula):
    show(mixed_table(1), formula, solver=GradientDescent(1e-3, 100))
    for rate in ("5", "1e30", "1e100", "1e308", "1e-300"):
        page.fill("#rate", rate)
        for as_gap in (True, False):
            page.set_checked("#gap", as_gap)
            assert_sound(page)
        assert ("Diverging" in page.inner_text("#outcome")) == (float(rate) > 1)


@pytest.mark.parametrize(
    "data",
    [
        {"x": [1], "y": [2]},
        {"x": [5, 5, 5], "y": [1, 1, 1]},
        {"x": [1, 2, 3], "y": [0, 0, 0]},
        {"x": [1, 2, 3], "y": [3, 5, 7]},
        {"x": [1e90, 2e90, 4e90], "y": [1e-90, 3e-90, 2e-90]},
        {"x": [1e9, 1e9 + 1, 1e9 + 3], "y": [1e90, 3e90, 2e90]},
    ],
)
def test_degenerate_data_is_drawn(page, show, data):
    show(data, solver=GradientDescent(epochs=5))
    for control in ("#gap", "#scaled", "#gap"):
        assert_sound(page)
        page.click(control)
    assert_sound(page)


def test_a_bad_value_is_pointed_out_and_reset_restores_the_run(page, show):
    model = show(EXAMPLE, solver=GradientDescent(0.01, 20))
    for name, value in [("rate", "-1"), ("rate", ""), ("momentum", "1"), ("epochs", "2.5")]:
        page.fill(f"#{name}", value)
        assert f"The {name} must be" in page.inner_text("#fault")
        assert_allclose(column(page), model.coefficient_history[-1])
    page.check("#scaled")
    page.click("#reset")
    assert (page.input_value("#rate"), page.is_checked("#scaled")) == ("0.01", False)
    assert_allclose(column(page), model.coefficient_history[-1])


def test_the_keyboard_works_and_the_slider_announces_the_epoch(page, show):
    show(EXAMPLE, solver=GradientDescent(0.01, 2000))
    page.focus("#rate-slider")
    for key in ("End", "Tab", "Tab", "Home", "ArrowRight", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert "past the stable limit" in page.get_attribute("#rate-slider", "aria-valuetext")
    assert page.get_attribute("#epoch", "aria-valuetext").startswith("Epoch 2 of ")
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Space")
    page.wait_for_selector("#play:text('Play')")
    assert page.input_value("#epoch") == page.get_attribute("#epoch", "max")


def test_the_controls_agree_with_the_run_after_back(page, show):
    show(EXAMPLE, solver=GradientDescent(0.01, 2000))
    page.fill("#rate", "0.02")
    page.fill("#epoch", "7")
    page.goto("about:blank")
    page.go_back()
    solver = GradientDescent(float(page.input_value("#rate")), int(page.input_value("#epoch")))
    assert page.inner_text("#position").startswith(f"Epoch {solver.epochs:,} of")
    assert_allclose(column(page), fitline.fit(EXAMPLE, solver=solver).coefficient_history[-1])


def test_a_refused_run_opens_exploded(page, cli, tmp_path):
    assert not cli("fit", EXAMPLE, "--learning-rate", 0.025, "--report", tmp_path / "r.html").ok
    page.goto((tmp_path / "r.html").as_uri())
    x, y = np.loadtxt(EXAMPLE, delimiter=",").T
    rows, theta = np.column_stack([np.ones(len(x)), x]), np.zeros(2)
    while np.mean((rows @ theta - y) ** 2) <= 1e6 * np.mean(y**2):
        theta = theta - 0.025 * rows.T @ (rows @ theta - y) / len(x)
    assert_allclose(column(page), theta)
    assert "Descent has left the picture" in page.text_content("#path-panel")
    assert_sound(page)


def test_a_stochastic_run_is_shown_beside_batch_descent(page, show):
    show(EXAMPLE, solver=SGD(0.002, 30))
    batch = fitline.fit(EXAMPLE, solver=GradientDescent(0.002, 30))
    assert "The controls run batch descent" in page.inner_text("#playground")
    assert page.get_attribute("#path-panel .green.dots", "d").count("M") == 31
    assert_allclose(column(page), batch.coefficient_history[-1])


def test_a_model_that_is_too_wide_says_so(page, show, monkeypatch):
    monkeypatch.setattr("fitline.output.report.playground.WIDEST", 3)
    show(table(*sample(2, p=3)), solver=GradientDescent())
    assert "for up to 3 coefficients" in page.inner_text("#playground")


def test_names_stay_text_and_a_phone_can_read_it_all(page, show):
    show(
        dict(zip(NASTY, np.loadtxt(EXAMPLE, delimiter=",").T, strict=True)),
        solver=GradientDescent(),
    )
    assert all(name in page.inner_text("header") for name in NASTY)
    assert NASTY[0] in page.inner_text("#coefficients")
    assert page.evaluate("window.ran") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    sizes = page.locator("#playground text").evaluate_all(
        "all => all.map((t) => parseFloat(getComputedStyle(t).fontSize) * t.getScreenCTM().a)"
    )
    assert min(sizes) >= 11
