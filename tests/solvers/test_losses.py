"""Huber and quantile fits, against a linear programme and a plain loop, by every route."""

import tempfile
from statistics import NormalDist

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from truth import coefficients

import fitline
from fitline import FitlineError, Huber, Quantile
from fitline.solvers import huber, quantile, sieve, spool

N = 1500
BOTH = pytest.mark.parametrize("solver", [Huber(), Quantile(0.3)], ids=lambda s: s.name)


def shrink(monkeypatch):
    """Make N rows far more than a sample, and several tiles."""
    monkeypatch.setattr(sieve, "LEAST_SAMPLE", 200)
    monkeypatch.setattr(sieve, "SAMPLE_PER_COLUMN", 20)
    monkeypatch.setattr(sieve, "TILE_NUMBERS", 2**12)


@pytest.fixture(params=["whole", "passes", "disk"])
def route(request, monkeypatch):
    if request.param != "whole":
        shrink(monkeypatch)
    if request.param == "disk":
        monkeypatch.setattr(spool, "MEMORY_BYTES", 0)


def case(kind):
    """The table, the options of its fit, and the same problem as X, y and weights."""
    random = np.random.default_rng(0)
    a, b, noise = *random.normal(size=(2, N)), random.standard_t(2, N)
    w, g, options = np.ones(N), np.zeros(N, int), {"formula": "y ~ a + b"}
    if kind == "ties":
        a, b, noise = random.integers(0, 4, (3, N)).astype(float)
    elif kind == "sorted":
        a, noise = np.sort(a), noise * np.linspace(0.1, 5, N)
    elif kind == "rare levels":
        g[[5, 700, 701, 702, 1400, 1450, 1499]] = [1, 2, 2, 2, 3, 3, 3]
        options = {"formula": "y ~ a + b + factor(g)"}
    elif kind == "weights":
        w = random.lognormal(size=N)
        options["weights"] = "w"
    elif kind == "offset":
        options = {"formula": "y ~ a + b + offset(a^3)"}
    elif kind == "no intercept":
        options = {"formula": "y ~ 0 + a + b"}
    y = 1 + 2 * a - b + 10 * g + noise
    X = np.column_stack([np.ones(N), a, b, *(g == k for k in np.unique(g)[1:])])
    table = {"a": a, "b": b, "g": g, "w": w, "y": y + (a**3 if kind == "offset" else 0)}
    return table, options, (X[:, 1:] if kind == "no intercept" else X), y, w


KINDS = ["heavy tails", "ties", "sorted", "rare levels", "weights", "offset", "no intercept"]


def least_loss(X, y, w, q):
    """By the dual programme, which has a constraint for each column and not for each row."""
    bounds = np.column_stack([(q - 1) * w, q * w])
    found = optimize.linprog(
        -y, A_eq=sparse.csr_array(X.T), b_eq=np.zeros(X.shape[1]), bounds=bounds, method="highs"
    )
    assert found.success
    return -found.fun / w.sum()


def reweighted(X, y, w):
    """The coefficients, errors, scale and weights of `MASS::rlm`."""
    X, y, (n, p) = X * np.sqrt(w)[:, None], y * np.sqrt(w), X.shape
    shares = np.ones(n)
    for _ in range(200):
        beta = np.linalg.solve(X.T * shares @ X, X.T * shares @ y)
        residuals = y - X @ beta
        scale = np.median(np.abs(residuals)) / 0.6745
        shares = 1.345 * scale / np.maximum(np.abs(residuals), 1.345 * scale)
    inside = shares == 1
    kappa = 1 + p * inside.var(ddof=1) / (n * inside.mean() ** 2)
    sd = np.sqrt(np.sum((shares * residuals) ** 2) / (n - p)) * kappa / inside.mean()
    return beta, sd * np.sqrt(np.linalg.inv(X.T @ X).diagonal()), scale, shares


