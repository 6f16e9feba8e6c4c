"""Least squares on nothing but dummies, one for each level of several effects.

The normal equations are  [D B; Bᵀ C] [a; b] = [s; t],  where D, of the largest effect, is
diagonal. So a is eliminated exactly, which leaves the Schur complement S = C − Bᵀ D⁻¹ B. That is
solved densely if it is small, and else by conjugate gradients. S is singular, since a constant
can move from one effect to another, but every solution gives the same fitted values.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from fitline.base import limits
from fitline.base.arrays import Floats, Integers
from fitline.solvers.algebra.conjugate_gradients import RIDGE, conjugate_gradients, jacobi, preconditioner
from fitline.summary.pairs import as_sparse

PANEL_ROWS = 4096  # sums over levels go by panels, lest rounding errors pile up in a long one
NULL = 1e-12  # an eigenvalue of S below this, on the scale of C's diagonal, is rounding
BLAS_ADVANTAGE = 50  # a sparse multiplication takes the time of so many dense ones
MOST_FORMED = 100  # multiplications for each pair of levels, that it is worth to form a sparse S


class Dummies:
    """`totals` has each level's weight, and `pair(i, j)` the table of weights of two effects."""

    def __init__(self, totals: Sequence[Floats], pair: Callable[[int, int], Any]) -> None:
        self.largest = int(np.argmax([len(each) for each in totals]))
        self.others = [k for k in range(len(totals)) if k != self.largest]
        self.starts = np.cumsum([0, *(len(totals[k]) for k in self.others)])
        self.d = np.ascontiguousarray(totals[self.largest])
        if not self.others:
            return
        tables = [pair(self.largest, k) for k in self.others]
        self.b = tables[0]  # which stays dense if it is that already, and S is small
        if not (len(tables) == 1 and isinstance(self.b, np.ndarray) and self.is_small):
            self.b = sparse.hstack([as_sparse(each).tocsr() for each in tables], format="csr")
        blocks = [
            [
                sparse.diags_array(totals[i]) if i == j else as_sparse(pair(i, j))
                for j in self.others
            ]
            for i in self.others
        ]
        self.c = sparse.block_array(blocks, format="csr")

    @property
    def is_small(self) -> bool:
        return bool(self.starts[-1] <= limits.LEVERAGE_LEVELS)

    def solve(self, sums: Sequence[Floats], least: Floats) -> list[Floats]:
        """Each level's coefficients, given its sums: both have a column for each response.

        An iteration is judged against the squares that the effects explain, or at `least` these.
        """
        means = sums[self.largest] / self.d[:, None]
        if not self.others:
            return [means]
        t = np.vstack([sums[k] for k in self.others])
        right = t - sum(panel.T @ means[rows] for rows, panel in self._panels())
        if self.is_small:
            rest = self._root @ (self._root.T @ right)
        else:
            squares = self.d @ means**2 + (1 / self.c.diagonal()) @ t**2
            scale = np.maximum(squares, least)
            rest = conjugate_gradients(*self._iteration, self.c.diagonal(), right, scale)
        for rows, panel in self._panels():
            means[rows] -= panel @ rest / self.d[rows, None]
        solved = np.split(rest, self.starts[1:-1])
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
        along = -(self.b[own] @ self._root) / self.d[own, None]
        for start, k in zip(self.starts, self.others, strict=False):
            along += self._root[start + codes[k]]
        return np.asarray(along)

    def _panels(self) -> Iterator[tuple[slice, Any]]:
        b, step = self.b, max(PANEL_ROWS, self.starts[-1])
        for start in range(0, len(self.d), step):
            rows = slice(start, start + step)
            yield rows, b[rows].astype(float, copy=False)

    @cached_property
    def _work(self) -> float:
        """The multiplications in forming S sparsely."""
        return float(np.square(np.diff(self.b.indptr), dtype=float).sum())

    def _complement(self, dense: bool) -> Any:
        complement = self.c.toarray() if dense else self.c
        for rows, panel in self._panels():
            if dense:
                table = panel if isinstance(panel, np.ndarray) else panel.toarray()
                complement -= table.T @ (table / self.d[rows, None])
            else:
                shares = panel.copy()
                shares.data /= np.repeat(self.d[rows], np.diff(panel.indptr))
                complement = complement - panel.T.tocsr() @ shares
        return complement

    @cached_property
    def _root(self) -> Floats:
        """`root @ root.T` is an inverse of S, within its range."""
        dense = isinstance(self.b, np.ndarray) or (
            BLAS_ADVANTAGE * self._work > len(self.d) * self.starts[-1] ** 2
        )
        complement, scale = self._complement(dense), self.c.diagonal() ** -0.5
        complement = complement if dense else complement.toarray()
        values, vectors = np.linalg.eigh(complement * scale * scale[:, None])
        kept = values > NULL
        return np.asarray(scale[:, None] * vectors[:, kept] / np.sqrt(values[kept]))

    @cached_property
    def _iteration(self) -> tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]:
        """How to multiply by S, and by something near its inverse."""
        diagonal = self.c.diagonal()
        if self._work <= MOST_FORMED * self.b.nnz:
            complement = self._complement(dense=False)
            return complement.dot, preconditioner(complement, diagonal)

        def multiply(x: Floats) -> Floats:
            return np.asarray(self.c @ x - self.b.T @ (self.b @ x / self.d[:, None]))

        return multiply, jacobi(diagonal - self.b.power(2).T @ (1 / self.d) + RIDGE * diagonal)

    def __getstate__(self) -> dict[str, Any]:
        """Workers only ask for leverage, and a factorisation cannot be sent."""
        return {name: value for name, value in vars(self).items() if name != "_iteration"}
