"""Sandwich estimators: White's HC0, MacKinnon and White's HC1 to HC3, and clustered errors."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from fitline.base.arrays import Floats
from fitline.fitted import Fitted, Sandwich
from fitline.residuals.rows import Chunk, chunks
from fitline.sources.batch import Labels
from fitline.summary.block import Block, renumber

KINDS = ("classical", "hc0", "hc1", "hc2", "hc3")


def meat_sums(chunk: Chunk, kind: str) -> dict[str, Floats]:
    """Σ ω x uᵀ. One side is left in the data's basis, where it may be sparse."""
    variances, lone = chunk.errors**2, np.zeros(len(chunk.unit))
    if kind in ("hc2", "hc3"):
        variances /= chunk.slack if kind == "hc2" else chunk.slack**2
        if (alone := np.isnan(variances)).any():
            # Such a row says nothing of its own variance. Intervals use the common one, and
            # the coefficients that depend on the row get no standard error.
            variances[alone] = chunk.fitted.variance
            lone = np.square(chunk.fitted.exact.root @ (chunk.unit * chunk.roots)[:, alone]).sum(1)
    return {"meat": chunk.x @ (chunk.unit * (variances * chunk.roots**2)).T, "lone": lone}


def robust_sandwich(fitted: Fitted, kind: str, sums: dict[str, Floats]) -> Sandwich:
    meat = fitted.exact.basis.T @ sums["meat"]
    if kind == "hc1" and fitted.df_residual > 0:
        meat *= fitted.evidence.summary.n / fitted.df_residual
    undefined = sums["lone"] > 1e-12 * np.square(fitted.exact.root).sum(1)
    return _checked(fitted, Sandwich(kind, (meat + meat.T) / 2, fitted.df_residual, undefined))


def _checked(fitted: Fitted, sandwich: Sandwich) -> Sandwich:
    """The residuals of a level that is one cluster or one row sum to zero, and show nothing."""
    root = fitted.exact.root
    empty = replace(fitted, sandwich=sandwich).deviation(root) < 1e-7 * fitted.deviation(root)
    return replace(sandwich, undefined=sandwich.undefined | empty)


@dataclass(frozen=True)
class Scores:
    """Σ w e x for each cluster."""

    clusters: list[str]
    sums: Floats

    @staticmethod
    def of(fitted: Fitted, block: Block, labels: Labels) -> Scores:
        from scipy.sparse import csr_array, issparse

        used, codes = renumber(labels.codes, len(labels.levels))
        sums = np.zeros((len(used), len(fitted.design.names)))
        for chunk in chunks(fitted, block):
            present, local = renumber(codes[chunk.rows], len(used))
            entries = (chunk.errors * chunk.roots, local, np.arange(len(local) + 1))
            part = chunk.x @ csr_array(entries, shape=(len(local), len(present)))
            sums[present] += (part.toarray() if issparse(part) else part).T
        return Scores([labels.levels[k] for k in used], sums)

    def __add__(self, other: Scores) -> Scores:
        index = {name: k for k, name in enumerate(dict.fromkeys(self.clusters + other.clusters))}
        sums = np.zeros((len(index), self.sums.shape[1]))
        sums[: len(self.clusters)] = self.sums
        sums[[index[name] for name in other.clusters]] += other.sums
        return Scores(list(index), sums)

    def sandwich(self, fitted: Fitted, column: str) -> Sandwich:
        """As R's `vcovCL` of type HC1, and Stata's default."""
        count, n = len(self.clusters), fitted.evidence.summary.n
        scores = self.sums @ fitted.exact.basis
        scale = count / max(count - 1, 1) * (n - 1) / max(fitted.df_residual, 1)
        df = count - 1 if fitted.df_residual > 0 else 0
        undefined = np.full(scores.shape[1], count < 2)
        return _checked(
            fitted, Sandwich("cluster", scale * scores.T @ scores, df, undefined, column)
        )
