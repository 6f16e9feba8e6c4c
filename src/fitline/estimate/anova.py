"""Each term of a formula as a whole: its F test, and how far the others duplicate it."""

from typing import TypedDict

import numpy as np

from fitline.base.arrays import Floats, Mask
from fitline.design.coding import Design
from fitline.estimate.covariance import Covariance
from fitline.estimate.estimate import Estimate
from fitline.formula.terms import label
lazy from fitline.estimate.inference import f_test_p


class TermTest(TypedDict):
    term: str
    df: int
    f: float | None
    p: float | None


def term_tests(estimate: Estimate, covariance: Covariance, design: Design) -> list[TermTest]:
    """An F test of each term after all that do not contain it: type II, as in car's `Anova`."""
    if not estimate.has_errors:
        return []
    terms, term_of = design.recipe.formula.terms, np.array(design.term_of)
    labels = [{variable.label for variable in term} for term in terms]
    interactions = [k for k, term in enumerate(terms) if len(term) > 1]
    tests: list[TermTest] = []
    for k, term in enumerate(terms):
        relatives = np.isin(term_of, [j for j in interactions if labels[k] < labels[j]])
        both, df_both = leave_out(estimate, covariance, relatives | (term_of == k))
        rest, df_rest = leave_out(estimate, covariance, relatives)
        df = df_both - df_rest
        f = float(np.maximum(both - rest, 0.0)) / df if df > 0 else np.nan
        tests.append({"term": label(term), "df": df, "f": f, "p": f_test_p(f, df, covariance.df)})
    return tests


def leave_out(estimate: Estimate, covariance: Covariance, columns: Mask) -> tuple[float, int]:
    """The statistic, and its degrees of freedom, for leaving some columns out of the model."""
    lengths = np.append(np.ones(int(estimate.intercept)), estimate.moments.spreads)
    loadings, null = estimate.root[columns] * lengths[columns, None], estimate.undetermined
    if len(null) and len(loadings):  # what other columns can stand in for is not being tested
        scaled = null * lengths / np.abs(null * lengths).max(1, keepdims=True)
        _, sizes, vectors = np.linalg.svd(scaled[:, columns])
        loadings = vectors[np.count_nonzero(sizes > 1e-8) :] @ loadings
    if not len(loadings):
        return 0.0, 0
    directions = np.asarray(np.linalg.qr(loadings.T)[0])
    return covariance.wald(estimate, directions, estimate.effects @ directions), len(loadings)


def inflation(estimate: Estimate, design: Design) -> tuple[Floats | None, dict[str, float] | None]:
    """The variance inflation of each column, and Fox and Monette's generalised one of each term."""
    moments = estimate.moments
    ordinary = moments.intercept and not estimate.is_instrumented
    if not ordinary or estimate.aliased.any() or len(design.names) < 3:
        return None, None
    correlations, term_of = moments.standardised()[0], np.array(design.term_of[1:])
    root = estimate.root[1:] * (moments.spreads[:, None] * np.sqrt(moments.weight))
    vif = np.square(root).sum(1)
    general = {}
    for k, term in enumerate(design.recipe.formula.terms):
        own = np.flatnonzero(term_of == k)
        inside = np.linalg.slogdet(correlations[own[:, None], own])[1]
        general[label(term)] = float(np.exp(inside + np.linalg.slogdet(root[own] @ root[own].T)[1]))
    return np.append(np.nan, vif), general if len(set(design.term_of)) < len(design.names) else None
