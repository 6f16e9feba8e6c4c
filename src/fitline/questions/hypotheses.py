"""Wald tests of linear hypotheses on the coefficients, as car's `linearHypothesis` makes them."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NotRequired, TypedDict

import numpy as np

from fitline.base import limits
from fitline.base.arrays import Floats, Integers, plain
from fitline.base.errors import FitlineError, quote, suggest
from fitline.design.coding import INTERCEPT, Design
from fitline.estimate.fit import Fit
from fitline.formula.terms import Term, label
from fitline.formula.tree import Node
lazy from fitline.estimate.inference import critical_t, f_test_p, two_sided_p
lazy from fitline.formula.parser import parse_expression


class HypothesesResult(TypedDict):
    hypotheses: list[str]
    f: float
    df: int
    df_residual: int | None  # None if the errors are known
    p: float
    estimates: list[float]  # this and the rest for each equation: its left side less its right
    standard_errors: list[float | None]
    p_values: list[float | None]
    conf_low: list[float | None]
    conf_high: list[float | None]
    level: float
    se: str
    cluster: NotRequired[str]
    n_clusters: NotRequired[int]


def wald_test(fit: Fit, hypotheses: Sequence[str]) -> HypothesesResult:
    estimate, covariance = fit.estimate, fit.covariance
    if not hypotheses or not all(isinstance(text, str) for text in hypotheses):
        raise FitlineError("Give one hypothesis or more as text, such as 'a = b'.")
    if estimate.has_own_errors and not covariance.df:
        raise FitlineError("Most rows lie exactly on the fit, so it has no errors to test by.")
    if not estimate.has_errors:
        raise FitlineError(
            "Tests hold only for least-squares coefficients, and these are penalised or have not "
            "converged. Fit with the exact method."
        )
    equations = [each for text in hypotheses for each in _equations(text, fit.design)]
    texts, rows = [text for text, _ in equations], np.array([row for _, row in equations])
    weights, constants = rows[:, :-1], rows[:, -1]
    at_origin = weights[:, :1] * estimate.moments.origin if estimate.intercept else 0.0
    determined = estimate.determines(weights - at_origin)
    if not determined.all():
        raise FitlineError(
            f"The fit cannot determine {quote(texts[determined.argmin()])}: it rests on terms "
            "that are aliased, which these rows do not tell apart."
        )

    values, loadings = weights @ estimate.coefficients + constants, weights @ estimate.root
    errors, kept = covariance.errors(estimate, loadings), _independent(rows, texts)
    if covariance.undefined is not None:
        alone = np.count_nonzero(weights, axis=1) == 1
        errors[alone & weights[:, covariance.undefined].any(1)] = np.nan
    directions, triangle = np.linalg.qr(loadings[kept].T)
    along = np.linalg.lstsq(triangle.T, values[kept], rcond=0)[0]
    with np.errstate(over="ignore"):
        f = covariance.wald(estimate, np.asarray(directions), np.asarray(along)) / len(kept)
    if not (np.isfinite(f) and (errors > 0).all()):
        raise FitlineError(
            "The fit cannot test this: it leaves no residuals to judge by, or too few rows or "
            "clusters bear on these terms."
        )
    margins = critical_t(covariance.df, fit.level) * errors
    result: HypothesesResult = plain(
        {
            "hypotheses": texts,
            "f": f,
            "df": len(kept),
            "df_residual": covariance.df,
            "p": f_test_p(f, len(kept), covariance.df),
            "estimates": values,
            "standard_errors": errors,
            "p_values": two_sided_p(values / errors, covariance.df),
            "conf_low": values - margins,
            "conf_high": values + margins,
            "level": fit.level,
            **covariance.details,
        }
    )
    return result


def _independent(rows: Floats, texts: list[str]) -> Integers:
    """The equations that the earlier ones do not imply. One that they contradict is refused."""
    sizes = np.abs(rows).max(0)
    rest, kept = rows / np.where(sizes > 0, sizes, 1.0), []
    rest /= np.abs(rest[:, :-1]).max(1, keepdims=True)
    for k, row in enumerate(rest):  # Gaussian elimination, in place
        pivot = np.abs(row[:-1]).argmax()
        if abs(row[pivot]) > 1e-12:
            later = k + 1 + np.flatnonzero(rest[k + 1 :, pivot])
            rest[later] -= np.outer(rest[later, pivot] / row[pivot], row)
            kept.append(k)
        elif abs(row[-1]) > 1e-12:
            raise FitlineError(f"{quote(texts[k])} contradicts the hypotheses before it.")
    return np.array(kept)


def _equations(text: str, design: Design) -> list[tuple[str, Floats]]:
    """Each as its text, and the weights and the constant of its left side less its right."""
    if columns := _columns_of(re.sub(r"==?\s*0$", "", text.strip()).strip(), design):
        return [(f"{design.names[j]} = 0", _unit(j, len(design.names))) for j in columns]
    spelled = _numbered(text, design)
    if re.search(r"[<>!]", spelled):
        raise FitlineError(f"A hypothesis is an equation, such as 'a = b', not {quote(text)}.")
    if re.search(r"=.*[,;&].*=", spelled):
        raise FitlineError(f"Give each hypothesis of {quote(text)} as an argument of its own.")
    sides = re.split(r"==?", spelled) if "=" in spelled else [spelled, "0"]
    equations = []
    for left, right in pairwise(side.strip() for side in sides):
        row = _side(left, text, design) - _side(right, text, design)
        shown = _named(f"{left} = {right}", "`", design)
        if not row[:-1].any():
            raise FitlineError(f"{quote(shown)} says nothing of any coefficient.")
        equations.append((shown, row))
    return equations


def _columns_of(name: str, design: Design) -> list[int]:
    """Of the whole term that has this name, but for spaces, the order of a:b, and factor()."""

    def key(text: str) -> list[str]:
        return sorted(part.strip() for part in re.sub(r"\s*([^\w\s])\s*", r"\1", text).split(":"))

    def bare(term: Term) -> str:
        return ":".join(v.label if v.column is None else str(v.expressions[0]) for v in term)

    if name in design.names:
        return []
    wanted = key(name)
    for spell in (label, bare):
        for k, term in enumerate(design.recipe.formula.terms):
            if key(spell(term)) == wanted:
                return [j for j, owner in enumerate(design.term_of) if owner == k]
    return []


def _named(spelled: str, mark: str, design: Design) -> str:
    """With each term's name back in place of its number between two marks."""
    return re.sub(f"{mark}([0-9]+){mark}", lambda match: design.names[int(match[1])], spelled)


