"""The options that other libraries have taught people to give, and how to say each here."""

from collections.abc import Iterable, Sequence

from fitline.base.errors import FitlineError, quote, suggest

OPTIONS = {
    **dict.fromkeys(["subset", "filter", "query"], "Give a condition, as in --where 'age < 50'."),
    **dict.fromkeys(
        ["cov_type", "cov_kwds", "vcov", "robust", "se_type"],
        "For robust errors give --se hc1, or for clustered ones --cluster 'firm'.",
    ),
    **dict.fromkeys(["groups", "clusters"], "Cluster the errors with --cluster 'firm'."),
    **dict.fromkeys(["contrasts", "ref", "reference"], "Choose the baseline with --baseline."),
    **dict.fromkeys(["sample_weight", "freq_weights", "var_weights"], "Give --weights 'column'."),
    **dict.fromkeys(["na_action", "na_rm", "dropna"], "Rows with gaps are always dropped."),
    "offset": "Put it in the formula, as in y ~ x + offset(z).",
    "fit_intercept": "Leave out the intercept with y ~ 0 + x or, for arrays, intercept=False.",
    "family": "Only linear models are fitted.",
}
IN_PYTHON = dict.fromkeys(
    ["method", "penalty", "alpha", "learning_rate", "epochs", "loss", "quantile"],
    "Give a solver, such as solver=fitline.Ridge(0.1), fitline.Huber() or fitline.Quantile(0.5).",
)


def require_options(given: Iterable[str], known: Sequence[str]) -> None:
    if unknown := set(given).difference(known):
        name = min(unknown)
        advice = (OPTIONS | IN_PYTHON).get(name) or suggest(name, known)
        raise FitlineError(f"There is no option {quote(name)}. {advice}")
