"""Two-stage least squares, from the products of the terms, the instruments and the response.

Project every column on the instruments, among which the exogenous terms count. Least squares on
the projections gives the coefficients and their bread, and what it leaves is Sargan's statistic.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from fitline.base.arrays import Floats, Integers, Mask
from fitline.base.errors import FitlineError, count, listing
from fitline.design.coding import Design
from fitline.solvers.algebra.least_squares import least_squares
from fitline.solvers.algebra.orthogonal import orthogonalise_precisely
from fitline.solvers.contract import Problem
from fitline.summary.double import inner, power_above
from fitline.summary.gram import Gram
from fitline.summary.moments import Moments


@dataclass(frozen=True)
class Instruments:
    """Places count the columns of the joint design: the terms, and then the instruments."""

    joint: Moments
    names: list[str]
    is_endogenous: Mask  # for each term's column
    projected: Moments  # of the terms and the response
    projection: Floats  # from the joint design's columns to the terms' projections
    n_excluded: int  # instruments that are neither terms nor aliased

    @staticmethod
    def of(joint: Moments, design: Design, names: list[str]) -> Instruments:
        formula, size = design.recipe.formula, len(design.names)
        is_endogenous = np.array(design.term_of) >= len(formula.exogenous)
        first, places = joint.terms.start, _exogenous(is_endogenous, len(names))
        structural = _structural(joint, size)
        moved = np.append(first + np.flatnonzero(is_endogenous), -1)

        lengths = power_above(np.sqrt(joint.gram.products.hi.diagonal()))
        scaled, z = joint.gram.products.scaled(1 / lengths / lengths[:, None]), first + places
        basis = orthogonalise_precisely(scaled[z[:, None], z], (joint.noise / lengths)[z])
        along = scaled[moved[:, None], z].scaled(lengths[moved, None]) @ basis
        products = structural.gram.products.copy()
        products[moved[:, None], moved] = inner(along, along)
        gram = Gram(structural.gram.origin, products)
        projection = np.eye(size, len(names)) * ~is_endogenous[:, None]
        endogenous = np.flatnonzero(is_endogenous)[:, None]
        projection[endogenous, places] = inner(along[:-1], basis).hi / lengths[z]

        n_excluded = np.count_nonzero(basis.hi.diagonal()[places >= size])
        projected = replace(structural, gram=gram, floor=_bits(structural))
        found = Instruments(joint, names, is_endogenous, projected, projection, int(n_excluded))
        found._require_identified()
        return found

    @cached_property
    def structural(self) -> Problem:
        """The terms and the response as they are."""
        return Problem(_structural(self.joint, len(self.is_endogenous)))

    @cached_property
    def exogenous(self) -> Integers:
        return _exogenous(self.is_endogenous, len(self.names))

    @cached_property
    def endogenous(self) -> Integers:
        """Those that have coefficients."""
        return np.flatnonzero(self.is_endogenous & ~self.structural.exact.aliased)

    def first_stage(self, place: int) -> Problem:
        """Of one endogenous column on all the exogenous ones."""
        chosen = self.joint.terms.start + np.append(self.exogenous, place)
        return Problem(self.joint.columns(chosen if self.joint.intercept else np.append(0, chosen)))

    def _require_identified(self) -> None:
        needed = [self.names[k] for k in self.endogenous]
        if self.n_excluded < len(needed):
            given = len(self.names) - len(self.is_endogenous)
            cause = " The others are aliased." if given > self.n_excluded else ""
            raise FitlineError(
                f"Too few instruments: it takes {len(needed)} for {listing(needed)}, and the "
                f"formula has {count(self.n_excluded, 'usable one')}.{cause}"
            )
        lost = least_squares(self.projected).aliased & ~self.structural.exact.aliased
        if lost.any():
            raise FitlineError(
                f"The instruments do not identify {listing(compress(self.names, lost))}: they "
                "predict nothing of it that the other terms do not."
            )


def _exogenous(is_endogenous: Mask, width: int) -> Integers:
    return np.delete(np.arange(width), np.flatnonzero(is_endogenous))


def _structural(joint: Moments, size: int) -> Moments:
    return joint.columns(np.append(np.arange(joint.terms.start + size), -1))


def _bits(moments: Moments) -> Floats:
    """A projection is shorter than its column, but has as much of its rounding."""
    return replace(moments, rounding=np.zeros_like(moments.rounding)).noise
