"""Take absorbed effects out of a summary, by the theorem of Frisch, Waugh and Lovell.

Regress each column on the dummies. If G has the columns' products, S their sums by level and α
the levels' coefficients, then what is left of the columns has the products G − αᵀS. Least squares
on those gives the coefficients of the fit that has every dummy.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import permutations
from typing import Any

import numpy as np

from fitline.base.arrays import Floats, Integers
from fitline.base.errors import FitlineError, listing, quote
from fitline.design.sample import Sample
from fitline.estimate.linkage import Linkage
from fitline.solvers.algebra.dummies import Dummies
from fitline.summary.absorbed import AbsorbedSums
from fitline.summary.block import Block
from fitline.summary.double import Double, inner, power_above
from fitline.summary.gram import Gram
from fitline.summary.index import JOINT, Keyed
from fitline.summary.kernels.loops import SECONDS_BY_LEVEL, Loops, charge
from fitline.summary.moments import FLOAT64_ROUNDING, Moments
from fitline.summary.pairs import as_sparse
from fitline.summary.summary import Summary
lazy from fitline.design.rows import Rows
lazy from fitline.summary.kernels.by_code import subtract_by, sums_by

PLAIN = 1e-3  # the least eigenvalue of what is left, as a share, that float64 can bear
FAR = 100  # standard deviations from zero, beyond which float64 cannot shift a sum
PRECISION = 1e-13  # of what is left of a column, as a share of its length


@dataclass(frozen=True)
class Absorption:
    names: list[str]  # of the effects
    moments: Moments  # of what they leave of the columns
    coefficients: list[Floats]  # α for each effect: a row a level, and a column for all but 1
    corrections: list[Floats]  # their low parts, if float64 would not do
    dummies: Dummies
    linkage: Linkage
    n: int  # this and the next two are without the singletons
    log_weights: float
    tss: float  # about the overall mean
    means: Floats  # of the columns as they were

    @staticmethod
    def of(sample: Sample[Summary]) -> Absorption:
        summary, sums, names = sample.summary, sample.summary.absorbed, sample.recipe.layout.effects
        assert sums is not None, "the formula has absorbed effects"
        places = sums.places(sample.columns)
        linkage = Linkage.of(sums, places[-1])
        if (n := summary.n - linkage.singletons.shape[1]) == 0:
            raise FitlineError(
                f"With {listing(names)} absorbed, every row is a singleton: it is fitted by an "
                "effect of its own, and nothing is left. For instruments, write y ~ x | d ~ z."
            )
        gram, rounding = sample.products(summary)
        dummies = _dummies(sums)
        within, coefficients, corrections = _absorb(gram, sums, places[1:], dummies)
        weight, tss = _without_singletons(gram, linkage.singleton_sums)
        moments = _moments(gram, rounding, within, weight)
        log_weights = summary.log_weights - float(np.log(linkage.singleton_sums.hi[:, 0]).sum())
        return Absorption(
            names,
            moments,
            coefficients,
            corrections,
            dummies,
            linkage,
            n,
            log_weights,
            tss,
            gram.means[1:],
        )

    @cached_property
    def rank(self) -> int:
        """Links between pairs miss some of what three effects repeat. A direct solve finds all."""
        most = self.linkage.rank(range(len(self.names)))
        if len(self.names) > 2 and self.dummies.is_small:
            return min(most, self.dummies.rank - self.linkage.singletons.shape[1])
        return most

    def rank_of(self, effects: Sequence[int]) -> int:
        if len(effects) == len(self.names):
            return self.rank
        return min(self.linkage.rank(effects), self.rank)

    def placed(self, block: Block, rows: Rows, advice: str | None = "") -> Block:
        """With each level coded as in the fit. One that was not fitted is -1, or is refused."""
        effects = []
        for name, own, fitted in zip(
            self.names, block.effects, self.linkage.sums.effects, strict=True
        ):
            places = fitted.labels.find(own.labels)
            codes = own.codes
            if not np.array_equal(places, np.arange(len(places))):
                codes = places.take(codes)
            if advice is not None and (places < 0).any() and (unseen := codes < 0).any():
                (level,) = own.labels[own.codes[[unseen.argmax()]]].names
                problem = f"the model has no level {quote(level.replace(JOINT, ':'))}.{advice}"
                rows.refuse(unseen, name, lambda _: problem)  # noqa: B023
            effects.append(Keyed(fitted.labels, codes))
        return replace(block, effects=effects)

    def without_singletons(self, block: Block, rows: Rows) -> tuple[Block, Rows]:
        """Of a block that has been placed."""
        if not self.linkage.singletons.size:
            return block, rows
        pairs = zip(self.linkage.kept, block.effects, strict=True)
        kept = np.flatnonzero(np.logical_and.reduce([each[own.codes] for each, own in pairs]))
        return block.take(kept), rows.take(kept)

    def within(self, x: Any, y: Floats, block: Block, rows: slice) -> tuple[Floats, Floats]:
        """What the effects leave of the first few columns, given one a row, and of the response."""
        codes, size = block.effect_codes(rows), x.shape[0]
        left = np.empty((self.coefficients[0].shape[1], len(y)))
        left[:size] = x if isinstance(x, np.ndarray) else x.toarray()
        left[size:-1] = 0.0  # the instruments, which a prediction lacks
        left[-1] = y
        if self.corrections:
            precise = Double.of(left)
            for table, own in zip(self.coefficients + self.corrections, codes * 2, strict=True):
                precise = precise - table.take(own, 0).T
            left = precise.hi
        else:
            for table, own in zip(self.coefficients, codes, strict=True):
                subtract_by(left, table, own, Loops.BY_LEVEL in block.loops)
        return left[:size], left[-1]


def _dummies(sums: AbsorbedSums) -> Dummies:
    totals = [effect.sums.hi[:, 0] for effect in sums.effects]
    return Dummies(totals, lambda down, across: sums.pair(down, across).weights[0])


def _absorb(
    gram: Gram, sums: AbsorbedSums, places: Integers, dummies: Dummies
) -> tuple[Double, list[Floats], list[Floats]]:
    """The products of what is left, and the two parts of α. It is solved about the origin."""
    origin, products = gram.origin[1:], gram.products[1:, 1:]
    squares, about_zero = products.hi.diagonal(), gram.norms[1:] ** 2

    @cache
    def shifted_exactly() -> list[Double]:
        return [each.sums.take(places, 1) - each.sums[:, :1] * origin for each in sums.effects]

    if (about_zero > FAR**2 * squares).any():
        shifted = [each.hi for each in shifted_exactly()]
    else:
        shift = np.eye(sums.offset + len(sums.cells))[:, places]
        shift[0] = -origin
        shifted = [each.sums.hi @ shift for each in sums.effects]
    first = dummies.solve(shifted, squares)
    within = products.hi - sum(a.T @ s for a, s in zip(first, shifted, strict=True))
    sizes = np.sqrt(squares + about_zero / 100)  # the shift has cost some digits
    if sizes.all() and np.linalg.eigvalsh(within / sizes / sizes[:, None])[0] > PLAIN:
        first[dummies.largest] += origin
        return Double.of((within + within.T) / 2), first, []

    # Refine α once, by its residual r in double-double. With α₂ as the step, the products are
    # G − αᵀ(S + r) − α₂ᵀr, whose error is only the square of the error in α + α₂.
    exact = shifted_exactly()
    residuals = _residuals(sums, exact, first)
    second = dummies.solve([each.hi for each in residuals], 1e-20 * squares + 1e-36 * about_zero)
    for a, step, s, r, effect in zip(first, second, exact, residuals, sums.effects, strict=True):
        roots = power_above(np.sqrt(effect.sums.hi[:, :1]))  # slicing needs terms of like size
        products = products - inner(Double.of(a * roots).mT, (s + r).scaled(1 / roots).mT)
        products = products - step.T @ r.hi
    largest = Double.of(first[dummies.largest]) + origin
    first[dummies.largest] = largest.hi
    second[dummies.largest] += largest.lo
    return (products + products.mT).scaled(0.5), first, second


def _residuals(
    sums: AbsorbedSums, given: Sequence[Double], alpha: Sequence[Floats]
) -> list[Double]:
    """S − Aα, where A has the products of the dummies."""
    residuals = [s - e.sums[:, :1] * a for s, e, a in zip(given, sums.effects, alpha, strict=True)]
    for i, j in permutations(range(len(alpha)), 2):
        heavy, *light = sums.pair(i, j).weights
        pairs, (size, width) = as_sparse(heavy).tocoo(), alpha[i].shape
        compiled = bool(charge(Loops.BY_LEVEL, SECONDS_BY_LEVEL * pairs.nnz * width))
        for k, column in enumerate(np.ascontiguousarray(alpha[j].T)):
            taken = sums_by([column.take(pairs.col)], pairs.data, pairs.row, size, compiled)
            residuals[i][:, k] = residuals[i][:, k] - taken[:, 0]
        for part in light:
            residuals[i] = residuals[i] - part @ alpha[j]
    return residuals


def _without_singletons(gram: Gram, singletons: Double) -> tuple[float, float]:
    """The total weight, and the response's squares about its mean."""
    weights, products = singletons[:, 0], gram.products
    sums = singletons[:, 1] - weights * gram.origin[-1]
    weight, total = products[0, 0] - weights.sum(), products[0, -1] - sums.sum()
    squares = products[-1, -1] - (sums * sums / weights).sum()
    return float(weight.hi), float((squares - total * total / weight).hi)


def _moments(gram: Gram, rounding: Floats, within: Double, weight: float) -> Moments:
    """What is left of a column still carries the rounding of the whole. If no more, it is zero."""
    lengths = np.sqrt(gram.products.hi.diagonal())
    floor = np.maximum(rounding.clip(0, FLOAT64_ROUNDING) * gram.norms, PRECISION * lengths)
    noise = np.maximum(floor, np.append(rounding[:-1] * gram.norms[:-1], 0.0))
    products = Double.zeros(*gram.products.shape)
    products[1:, 1:] = within
    varies = products.hi.diagonal() > noise**2
    products = products.scaled(varies & varies[:, None])
    products.hi[0, 0] = weight
    relative = np.divide(noise, np.sqrt(products.hi.diagonal()), out=0 * noise, where=varies)
    left = Gram(np.zeros(len(noise)), products)
    return Moments(left, relative, intercept=False, floor=np.where(varies, floor, noise))
