"""Every kind of standard error, by the options that ask for it."""

from typing import Literal

from fitline.base.errors import FitlineError, require_choice
from fitline.estimate.clustered import Cluster
from fitline.estimate.covariance import Sandwich
from fitline.estimate.robust import HC

StandardErrors = Literal["classical", "hc0", "hc1", "hc2", "hc3"]
KINDS: dict[str, Sandwich | None] = {"classical": None} | {f"hc{k}": HC(k) for k in range(4)}


def sandwich_for(se: str, cluster: str | None) -> Sandwich | None:
    """None for classical errors, which need no second pass."""
    require_choice("--se", se, list(KINDS))
    if cluster is None:
        return KINDS[se]
    if se not in ("classical", "hc1"):
        raise FitlineError("Clustered errors are of type HC1. Give either --se or --cluster.")
    return Cluster(cluster)
