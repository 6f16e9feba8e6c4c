"""Every kind of standard error, by the options that ask for it."""

from collections.abc import Sequence
from typing import Literal

from fitline.base import limits
from fitline.base.errors import FitlineError, require_choice, require_whole
from fitline.estimate.covariance import Sandwich
from fitline.estimate.newey_west import NeweyWest
from fitline.estimate.robust import HC
lazy from fitline.estimate.clustered import Cluster

StandardErrors = Literal["classical", "hc0", "hc1", "hc2", "hc3", "newey-west"]
KINDS: dict[str, Sandwich | None] = {
    "classical": None,
    **{f"hc{k}": HC(k) for k in range(4)},
    "newey-west": NeweyWest(),
}


def sandwich_for(se: str, clusters: Sequence[str], lags: int | None = None) -> Sandwich | None:
    """None for classical errors, which need no second pass."""
    require_choice("--se", se, list(KINDS))
    require_whole("--lags", lags, 0, limits.LAGS)
    if lags is not None and se != "newey-west":
        raise FitlineError("--lags has no effect without --se newey-west.")
    if not clusters:
        return KINDS[se] if lags is None else NeweyWest(int(lags))
    if se not in ("classical", "hc1"):
        raise FitlineError("Clustered errors are of type HC1. Give either --se or --cluster.")
    if len(clusters) > 2 or len(set(clusters)) < len(clusters):
        raise FitlineError("--cluster takes one column, or two different ones.")
    return Cluster(tuple(clusters))