def _numbered(text: str, design: Design) -> str:
    """With each term's name replaced by its place, in back-quotes, so that it can be parsed."""
    spellings = [(name, k) for k, name in enumerate(design.names)]
    spellings += [(name.replace("`", ""), k) for name, k in spellings if re.match(r"`\D", name)]
    if design.names[0] == INTERCEPT:
        spellings.append(("Intercept", 0))
    text = text.replace("\0", "?")
    squeezed = "".join(text.split())
    present = [(name, k) for name, k in spellings if "".join(name.split()) in squeezed]
    present.sort(key=lambda pair: -len(pair[0]))
    patterns = ["(" + r"\s*".join(map(re.escape, name.split())) + ")" for name, _ in present]
    either = "|".join(patterns) or "(?!)"
    spelled = re.sub(
        rf"(?<![\w.:\[`])(?:{either})(?![\w.:\[`])",
        lambda match: f"\0{present[(match.lastindex or 0) - 1][1]}\0",
        text,
    )
    understood = r"\0\d+\0|(?<![\w.])[0-9.]+(?:[eE][+-]?[0-9]+)?"
    rest = re.sub(understood, lambda match: " " * len(match[0]), spelled)
    if strange := re.search(r"(?:[^\W\d]|`)(?:[\w.:`]|\([^)]*\)|\[[^]]*\])*", rest):
        digits = re.split(r"\D", spelled[strange.end() :])[0]  # the 1 of ns(x, 4)1
        raise _no_term(_named(spelled[slice(*strange.span())] + digits, "\0", design), design)
    return spelled.replace("\0", "`")


def _no_term(name: str, design: Design) -> FitlineError:
    if columns := _columns_of(name, design):
        return FitlineError(
            f"{quote(name)} can only be tested alone, for all its coefficients being 0. In an "
            f"equation, name a coefficient, such as {quote(design.names[columns[0]])}."
        )
    parts = sorted(name.split(":"))
    reordered = [known for known in design.names if sorted(known.split(":")) == parts]
    advice = f"Did you mean {quote(reordered[0])}?" if reordered else suggest(name, design.names)
    for factor, levels in design.levels.items():
        if f"{factor}[{levels[0]}]" in name:
            advice = f"{quote(levels[0])} is the baseline, so write 0 in its place."
    return FitlineError(f"The model has no term {quote(name)}. {advice}")


def _side(spelled: str, text: str, design: Design) -> Floats:
    try:
        with np.errstate(all="ignore"):
            row = _linear(parse_expression(spelled, "hypothesis"), len(design.names))
    except FitlineError:
        row = None
    if row is None or not np.isfinite(row).all():
        raise FitlineError(
            f"Cannot read {quote(text)} as a linear equation. Write each side as a sum of "
            "terms and numbers, as in 'a + 2 * b = 1'."
        )
    sizes = np.abs(row[row != 0])
    if ((sizes > limits.LARGEST_VALUE) | (sizes < 1 / limits.LARGEST_VALUE)).any():
        raise FitlineError(f"A number in {quote(text)} is too large or too small to test.")
    return row


def _linear(node: Node, size: int) -> Floats:
    """Weights on the coefficients, then a constant. NaN if the expression is not linear."""
    parts = [_linear(child, size) for child in node.children]
    match node.kind:
        case "name" if node.text.isdecimal():
            return _unit(int(node.text), size)
        case "number":
            return _unit(size, size) * node.value
        case "group" | "sign":
            return -parts[0] if node.text == "-" else parts[0]
        case "chain":
            row = parts[0]
            for symbol, part in zip(node.text, parts[1:], strict=True):
                row = _combine(row, symbol, part)
            return row
    return np.full(size + 1, np.nan)


def _unit(place: int, size: int) -> Floats:
    return np.eye(1, size + 1, place).ravel()


def _combine(left: Floats, symbol: str, right: Floats) -> Floats:
    if symbol in "+-":
        return left + right if symbol == "+" else left - right
    if symbol == "*" and not left[:-1].any():
        return np.asarray(left[-1] * right)
    if symbol in "*/" and not right[:-1].any():
        return np.asarray(left * right[-1] if symbol == "*" else left / right[-1])
    return np.full(len(left), np.nan)
