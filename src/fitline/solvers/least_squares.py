"""The minimum of Σ w (y − Xβ)², with all that inference needs, for one problem or a stack."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Mask
from fitline.solvers.orthogonal import orthogonalise, orthogonalise_precisely
from fitline.summary.double import Double, inner, power_above
from fitline.summary.gram import Gram
from fitline.summary.moments import Moments


@dataclass(frozen=True)
class LeastSquares:
    """The answers of R's `lm`: of collinear columns, the later is aliased and gets zero.

    Fields marked * have one entry for each response, on the axis before the terms.
    """

    coefficients: Floats  # *
    height: Floats  # * the fitted value at the origin
    effects: Floats  # * the response's components along the orthonormal columns
    rss: Floats  # * exactly zero when nothing but rounding is left
    tss: Floats  # * about the mean, or about zero if there is no intercept
    aliased: Mask
    basis: Floats  # √w (X − origin) @ basis is orthonormal
    root: Floats  # root @ root.T is the inverse of XᵀWX

    @property
    def rank(self) -> Floats:
        return np.asarray((~self.aliased).sum(-1))


def least_squares(moments: Moments) -> LeastSquares:
    """Solve in float64 and refine once; where the conditioning forbids that, in double-double."""
    gram, terms = moments.gram, moments.terms
    ys = slice(-moments.responses, None)
    lengths = power_above(np.sqrt(np.abs(gram.products.hi.diagonal(0, -2, -1))))
    products = gram.products.scaled(1 / (lengths[..., :, None] * lengths[..., None, :]))
    noise = moments.rounding * gram.norms / lengths
    xx, yx = products[..., terms, terms], products[..., ys, terms]
    each = np.arange(-moments.responses, 0)
    yy = products[..., each, each]

    plain, sound = orthogonalise(xx.hi, noise[..., terms])
    basis = Double.of(plain)
    if sound.all():
        slopes, rss = _refine(xx, yx, yy, plain)
    else:
        basis[~sound] = orthogonalise_precisely(xx[~sound], noise[..., terms][~sound])
        effects = yx @ basis
        slopes, rss = inner(effects, basis), (yy - (effects * effects).sum()).hi
        if sound.any():
            slopes[sound], rss[sound] = _refine(xx[sound], yx[sound], yy[sound], plain[sound])

    tss = yy.hi
    if moments.intercept:
        tss = (yy - yx[..., 0] * yx[..., 0] / xx[..., :1, 0]).hi
    # A response is judged against its own last bit, lest a small real scatter be called none.
    floor = (noise[..., ys] ** 2 + np.square(slopes.hi * noise[..., None, terms]).sum(-1)) / 16
    rss, tss = np.where(rss > floor, rss, 0.0), np.where(tss > noise[..., ys] ** 2 / 16, tss, 0.0)

    effects_hi = (yx.hi @ plain if sound.all() else effects.hi) * lengths[..., ys, None]
    slopes = slopes.scaled(lengths[..., ys, None] / lengths[..., None, terms])
    basis = basis.scaled(1 / lengths[..., terms, None])
    height, root = np.zeros_like(rss), basis.hi
    if moments.intercept:
        slopes[..., 0] = slopes[..., 0] + gram.origin[..., ys]
        height = slopes.hi[..., 0].copy()
        slopes[..., 0] = slopes[..., 0] - (slopes * moments.origin[..., None, :]).sum()
        root = root.copy()
        root[..., 0, :] = _intercept_root(basis, moments.origin, precisely=not sound.all())
    squares = lengths[..., ys] ** 2
    aliased = basis.hi.diagonal(0, -2, -1) == 0
    return LeastSquares(
        slopes.hi, height, effects_hi, rss * squares, tss * squares, aliased, basis.hi, root
    )


def _refine(xx: Double, yx: Double, yy: Double, basis: Floats) -> tuple[Double, Floats]:
    """One step of iterative refinement, with the gradient in double-double."""
    first = yx.hi @ basis @ basis.mT
    gradient = yx - inner(Double.of(first), xx)
    step = gradient.hi @ basis
    rss = (yy - ((yx + gradient) * first).sum()).hi - np.square(step).sum(-1)
    return Double.difference(first, -step @ basis.mT), rss


def _intercept_root(basis: Double, origin: Floats, precisely: bool) -> Floats:
    """The basis's first row, for an intercept at zero in place of the origin."""
    if precisely:
        return (basis[..., 0, :] - (basis.mT * origin[..., None, :]).sum()).hi
    return np.asarray(basis.hi[..., 0, :] - (origin[..., None, :] @ basis.hi)[..., 0, :])


def shortest(moments: Moments, fit: LeastSquares, *, free_intercept: bool) -> Floats:
    """Of all the coefficients that fit equally well, those of least length.

    With `free_intercept` the intercept does not count towards the length.
    """
    if not fit.aliased.any():
        return fit.coefficients
    columns = np.arange(len(moments.gram.origin))[moments.terms]
    kept, aliased = columns[~fit.aliased], columns[fit.aliased]
    order = np.concatenate([[] if moments.intercept else [0], kept, aliased]).astype(int)
    gram: Gram = moments.gram.columns(order)
    relations = Moments(gram, moments.rounding[order], moments.intercept, len(aliased))
    null = np.zeros((len(aliased), len(columns)))
    null[:, ~fit.aliased] = -least_squares(relations).coefficients
    null[:, fit.aliased] = np.eye(len(aliased))
    counted = slice(int(free_intercept and moments.intercept), None)
    along = np.linalg.lstsq(null[:, counted].T, fit.coefficients[:, counted].T, rcond=0)[0]
    return np.asarray(fit.coefficients - along.T @ null)
