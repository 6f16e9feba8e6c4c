"""Whether instruments are strong enough, and whether they agree with each other."""

import numpy as np

from fitline.base.errors import listing, quote
from fitline.estimate.anova import leave_out
from fitline.estimate.covariance import Covariance
from fitline.estimate.fit import Fit
from fitline.formula.formula import Formula
from fitline.formula.terms import Term, label
lazy from fitline.estimate.inference import chi_squared_p

WEAK = 10  # Staiger and Stock's rule of thumb, for a first-stage F


def first_stage_f(fit: Fit) -> dict[str, float]:
    """For each endogenous column, the Wald F of its instruments, under the fit's errors."""
    if (instruments := fit.problem.instruments) is None:
        return {}
    excluded, found = instruments.exogenous >= len(fit.design.names), {}
    covariances = fit.stage_covariances or map(Covariance.classical, fit.first_stages)
    stages = zip(instruments.endogenous, fit.first_stages, covariances, strict=True)
    for place, stage, covariance in stages:
        statistic, df = leave_out(stage, covariance, excluded)
        found[instruments.names[place]] = statistic / df
    return found


def weak_instruments(fit: Fit) -> list[str]:
    return [
        f"The instruments for {quote(name)} are weak: its first-stage F is {f:.3g}, below {WEAK}. "
        "The estimate may be badly biased, and its interval too narrow. Find stronger ones."
        for name, f in first_stage_f(fit).items()
        if f < WEAK
    ]


def doubtful_exogeneity(formula: Formula) -> list[str]:
    """A term that is made from an endogenous one can hardly serve as an instrument."""
    said = []
    for term in formula.endogenous:
        others = formula.exogenous + formula.instruments
        if made := [label(other) for other in others if _inputs(term) <= _inputs(other)]:
            said.append(
                f"{quote(label(term))} is endogenous, but is also used by {listing(made)}, which "
                "the fit takes to be exogenous. Put each term that uses it between | and ~."
            )
    return said


def _inputs(term: Term) -> set[str]:
    return {name for variable in term for name in variable.inputs}


def overidentification_p(fit: Fit) -> float:
    """Sargan's test that the residuals are unrelated to the instruments. It needs spare ones."""
    instruments, estimate = fit.problem.instruments, fit.estimate
    if instruments is None or not estimate.rss:
        return np.nan
    spare = instruments.n_excluded - len(instruments.endogenous)
    if not spare:
        return np.nan
    rows = estimate.df_residual + estimate.rank  # less those that absorbed effects use up
    return float(chi_squared_p(rows * fit.problem.exact.rss[0] / estimate.rss, spare))
