"""Correct digits, beside the peers at their default and their best settings."""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import statsmodels.api as sm
from data import arrays
from harness import benchmark
from sklearn.linear_model import LinearRegression

import fitline

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from truth import REFERENCE, digits, exact_fit


def peers(X, y, intercept):
    rows = np.column_stack([np.ones(len(y)), X]) if intercept else X
    for tol in (1e-6, 0):
        fit = LinearRegression(fit_intercept=intercept, tol=tol).fit(X, y)
        yield [fit.intercept_] * intercept + list(fit.coef_)
    for method in ("pinv", "qr"):
        try:
            with warnings.catch_warnings(action="ignore"):
                coefficients = sm.OLS(y, rows).fit(method=method).params
        except np.linalg.LinAlgError:  # no answer has no correct digit
            coefficients = np.zeros(rows.shape[1])
        yield coefficients


def show(name, result, truth, errors, others):
    scores = [digits(result["coefficients"], truth), digits(result["standard_errors"], errors)]
    scores += [digits(other, truth) for other in others]
    print(
        f"| {name} | " + " | ".join(f"{np.clip(score, 0, 15) + 0.0:.1f}" for score in scores) + " |"
    )


@benchmark
def accuracy():
    print("\n| Data | fitline | its errors | scikit-learn | `tol=0` | statsmodels | QR |")
    print("| --- " * 7 + "|")
    certified = REFERENCE / "nist/certified.json"
    for name, known in json.loads(certified.read_text()).items() if certified.exists() else ():
        path, degree = REFERENCE / f"nist/{name}.csv", known["degree"]
        table = pl.read_csv(path, infer_schema=False).cast(pl.Float64).to_numpy()
        X = table[:, 1:] ** np.arange(1, degree + 1) if degree else table[:, 1:]
        formula = f"y ~ {int(known['intercept'])} + " + (f"poly(x, {degree})" if degree else ".")
        others = peers(X, table[:, 0], known["intercept"])
        show(
            name,
            fitline.fit(path, formula).to_dict(),
            known["coefficients"],
            known["standard_errors"],
            others,
        )

    # A million rows whose exact answer can still be had: 2,000 distinct ones, 500 times each.
    X, y = arrays(2_000, 20)
    order = np.random.default_rng(0).permutation(1_000_000) % 2_000
    for name, (A, b) in {
        "1M × 20": (X, y),
        "correlated to 1 − 1e-6": (X[:, :1] + 1e-3 * X, y),
        "offset by 1e9": (X + 1e9, y),
        "noise 1e-3": arrays(2_000, 20, 1e-3),
        "noise 1e-9": arrays(2_000, 20, 1e-9),
    }.items():
        truth = exact_fit([np.ones(len(b)), *A.T], b, copies=500)
        show(
            name,
            fitline.fit_arrays(A[order], b[order]).to_dict(),
            *truth,
            peers(A[order], b[order], True),
        )
