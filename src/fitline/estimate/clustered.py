"""Clustered errors, as R's `vcovCL` of type HC1 gives them, and Stata by default.

Two ways of clustering add their meats, less that of their intersection (Cameron, Gelbach and
Miller). Absorbed effects that are nested in a cluster cost no degrees of freedom.
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import sparse

from fitline.base.arrays import Floats, Integers
from fitline.design.rows import Rows
from fitline.estimate.covariance import Covariance, Sandwich
from fitline.estimate.estimate import Estimate
from fitline.estimate.residuals import Residuals
from fitline.summary.index import Index, renumber
from fitline.summary.kernels.loops import Loops
lazy from fitline.summary.kernels.by_code_compiled import add_by

CHUNK_NUMBERS = 2**20
REPAIRED = "The two-way clustered covariance had negative eigenvalues, which were set to zero."


class Nesting(NamedTuple):
    """Some levels of an absorbed effect, and the one cluster that each lies in."""

    levels: Integers
    clusters: Integers

    @staticmethod
    def of(levels: Integers, clusters: Integers) -> Nesting | None:
        """None if a level lies in two."""
        for part in (slice(1000), slice(None)):  # the first rows mostly tell
            used, codes = renumber(levels[part], int(levels.max()) + 1)
            homes = np.empty(len(used), np.intp)
            homes[codes] = clusters[part]
            if (homes[codes] != clusters[part]).any():
                return None
        return Nesting(used, homes)


@dataclass(frozen=True)
class Scores:
    """Σ w e x, in a row for each cluster or pair of clusters. It is sparse if the design is."""

    clusters: list[Index]  # of each way
    codes: list[Integers]  # for each way, the cluster of each row of the sums
    sums: Any
    nested: dict[tuple[int, int], Nesting]  # by effect and way, unless they are the same column

    def __add__(self, other: Scores) -> Scores:
        clusters, places = zip(
            *map(Index.union, self.clusters, other.clusters, strict=True), strict=True
        )
        both = [np.append(self.codes[k], places[k][theirs]) for k, theirs in enumerate(other.codes)]
        codes, cells = _cells(both, clusters)
        if isinstance(self.sums, np.ndarray):  # neither side has a cell twice
            earlier, later = np.split(cells, [len(self.sums)])
            sums = np.zeros((len(codes[0]), self.sums.shape[1]))
            sums[earlier] = self.sums
            sums[later] = sums.take(later, 0) + other.sums
        else:
            sums = _pooled([self.sums, other.sums], cells, len(codes[0]))
        nested = {}
        for effect, way in self.nested.keys() & other.nested:
            ours, theirs = self.nested[effect, way], other.nested[effect, way]
            homes = np.append(ours.clusters, places[way][theirs.clusters])
            if nesting := Nesting.of(np.append(ours.levels, theirs.levels), homes):
                nested[effect, way] = nesting
        return Scores(list(clusters), codes, sums, nested)


@dataclass(frozen=True)
class Cluster(Sandwich):
    columns: tuple[str, ...]

    @property
    def name(self) -> str:
        return "cluster"

    def sums(self, residuals: Iterable[Residuals], rows: Rows) -> Scores:
        ways = [rows.labels(column).keyed.compact() for column in self.columns]
        clusters = [way.labels for way in ways]
        codes, cells = _cells([way.codes for way in ways], clusters)
        chunks = iter(residuals)
        first = next(chunks)
        sums = _sums_by(first, itertools.chain([first], chunks), cells, len(codes[0]))
        nested = {}
        for effect in self._others(first.estimate):
            for k, way in enumerate(ways):
                if nesting := Nesting.of(first.block.effects[effect].codes, way.codes):
                    nested[effect, k] = nesting
        return Scores(clusters, codes, sums, nested)

    def _others(self, estimate: Estimate) -> list[int]:
        """The absorbed effects that are not themselves clusters."""
        names = [] if estimate.absorption is None else estimate.absorption.names
        return [k for k, name in enumerate(names) if name not in self.columns]

    def covariance(self, estimate: Estimate, sums: Scores) -> Covariance:
        count, n, rank = min(map(len, sums.clusters)), estimate.n, estimate.rank
        if estimate.absorption is not None:
            nested = {effect for effect, _ in sums.nested}
            crossed = [effect for effect in self._others(estimate) if effect not in nested]
            rank = rank + estimate.absorption.rank_of(crossed)
        meat, notes = _meat(sums.sums, estimate), tuple[str, ...]()
        if len(self.columns) == 2:
            ways = zip(sums.codes, map(len, sums.clusters), strict=True)
            meat = sum(_meat(_pooled([sums.sums], *way), estimate) for way in ways) - meat
            if np.linalg.eigvalsh(meat)[0] < -1e-10 * np.abs(meat).max():
                meat, notes = _repaired(meat, estimate), (REPAIRED,)
        meat *= count / max(count - 1, 1) * (n - 1) / max(n - rank, 1)
        df = count - 1 if estimate.df_residual > 0 else 0
        found = Covariance.robust(self, estimate, meat, df, np.full(len(meat), count < 2))
        return replace(found, notes=notes)

    def details(self, covariance: Covariance) -> dict[str, object]:
        named = self.columns[0] if len(self.columns) == 1 else list(self.columns)
        return {"cluster": named, "n_clusters": covariance.df + 1}


def _cells(codes: Sequence[Integers], clusters: Sequence[Index]) -> tuple[list[Integers], Integers]:
    """The combinations of clusters that occur, and the place of each row among them."""
    if len(codes) == 1:
        return [np.arange(len(clusters[0]))], codes[0]
    down, across = map(len, clusters)
    used, cells = renumber(codes[0] * across + codes[1], down * across)
    return list(np.divmod(used, across)), cells


def _sums_by(first: Residuals, chunks: Iterable[Residuals], codes: Integers, size: int) -> Any:
    if Loops.BY_LEVEL in first.block.loops and isinstance(first.x, np.ndarray):
        sums = np.zeros((size, len(first.x)))
        for chunk in chunks:
            add_by(sums, codes[chunk.rows], np.ascontiguousarray(chunk.x), chunk.scores)
        return sums
    parts, places = [], []
    for chunk in chunks:
        present, local = renumber(codes[chunk.rows], size)
        parts.append(_adder(local, len(present), chunk.scores) @ chunk.x.T)
        places.append(present)
    return _pooled(parts, np.concatenate(places), size)


def _meat(sums: Any, estimate: Estimate) -> Floats:
    """Σ s sᵀ in the orthonormal basis. One side is turned last, since s may be sparse."""
    count, size = sums.shape
    scores, step = np.zeros((size, size)), max(size, CHUNK_NUMBERS // size)
    for start in range(0, count, step):
        some = sums[start : start + step]
        scores += some.T @ (some @ estimate.basis)
    return np.asarray(estimate.basis.T @ scores)


def _repaired(meat: Floats, estimate: Estimate) -> Floats:
    """Without the negative eigenvalues of the coefficients' covariance, as fixest has it.

    If their scales differ too much for those to be found, the meat's own are removed.
    """
    kept = np.ix_(~estimate.aliased, ~estimate.aliased)
    root = estimate.root[kept]
    if np.linalg.cond(root) > 1e6:
        root = np.eye(len(root))
    values, vectors = np.linalg.eigh(root @ meat[kept] @ root.T)
    half = np.linalg.solve(root, vectors * np.sqrt(values.clip(0.0)))
    repaired = np.zeros_like(meat)
    repaired[kept] = half @ half.T
    return repaired


def _adder(codes: Integers, size: int, weights: Any) -> Any:
    """The sparse matrix that adds up weighted rows by their code."""
    return sparse.csc_array((weights, codes, np.arange(len(codes) + 1)), shape=(size, len(codes)))


def _pooled(parts: Sequence[Any], codes: Integers, size: int) -> Any:
    """The rows of all the parts, added up by their code."""
    adder = _adder(codes, size, np.ones(len(codes)))
    if sparse.issparse(parts[0]):
        return adder.tocsr() @ sparse.vstack(parts, format="csr")
    return adder @ np.concatenate(parts)