def kernel_errors(X, residuals, q):
    """Those of `summary.rq(se = "ker")`."""
    normal, n = NormalDist(), len(X)
    z = normal.inv_cdf(q)
    h = (1.5 * (normal.inv_cdf(0.975) * normal.pdf(z)) ** 2 / (2 * z**2 + 1) / n) ** (1 / 3)
    quartiles = np.ptp(np.quantile(residuals, [0.25, 0.75])) / 1.34
    spread = min(residuals.std(ddof=1), quartiles if quartiles > 1e-9 else np.inf)
    width = (normal.inv_cdf(q + h) - normal.inv_cdf(q - h)) * spread
    density = np.exp(-((residuals / width) ** 2) / 2) / (width * np.sqrt(2 * np.pi))
    bread = np.linalg.inv(X.T * density @ X)
    return np.sqrt(q * (1 - q) * (bread @ X.T @ X @ bread).diagonal())


@pytest.mark.parametrize("q", [0.001, 0.5, 0.9])
@pytest.mark.parametrize("kind", KINDS)
def test_a_quantile_has_the_least_loss(route, kind, q):
    table, options, X, y, w = case(kind)
    model = fitline.fit(table, solver=Quantile(q), **options)
    residuals = y - X @ coefficients(model)
    reached = np.average(residuals * (q - (residuals < 0)), weights=w)
    assert reached == pytest.approx(least_loss(X, y, w, q), rel=1e-9)
    assert model.loss == pytest.approx(reached, rel=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_a_quantile_has_the_kernels_errors(route, kind):
    table, options, X, y, w = case(kind)
    model = fitline.fit(table, solver=Quantile(0.3), **options)
    expected = kernel_errors(X * w[:, None], w * (y - X @ coefficients(model)), 0.3)
    assert_allclose(list(model.standard_errors.values()), expected, rtol=1e-8)


def test_with_no_range_between_the_quartiles_the_kernel_takes_the_sd(route):
    table, options, X, y, _ = case("ties")
    table["y"] = y = np.where(np.arange(N) % 5, X @ [1, 2, -1], y)
    model = fitline.fit(table, solver=Quantile(), **options)
    assert_allclose(coefficients(model), [1, 2, -1], rtol=1e-12)
    expected = kernel_errors(X, y - X @ [1, 2, -1], 0.5)
    assert_allclose(list(model.standard_errors.values()), expected, rtol=1e-8)
    assert f"exactly through {np.sum(y == X @ [1, 2, -1]):,} rows" in model.notes[0]


def test_a_quantile_says_when_it_is_not_unique_or_rests_on_few_rows():
    def notes(y, q):
        return " ".join(fitline.fit({"y": y}, "y ~ 1", solver=Quantile(q)).notes)

    assert "same least loss" in notes([1, 2, 4, 8], 0.5)
    assert notes([1, 2, 4, 8, 9], 0.5) == ""
    assert "Few rows lie beyond the 0.001 quantile" in notes(np.arange(100), 0.001)


@pytest.mark.parametrize("q", [0, 1, 90, -0.5, 1e-7, float("nan"), None, "half"])
def test_a_quantile_is_a_share(q):
    with pytest.raises(FitlineError, match="must be a number"):
        Quantile(q)


@pytest.mark.parametrize("kind", KINDS)
def test_huber_is_where_reweighting_ends(route, kind):
    table, options, X, y, w = case(kind)
    result = fitline.fit(table, solver=Huber(), **options).to_dict()
    beta, errors, scale, shares = reweighted(X, y, w)
    assert_allclose(result["coefficients"], beta, rtol=1e-8)
    assert_allclose(result["standard_errors"], errors, rtol=1e-8)
    assert result["scale"] == pytest.approx(scale, rel=1e-8)
    assert result["n_downweighted"] == np.sum(shares < 1)
    worst = {row["index"]: row["weight"] for row in result["downweighted"]}
    assert_allclose(list(worst.values()), np.sort(shares)[:5], rtol=1e-8)
    assert_allclose(list(worst.values()), shares[list(worst)], rtol=1e-8)
    sizes, bend = np.sqrt(w) * np.abs(y - X @ beta), 1.345 * scale
    losses = np.where(sizes <= bend, sizes**2 / 2, bend * sizes - bend**2 / 2)
    assert result["loss"] == pytest.approx(losses.sum() / w.sum(), rel=1e-8)


def test_huber_with_a_scale_of_zero_gives_the_line_and_no_errors(route):
    table, options, X, y, _ = case("heavy tails")
    table["y"] = np.where(np.arange(N) % 5, X @ [1, 2, -1], y)
    model = fitline.fit(table, solver=Huber(), **options)
    assert_allclose(coefficients(model), [1, 2, -1], rtol=1e-12)
    assert (model.to_dict()["scale"], model.to_dict()["n_downweighted"]) == (0, N // 5)
    assert set(model.standard_errors.values()) == {None}
    assert "scale of the errors is zero" in model.notes[0]
    assert "exactly on the fit" in model.effects().notes[0]
    for ask in (lambda: model.test("a"), lambda: model.predict(table, "confidence")):
        with pytest.raises(FitlineError, match="exactly on the fit"):
            ask()


def test_rows_that_are_weighed_down_are_named_by_file_and_line(route, cli, tmp_path):
    table = pl.DataFrame(case("heavy tails")[0]).select("a", "b", "y")
    table[3, "a"], table[10, "y"], table[1200, "y"] = None, 1e4, -1e5
    table[:1000].write_csv(first := tmp_path / "first.csv")
    table[1000:].write_csv(second := tmp_path / "second.csv")
    rows = cli("fit", first, second, "--loss", "huber", "--json").json["downweighted"]
    assert rows[0]["place"].endswith("second.csv, line 202")
    assert rows[1]["place"].endswith("first.csv, line 12")


@BOTH
def test_an_aliased_column_changes_nothing(route, solver):
    table = case("heavy tails")[0]
    plain = fitline.fit(table, "y ~ a + b", solver=solver)
    aliased = fitline.fit(table, "y ~ a + I(2 * a) + b", solver=solver)
    for key in ("coefficients", "standard_errors"):
        found = dict(getattr(aliased, key))
        assert found.pop("I(2 * a)") is None
        assert found == pytest.approx(getattr(plain, key), rel=1e-8)


@BOTH
def test_rows_past_the_memory_go_to_a_file_that_is_closed(solver, monkeypatch):
    table, files, opener = case("heavy tails")[0], [], tempfile.TemporaryFile

    def spy(**options):
        files.append(opener(**options))
        return files[-1]

    monkeypatch.setattr(tempfile, "TemporaryFile", spy)
    in_memory = fitline.fit(table, "y ~ a + b", solver=solver)
    assert not files
    monkeypatch.setattr(spool, "MEMORY_BYTES", 1000)
    assert fitline.fit(table, "y ~ a + b", solver=solver).loss == pytest.approx(in_memory.loss)
    assert [file.closed for file in files] == [True]


@pytest.mark.parametrize(
    ("solver", "module", "limit"),
    [
        (Huber(), huber, "MOST_STEPS"),
        (Huber(), huber, "MOST_PASSES"),
        (Quantile(), quantile, "MOST_PASSES"),
    ],
)
def test_a_run_that_has_not_converged_is_an_error(solver, module, limit, monkeypatch):
    shrink(monkeypatch)
    monkeypatch.setattr(module, limit, 0)
    with pytest.raises(FitlineError, match="did not converge"):
        fitline.fit(case("heavy tails")[0], "y ~ a + b", solver=solver)


@BOTH
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cv": 3}, "works from summaries"),
        ({"cluster": "g"}, "errors of its own"),
        ({"sigma": "w"}, "errors of its own"),
        ({"client": object()}, "on one machine"),
        ({"formula": "y ~ a | g"}, "Absorbed effects"),
        ({"formula": "y ~ 1 | a ~ b"}, "instruments"),
        ({"formula": "y ~ factor(k)"}, "up to 500 columns, and this model has 501"),
    ],
)
def test_refusals(solver, options, words):
    table = case("rare levels")[0] | {"k": np.arange(N) % 501}
    with pytest.raises(FitlineError, match=words):
        fitline.fit(table, solver=solver, **{"formula": "y ~ a"} | options)
