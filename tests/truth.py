"""Independent answers: exact rational arithmetic, and the public reference files."""

import json
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
REFERENCE = ROOT.parent / "shared" / "reference"

FIGURES = """coefficients standard_errors t p conf_low conf_high residual_sd r_squared adj_r_squared
f_statistic f_p aic bic mse alpha"""

needs_reference = pytest.mark.skipif(
    not REFERENCE.is_dir(), reason="the NIST and R reference files are not in ../shared"
)


def reference(name):
    return json.loads((REFERENCE / name).read_text()) if REFERENCE.is_dir() else {}


def digits(found, true):
    """The fewest correct digits; absolute where the truth is zero."""
    errors = [abs(f - float(t)) / (abs(float(t)) or 1) for f, t in zip(found, true, strict=True)]
    return -math.log10(max(*errors, 1e-17))


def exact_fit(columns, y, weights=None, copies=1):
    """Coefficients and standard errors, without rounding, with each row taken `copies` times."""
    table = [[Fraction(v) for v in np.asarray(column).tolist()] for column in [*columns, y]]
    weights = [Fraction(w) * copies for w in ([1] * len(y) if weights is None else weights)]
    gram = [
        [sum(w * u * v for w, u, v in zip(weights, a, b, strict=True)) for b in table]
        for a in table
    ]
    size = len(columns)
    rows = [row + [Fraction(i == j) for j in range(size)] for i, row in enumerate(gram[:size])]
    for k in range(size):
        rows[k] = [value / rows[k][k] for value in rows[k]]
        for i in set(range(size)) - {k}:
            rows[i] = [a - rows[i][k] * b for a, b in zip(rows[i], rows[k], strict=True)]
    beta = [row[size] for row in rows]
    rss = gram[size][size] - sum(b * g for b, g in zip(beta, gram[size], strict=False))
    variance = rss / (len(y) * copies - size)
    return [float(b) for b in beta], [
        math.sqrt(variance * rows[k][size + 1 + k]) for k in range(size)
    ]


def sample(seed, n=60, p=3, noise=1.0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, p)) + random.normal(size=p)
    return X, 2 + X @ random.uniform(1, 3, p) + noise * random.normal(size=n)


def mixed_table(seed, n=200):
    """Numbers, categories and weights, with a response that depends on them all."""
    random = np.random.default_rng(seed)
    a, b = random.normal(size=n), random.uniform(1, 5, n)
    g, h = random.integers(0, 3, n), random.integers(0, 2, n)
    y = 1 + 2 * a - b + g + 0.5 * a * g - h + random.normal(size=n) * b / 3
    labels = {"g": np.array(["north", "south", "west"])[g], "h": np.array(["no", "yes"])[h]}
    return {"a": a, "b": b, **labels, "w": random.uniform(0.5, 2, n), "y": y}


def coefficients(model):
    return list(model.coefficients.values())


def assert_same_fit(found, expected, rtol=1e-12):
    """Every figure must agree. The data's columns may have been read in other ways."""
    found, expected = (m if isinstance(m, dict) else m.to_dict() for m in (found, expected))
    for key in ("terms", "response", "method", "se", "level", "weights", "n", "n_missing"):
        assert found[key] == expected[key], key
    for key in ("n_zero_weight", "df_residual", "n_clusters"):
        assert found.get(key) == expected.get(key), key
    for key in FIGURES.split():
        a, b = (np.array(result.get(key), float) for result in (found, expected))
        # A p-value magnifies the error of its statistic, and an end of an interval may be near 0.
        slack = 1e3 if key in ("p", "f_p", "conf_low", "conf_high") else 1
        np.testing.assert_allclose(a, b, rtol=rtol * slack, atol=rtol / 10, err_msg=key)
