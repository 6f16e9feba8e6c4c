"""A fit as the dictionary that `--json` prints, with its notes."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from fitline.base.arrays import Mask
from fitline.base.errors import count, listing, quote
from fitline.design.coding import Design
from fitline.design.recipe import Recipe
from fitline.fitted import Fitted, Sandwich
from fitline.inference import statistics
from fitline.solvers.solution import Solver
from fitline.sources.batch import fold_name
from fitline.summary.block import Dropped


def strict(value: Any) -> Any:
    """Plain Python values, with None for what is not finite."""
    if isinstance(value, np.ndarray) and value.ndim and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: strict(item) for key, item in value.items()}
    return [strict(item) for item in value] if isinstance(value, list | tuple) else value


def heading(design: Design) -> dict[str, Any]:
    formula = design.recipe.formula
    return {"formula": formula.text, "response": str(formula.responses[0]), "terms": design.names}


def counts(n: int, dropped: Dropped) -> dict[str, Any]:
    return {"n": n, "n_missing": dropped.missing, "n_zero_weight": dropped.zero_weight}


def settings(
    solver: Solver, sandwich: Sandwich | None, level: float, recipe: Recipe
) -> dict[str, Any]:
    se = sandwich.kind if sandwich else "classical"
    return {"method": solver.title, "se": se, "level": level, "weights": recipe.weights}


def as_dict(fitted: Fitted) -> dict[str, Any]:
    summary, solution, sandwich = fitted.evidence.summary, fitted.solution, fitted.sandwich
    result = heading(fitted.design) | counts(summary.n, summary.dropped) | statistics(fitted)
    result |= settings(fitted.solver, sandwich, fitted.level, fitted.recipe)
    if sandwich and sandwich.cluster:
        result |= {"cluster": sandwich.cluster, "n_clusters": sandwich.df + 1}
    if descent := solution.descent:
        result |= {"converged": descent.converged, "epochs": len(descent.cost_history) - 1}
        result |= {"learning_rate": descent.learning_rate, "momentum": descent.momentum}
        result |= {"cost_history": descent.cost_history}
    if solution.alpha is not None:
        result["alpha"] = solution.alpha
    if solution.cv_rmse is not None:
        result["cv_rmse"] = solution.cv_rmse
    plain: dict[str, Any] = strict(result | (fitted.diagnostics or {}) | {"notes": notes(fitted)})
    return plain


def notes(fitted: Fitted) -> list[str]:
    """What was assumed, dropped or aliased, and why anything is undefined."""
    evidence, exact = fitted.evidence, fitted.exact
    said = [*evidence.notes, *dropped_notes(evidence.summary.dropped), *level_notes(fitted.design)]
    said += fitted.solution.notes
    if fitted.solution.is_least_squares:
        said += fit_notes(
            fitted.design.names, exact.aliased, fitted.df_residual, exact.rss[0], exact.tss[0]
        )
    else:
        said += fit_notes(fitted.design.names, fitted.left_out, 1, 1.0, exact.tss[0])
        if fitted.solution.keeps_aliased and exact.aliased.any():
            names = listing(compress(fitted.design.names, exact.aliased))
            said.append(f"Earlier columns determine {names}, so they share one effect.")
        said.append(
            "Standard errors and p-values hold only at the least-squares solution, so there are "
            "none."
        )
    if fitted.sandwich is not None and fitted.sandwich.undefined.any():
        names = listing(compress(fitted.design.names, fitted.sandwich.undefined))
        said.append(
            f"Robust errors are undefined for {names}: a single row or cluster decides each."
        )
    return said


def dropped_notes(dropped: Dropped) -> list[str]:
    said = []
    if dropped.missing:
        worst = sorted(dropped.gaps.items(), key=lambda item: (-item[1], item[0]))
        gaps = ", ".join(f"{number:,} in {quote(name)}" for name, number in worst[:20])
        said.append(f"Dropped {count(dropped.missing, 'row')} with gaps{': ' * bool(gaps)}{gaps}.")
    if dropped.zero_weight:
        said.append(f"Dropped {count(dropped.zero_weight, 'row')} of weight zero.")
    return said


def level_notes(design: Design) -> list[str]:
    said = []
    for factor, levels in design.levels.items():
        if len(levels) == 1:
            said.append(
                f"{quote(factor)} has the single level {quote(levels[0])}, so there is nothing to "
                "compare."
            )
        first: dict[str, str] = {}
        if twins := [
            (first[fold_name(v)], v) for v in levels if first.setdefault(fold_name(v), v) != v
        ]:
            said.append(
                f"{quote(factor)} has levels that differ only in case or spacing, such as "
                f"{listing(twins[0])}. They are kept apart."
            )
    return said


def fit_notes(names: Sequence[str], aliased: Mask, df: int, rss: float, tss: float) -> list[str]:
    said = []
    if aliased.any():
        said.append(
            f"No coefficient for {listing(compress(names, aliased))}: aliased, which means "
            "constant or determined by the earlier terms on these rows."
        )
    if df == 0:
        said.append(
            "There are no more rows than coefficients, so the fit is exact and errors, tests "
            "and intervals are undefined."
        )
    elif tss == 0:
        said.append("The response is constant, so R-squared and the tests are undefined.")
    elif rss == 0:
        said.append("The fit is perfect to rounding, so t, p, F, AIC and BIC are undefined.")
    return said
