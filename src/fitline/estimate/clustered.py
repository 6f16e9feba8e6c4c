"""Clustered errors, as R's `vcovCL` of type HC1 gives them, and Stata by default."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.base.arrays import Integers
from fitline.design.rows import Rows
from fitline.estimate.covariance import Covariance, Sandwich
from fitline.estimate.estimate import Estimate
from fitline.estimate.residuals import Residuals
from fitline.summary.block import renumber

CHUNK_NUMBERS = 2**20


@dataclass(frozen=True)
class Scores:
    """Σ w e x, in a row for each cluster. The rows are sparse if the design is."""

    clusters: list[str]
    sums: Any

    def __add__(self, other: Scores) -> Scores:
        names = self.clusters + other.clusters
        index = {name: k for k, name in enumerate(dict.fromkeys(names))}
        codes = np.array([index[name] for name in names])
        return Scores(list(index), _pooled([self.sums, other.sums], codes, len(index)))


@dataclass(frozen=True)
class Cluster(Sandwich):
    column: str

    @property
    def name(self) -> str:
        return "cluster"

    def sums(self, residuals: Iterable[Residuals], rows: Rows) -> Scores:
        labels = rows.labels(self.column)
        used, codes = renumber(labels.codes, len(labels.levels))
        parts, clusters = [], []
        for chunk in residuals:
            present, local = renumber(codes[chunk.rows], len(used))
            parts.append(_adder(local, len(present), chunk.scores) @ chunk.x.T)
            clusters.append(present)
        sums = _pooled(parts, np.concatenate(clusters), len(used))
        return Scores([labels.levels[k] for k in used.tolist()], sums)

    def covariance(self, estimate: Estimate, sums: Scores) -> Covariance:
        (count, size), n = sums.sums.shape, estimate.n
        scores, step = np.zeros((size, size)), max(size, CHUNK_NUMBERS // size)
        for start in range(0, count, step):
            some = sums.sums[start : start + step]
            scores += some.T @ (some @ estimate.basis)
        scores *= count / max(count - 1, 1) * (n - 1) / max(estimate.df_residual, 1)
        df = count - 1 if estimate.df_residual > 0 else 0
        return Covariance.robust(self, estimate, scores, df, np.full(size, count < 2))

    def details(self, covariance: Covariance) -> dict[str, object]:
        return {"cluster": self.column, "n_clusters": covariance.df + 1}


def _adder(codes: Integers, size: int, weights: Any) -> Any:
    """The sparse matrix that adds up weighted rows by their code."""
    from scipy.sparse import csc_array

    return csc_array((weights, codes, np.arange(len(codes) + 1)), shape=(size, len(codes)))


def _pooled(parts: Sequence[Any], codes: Integers, size: int) -> Any:
    """The rows of all the parts, added up by their code."""
    from scipy import sparse

    adder = _adder(codes, size, np.ones(len(codes)))
    if sparse.issparse(parts[0]):
        return adder.tocsr() @ sparse.vstack(parts, format="csr")
    return adder @ np.concatenate(parts)
