"""Least squares on nothing but dummies, one for each level of several effects.

The normal equations are  [D B; Bᵀ C] [a; b] = [s; t],  where D, of the largest effect, is
diagonal. So a is eliminated exactly, which leaves the Schur complement S = C − Bᵀ D⁻¹ B. That is
solved densely if it is small, and else by conjugate gradients. S is singular, since a constant
can move from one effect to another, but every solution gives the same fitted values.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
lazy from scipy import sparse

from fitline.base import limits
from fitline.base.arrays import Floats, Integers
from fitline.summary.pairs import as_sparse
lazy from fitline.solvers.algebra.conjugate_gradients import (
    RIDGE,
    conjugate_gradients,
    jacobi,
    preconditioner,
)

PANEL_ROWS = 4096  # sums over levels go by panels, lest rounding errors pile up in a long one
NULL = 1e-12  # an eigenvalue of S below this, on the scale of C's diagonal, is rounding
FILLED = 1 / 7  # the share of a sparse table from which BLAS multiplies it faster
MOST_FORMED = 100  # multiplications for each pair of levels, that it is worth to form a sparse S


class Dummies:
    """`totals` has each level's weight, and `pair(i, j)` the table of weights of two effects.

    B and C are kept as those tables, each of which may be dense or sparse.
    """

    def __init__(self, totals: Sequence[Floats], pair: Callable[[int, int], Any]) -> None:
        self.largest = int(np.argmax([len(each) for each in totals]))
        self.others = [k for k in range(len(totals)) if k != self.largest]
        self.starts = np.cumsum([0, *(len(totals[k]) for k in self.others)])
        self.d = np.ascontiguousarray(totals[self.largest])
        self.b = [_by_rows(pair(self.largest, k)) for k in self.others]
        self.c_diagonal = np.hstack([[], *(totals[k] for k in self.others)])
        self.c_above = {
            (i, j): pair(self.others[i], self.others[j])
            for j in range(len(self.others))
            for i in range(j)
        }

    @property
    def is_small(self) -> bool:
        return bool(self.starts[-1] <= limits.LEVERAGE_LEVELS)

    @property
    def rank(self) -> int:
        """Of all the dummies. It is known only if S is small."""
        return len(self.d) + (self._root.shape[1] if self.others else 0)

    def solve(self, sums: Sequence[Floats], least: Floats) -> list[Floats]:
        """Each level's coefficients, given its sums: both have a column for each response.

        An iteration is judged against the squares that the effects explain, or at `least` these.
        """
        means = sums[self.largest] / self.d[:, None]
        if not self.others:
            return [means]
        t = np.vstack([sums[k] for k in self.others])
        right = t - np.vstack(
            [sum(panel.T @ means[rows] for rows, panel in _panels(table)) for table in self.b]
        )
        if self.is_small:
            rest = self._root @ (self._root.T @ right)
        else:
            scale = np.maximum(self.d @ means**2 + (1 / self.c_diagonal) @ t**2, least)
            rest = conjugate_gradients(*self._iteration, self.c_diagonal, right, scale)
        solved = np.split(rest, self.starts[1:-1])
        for table, own in zip(self.b, solved, strict=True):
            for rows, panel in _panels(table):
                means[rows] -= panel @ own / self.d[rows, None]
        solved.insert(self.largest, means)
        return solved

    def leverage(self, codes: Sequence[Integers]) -> Floats:
        """Of rows of weight 1 with these levels. Unless S is small, just the largest effect's."""
        along = self._along_others(codes)
        return np.asarray(1 / self.d[codes[self.largest]] + np.einsum("ij,ij->i", along, along))

    def hat(self, codes: Sequence[Integers]) -> Floats:
        """The hat matrix among a few such rows, whose diagonal is their leverage."""
        own, along = codes[self.largest], self._along_others(codes)
        return np.asarray((own == own[:, None]) / self.d[own] + along @ along.T)

    def _along_others(self, codes: Sequence[Integers]) -> Floats:
        """The rows in an orthonormal basis of what the other effects add to the largest."""
        own = codes[self.largest]
        if not (self.others and self.is_small):
            return np.zeros((len(own), 0))
        along = np.zeros((len(own), self._root.shape[1]))
        roots = np.split(self._root, self.starts[1:-1])
        for table, root, k in zip(self.b, roots, self.others, strict=True):
            along += root[codes[k]] - table[own] @ root / self.d[own, None]
        return along

    def _blocks(self) -> list[list[Any]]:
        """Of S, but for the diagonal of C."""
        blocks: list[list[Any]] = [[None] * len(self.b) for _ in self.b]
        for i, j in combinations_with_replacement(range(len(self.b)), 2):
            step = max(self.b[i].shape[1], self.b[j].shape[1])
            panels = zip(_panels(self.b[i], step), _panels(self.b[j], step), strict=True)
            taken = sum(
                left.T @ _divided(right, self.d[rows]) for (rows, left), (_, right) in panels
            )
            blocks[i][j] = self.c_above[i, j] - taken if i < j else -taken
            blocks[j][i] = blocks[i][j].T
        return blocks

    @cached_property
    def _root(self) -> Floats:
        """`root @ root.T` is an inverse of S, within its range."""
        complement = np.block([list(map(_dense, row)) for row in self._blocks()])
        complement += np.diag(self.c_diagonal)
        scale = self.c_diagonal**-0.5
        values, vectors = np.linalg.eigh(complement * scale * scale[:, None])
        kept = values > NULL
        return np.asarray(scale[:, None] * vectors[:, kept] / np.sqrt(values[kept]))

    @cached_property
    def _iteration(self) -> tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]:
        """How to multiply by S, and by something near its inverse."""
        diagonal = sparse.diags_array(self.c_diagonal)
        lengths = np.sum([_row_lengths(table) for table in self.b], axis=0, dtype=float)
        if lengths @ lengths <= MOST_FORMED * lengths.sum():
            blocks = [list(map(as_sparse, row)) for row in self._blocks()]
            complement = (sparse.block_array(blocks) + diagonal).tocsr()
            return complement.dot, preconditioner(complement, self.c_diagonal)

        b = sparse.hstack([as_sparse(table).tocsr() for table in self.b], format="csr")
        blocks = [
            [sparse.csr_array((down.shape[1], across.shape[1])) for across in self.b]
            for down in self.b
        ]
        for (i, j), table in self.c_above.items():
            blocks[i][j], blocks[j][i] = as_sparse(table), as_sparse(table).T
        c = (sparse.block_array(blocks) + diagonal).tocsr()

        def multiply(x: Floats) -> Floats:
            return np.asarray(c @ x - b.T @ (b @ x / self.d[:, None]))

        return multiply, jacobi((1 + RIDGE) * self.c_diagonal - b.power(2).T @ (1 / self.d))

    def __getstate__(self) -> dict[str, Any]:
        """Workers only ask for leverage, and a factorisation cannot be sent."""
        return {name: value for name, value in vars(self).items() if name != "_iteration"}


def _by_rows(table: Any) -> Any:
    return table if isinstance(table, np.ndarray) else table.tocsr()


def _dense(table: Any) -> Any:
    return table if isinstance(table, np.ndarray) else table.toarray()


def _row_lengths(table: Any) -> Any:
    if isinstance(table, np.ndarray):
        return np.full(len(table), table.shape[1])
    return np.diff(table.indptr)


def _panels(table: Any, least: int = 0) -> Iterator[tuple[slice, Any]]:
    """Some rows at a time: enough to outweigh the cost of adding up their products."""
    (height, width), step = table.shape, max(PANEL_ROWS, least or table.shape[1])
    filled = table.size > FILLED * height * width
    for start in range(0, height, step):
        rows = slice(start, start + step)
        yield rows, _dense(table[rows]).astype(float, copy=False) if filled else table[rows]


def _divided(panel: Any, divisors: Floats) -> Any:
    """Each row by its own."""
    if isinstance(panel, np.ndarray):
        return panel / divisors[:, None]
    shares = panel.copy()
    shares.data /= np.repeat(divisors, np.diff(panel.indptr))
    return shares
