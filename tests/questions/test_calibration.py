"""Reading a curve backwards, against closed forms and against reading it forwards."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import fitline
from fitline import FitlineError

X = np.linspace(1, 9, 12)
NOISE = np.random.default_rng(0).normal(size=12)


def table(seed=0, n=60):
    random = np.random.default_rng(seed)
    x, z, g = random.uniform(1, 9, n), random.uniform(1, 2, n), np.resize(["a", "b"], n)
    y = 5 + x * (2 + (g == "b")) + 0.1 * x**2 + z + random.normal(0, 0.4, n)
    return pl.DataFrame({"x": x, "z": z, "g": g, "w": random.uniform(1, 3, n), "y": y})


def solve(model, data, interval="prediction", **options):
    return model.predict(data, interval, solve_for="x", **options)


def fieller(x, y, target, new):
    """The roots of (target − a − b·x)² = t²s²(new + 1/n + (x − mean)²/Sxx)."""
    (b, a), n, squares = np.polyfit(x, y, 1), len(x), np.var(x) * len(x)
    bound = stats.t.ppf(0.975, n - 2) ** 2 * np.sum((y - a - b * x) ** 2) / (n - 2)
    rise = target - y.mean()
    quadratic = [b**2 - bound / squares, -2 * b * rise, rise**2 - bound * (new + 1 / n)]
    return (target - a) / b, *np.sort(np.roots(quadratic) + x.mean())


@pytest.fixture
def saved(tmp_path):
    def save(model):
        model.save(tmp_path / "model.json")
        return tmp_path / "model.json"

    return save


@pytest.mark.parametrize("interval", ["confidence", "prediction"])
@pytest.mark.parametrize("slope", [2, -2])
@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (1e9, 1), (0, 1e-12)])
def test_a_line_has_fiellers_interval_even_beyond_the_range(interval, slope, shift, scale):
    x = (X * scale + shift - shift) / scale
    y, targets = slope * x + NOISE, slope * np.array([1.4, 5, 8.8])
    found = solve(fitline.fit({"x": x * scale + shift, "y": y}), {"y": targets}, interval)
    expected = [fieller(x, y, target, interval == "prediction") for target in targets]
    found = (found["prediction", "low", "high"].to_numpy() - shift) / scale
    assert found == pytest.approx(np.array(expected), abs=2e-6 if shift else 1e-10)


def test_an_end_that_the_data_cannot_bound(cli, saved):
    y = 0.2 * X + NOISE
    model = fitline.fit({"x": X, "y": y})
    assert solve(model, [y.mean()]).row(0)[:3] == (pytest.approx(5), None, None)
    target = model.predict({"x": [8.9]})[0]
    asked = ["--solve-for", "x", "--interval", "confidence", "--json"]
    found = cli("predict", saved(model), "--at", f"y={target}", *asked).json
    assert found["high"] == [None]
    assert "cannot bound" in found["notes"][0]


def test_one_end_of_an_unbounded_fieller_set():
    y = 0.3 * X + 2 * (NOISE - np.polyval(np.polyfit(X, NOISE, 1), X))
    target = 0.3 * 8.9
    found = solve(fitline.fit({"x": X, "y": y}), [target], "confidence")
    assert found.row(0)[1:3] == (pytest.approx(fieller(X, y, target, 0)[2]), None)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ poly(x, 3) + z + g", {}),
        ("y ~ ns(x, 3) * g + log(z)", {"se": "hc3"}),
        ("log(y) ~ log(x) + x:z + g", {}),
        ("sqrt(y) ~ scale(x) + g + offset(sqrt(x) / 9)", {"weights": "w"}),
        ("y ~ x + I((x - 5) * (x > 5)) + g", {"weights": "1 / x^2"}),
        ("y ~ x + x^2 + z", {"by": "g"}),
    ],
)
def test_reading_forwards_gives_the_response_back(formula, options, seed):
    fit = fitline.fit_groups if "by" in options else fitline.fit
    model = fit(table(seed), formula, **options)
    new = table(9, 20).with_columns(x=np.linspace(2.5, 7.5, 20))
    y = model.predict(new, original_units=True)
    found = solve(model, new.drop("x").with_columns(y=y), level=0.9)
    assert found["prediction"].to_numpy() == pytest.approx(new["x"].to_numpy(), rel=1e-10)
    for end, edge in (("low", "high"), ("high", "low")):
        band = model.predict(new.with_columns(x=found[end]), "prediction", 0.9, original_units=True)
        assert band[edge].to_numpy() == pytest.approx(y, rel=1e-10)


@pytest.mark.parametrize("top", [1.001, 4.321, 5, 8.9999])
def test_solutions_that_nearly_touch_are_both_seen(top):
    model = fitline.fit({"x": X, "y": 3 - (X - top) ** 2}, "y ~ x + x^2")
    found = solve(model, [3 - 1e-10, 3, 3 + 1e-10])
    assert found["solutions"].to_list() == ["several", "one", "none"]
    assert found["prediction"].to_list() == [None, pytest.approx(top, abs=1e-6), None]


def test_the_count_of_solutions_is_that_of_the_polynomials_roots():
    random = np.random.default_rng(1)
    for _ in range(10):
        y, targets = random.normal(size=12), random.normal(size=50)
        curve = np.polynomial.Polynomial.fit(X, y, 5)
        roots = [(curve - target).roots() for target in targets]
        counts = [np.sum((r.imag == 0) & (r.real >= 1) & (r.real <= 9)) for r in roots]
        found = solve(fitline.fit({"x": X, "y": y}, "y ~ poly(x, 5)"), targets)
        assert list(found["solutions"]) == [("none", "one", "several")[min(n, 2)] for n in counts]


def test_the_ends_of_the_range_count_and_an_exact_fit_has_no_width():
    model = fitline.fit({"x": [0.1, 0.2, 0.4, 0.7], "y": [0, 0.3, 0.9, 1.8]})
    found = solve(model, [0, 0.5, 1.8, 1.8 + 1e-9])
    for name in ("prediction", "low", "high"):
        assert found[name].to_list() == pytest.approx([0.1, 0.8 / 3, 0.7, None])


def test_jumps_and_level_stretches():
    step = fitline.fit({"x": X, "y": X + 3 * (X > 5)}, "y ~ x + I(x > 5)")
    assert solve(step, [4, 6, 9])["prediction"].to_list() == pytest.approx([4, None, 6])
    back = fitline.fit({"x": X, "y": X - 0.001 * (X > 5)}, "y ~ x + I(x > 5)")
    assert solve(back, [4.9995])["solutions"].to_list() == ["several"]
    hinge = fitline.fit({"x": X, "y": 1 + (X - 5).clip(0)}, "y ~ I((x - 5) * (x > 5))")
    assert solve(hinge, [0, 1, 2])["solutions"].to_list() == ["none", "several", "one"]


def test_an_interval_stops_where_the_curve_does():
    model = fitline.fit({"x": X, "y": 3 * np.log(X) + NOISE}, "y ~ log(x)")
    expected = np.exp(fieller(np.log(X), 3 * np.log(X) + NOISE, 0.9, 1))
    assert solve(model, [0.9]).row(0)[:3] == pytest.approx(expected)
    model = fitline.fit({"x": X, "y": 2 * np.sqrt(X) + NOISE}, "y ~ sqrt(x)")
    assert solve(model, model.predict({"x": [1.1]}))["low"].to_list() == [None]


def test_a_band_that_comes_back_to_the_response(cli, saved):
    model = fitline.fit({"x": X, "y": (X - 5.1) ** 2 + NOISE}, "y ~ x + x^2")
    at = f"y={model.predict({'x': [1.05]})[0]}"
    run = cli("predict", saved(model), "--at", at, "--solve-for", "x", "--interval", "prediction")
    assert "also holds the response" in run.err


def test_a_file_with_gaps_and_rows_without_one_solution(cli, saved, write):
    data = {"x": [*X, *X], "g": ["a"] * 12 + ["b"] * 12, "y": np.exp([*(X - 3) ** 2] * 2)}
    path = write("id,y,g\nA,1e9,a\nB,2,b\nC,-1,a\nD,,a\nE,2,c\n")
    for model in (
        fitline.fit(data, "log(y) ~ x + x^2 + g"),
        fitline.fit(data, "log(y) ~ x + x^2 | g"),
        fitline.fit_groups(data, "log(y) ~ x + x^2", by="g"),
    ):
        command = ["predict", saved(model), path, "--solve-for", "x", "--keep", "id"]
        assert "line 6" in cli(*command).err
        found = cli(*command, "--unseen", "gap", "--json").json
        assert found["prediction"] == pytest.approx([3 + np.log(1e9) ** 0.5, *[None] * 4])
        assert found["solutions"] == ["one", "several", "none", "unknown", "unknown"]
        assert len(found["notes"]) == 4
        text = cli(*command, "--unseen", "gap").out
        assert text.startswith("id,prediction,extrapolated,solutions\nA,7.55")


def test_many_rows_and_none(monkeypatch):
    monkeypatch.setattr("fitline.questions.calibration.ROWS_AT_ONCE", 150)
    model, new = (
        fitline.fit(table(), "y ~ x + z"),
        table(1, 400).filter(pl.col("x").is_between(2, 8)),
    )
    found = model.predict(new.with_columns(y=model.predict(new)), solve_for="x")
    assert found == pytest.approx(new["x"].to_numpy())
    assert solve(model, new.head(0)).height == 0


def test_a_row_without_a_weight_has_no_interval():
    model = fitline.fit(table(), "y ~ x", weights="w")
    found = solve(model, {"y": [20] * 3, "w": [1, 0, None]})
    assert found["solutions"].to_list() == ["one"] * 3
    assert found["low"].is_null().to_list() == [False, True, True]
    with pytest.raises(FitlineError, match="depends on the new row's weight"):
        solve(model, {"y": [20]})
    with pytest.raises(FitlineError, match="a weight must be"):
        solve(model, {"y": [20], "w": [-1]})


@pytest.mark.parametrize(
    ("formula", "args", "words"),
    [
        ("y ~ x + g", "g --at y=9 --at x=1", "as a category"),
        ("y ~ factor(x > 5) + sin(x)", "x --at y=9", "'sin(x)' takes the same value"),
        ("y ~ factor(x)", "x --at y=9", "as a category"),
        ("y ~ x", "z --at y=9", "no column 'z' in the model's predictors"),
        ("y ~ x", "y --at x=2", "'y' is in the response"),
        ("y ~ 1", "x --at y=9", "has none"),
        ("y ~ x", "x --at y=9 --at x=2", "leave it out of --at"),
        ("y ~ x + z", "x --at z=1", "also needs --at for 'y'"),
        ("y ~ x", "x", "--at NAME=VALUE for 'y'"),
        ("y ~ x | g", "x --at y=20 --at g=a --interval confidence", "no intervals"),
    ],
)
def test_refusals(cli, saved, formula, args, words):
    run = cli("predict", saved(fitline.fit(table(), formula)), "--solve-for", *args.split())
    assert not run.ok
    assert words in run.err
