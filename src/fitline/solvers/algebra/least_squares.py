"""The minimum of Σ w (y − Xβ)², with all that inference needs, for one problem or a stack."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.base.arrays import Floats, Mask
from fitline.solvers.algebra.orthogonal import orthogonalise, orthogonalise_precisely
from fitline.summary.double import Double, inner, power_above
from fitline.summary.moments import FLOAT64_ROUNDING, Moments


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
    gram, terms, ys = moments.gram, moments.terms, slice(-moments.responses, None)
    lengths = power_above(np.sqrt(np.abs(gram.products.hi.diagonal(0, -2, -1))))
    products = gram.products.scaled(1 / (lengths[..., :, None] * lengths[..., None, :]))
    noise, each = moments.noise / lengths, np.arange(-moments.responses, 0)
    xx, yx, yy = products[..., terms, terms], products[..., ys, terms], products[..., each, each]
    origin = moments.origin / lengths[..., terms]
    slopes, rss, effects, basis, at_origin = _solve(xx, yx, yy, noise[..., terms], origin)

    tss = (yy - yx[..., 0] * yx[..., 0] / xx[..., :1, 0]).hi if moments.intercept else yy.hi
    # A response is judged against its last bits, lest a small real scatter be called none.
    bits = replace(moments, rounding=moments.rounding.clip(0, FLOAT64_ROUNDING)).noise / lengths
    own = bits[..., ys] ** 2 / 16
    inherited = np.square(slopes.hi * bits[..., None, terms]).sum(-1) / 16
    rss, tss = np.where(rss > own + inherited, rss, 0.0), np.where(tss > own, tss, 0.0)

    slopes = slopes.scaled(lengths[..., ys, None] / lengths[..., None, terms])
    basis /= lengths[..., terms, None]
    height, root = np.zeros_like(rss), basis
    if moments.intercept:  # move it from the origin to zero
        slopes[..., 0] = slopes[..., 0] + gram.origin[..., ys]
        height = slopes.hi[..., 0].copy()
        slopes[..., 0] = slopes[..., 0] - (slopes * moments.origin[..., None, :]).sum()
        root = basis.copy()
        root[..., 0, :] -= at_origin
    # What lies below the precision of the arithmetic itself is zero.
    shares = np.abs(slopes.hi) * gram.norms[..., None, terms]
    coefficients = np.where(shares > 1e-30 * shares.sum(-1, keepdims=True), slopes.hi, 0.0)
    effects, squares = effects * lengths[..., ys, None], lengths[..., ys] ** 2
    aliased = basis.diagonal(0, -2, -1) == 0
    return LeastSquares(
        coefficients, height, effects, rss * squares, tss * squares, aliased, basis, root
    )


def _solve(
    xx: Double, yx: Double, yy: Double, noise: Floats, origin: Floats
) -> tuple[Double, Floats, Floats, Floats, Floats]:
    """The slopes, the residual squares, the effects, the basis, and `origin @ basis`."""
    basis, sound = orthogonalise(xx.hi, noise)
    slopes, rss = _refine(xx, yx, yy, basis)
    effects, at_origin = yx.hi @ basis, (origin[..., None, :] @ basis)[..., 0, :]
    if not sound.all():
        hard = ~sound
        precise = orthogonalise_precisely(xx[hard], noise[hard])
        along = yx[hard] @ precise
        slopes[hard], rss[hard] = inner(along, precise), (yy[hard] - (along * along).sum()).hi
        effects[hard], basis[hard] = along.hi, precise.hi
        at_origin[hard] = (precise.mT * origin[hard][..., None, :]).sum().hi
    return slopes, rss, effects, basis, at_origin


def _refine(xx: Double, yx: Double, yy: Double, basis: Floats) -> tuple[Double, Floats]:
    """One step of iterative refinement, with the gradient in double-double."""
    first = yx.hi @ basis @ basis.mT
    gradient = yx - inner(Double.of(first), xx)
    step = gradient.hi @ basis
    rss = (yy - ((yx + gradient) * first).sum()).hi - np.square(step).sum(-1)
    return Double.difference(first, -step @ basis.mT), rss


def null_space(moments: Moments, is_aliased: Mask) -> Floats:
    """A row for each aliased column: a change of coefficients that changes no fitted value."""
    columns = np.arange(len(moments.gram.origin))[moments.terms]
    kept, aliased = columns[~is_aliased], columns[is_aliased]
    null = np.zeros((len(aliased), len(columns)))
    null[:, is_aliased] = np.eye(len(aliased))
    if kept.size and aliased.size:
        order = np.concatenate([[] if moments.intercept else [0], kept, aliased]).astype(int)
        relations = moments.columns(order, len(aliased))
        null[:, ~is_aliased] = -least_squares(relations).coefficients
    return null


def shortest(moments: Moments, fit: LeastSquares, *, free_intercept: bool) -> Floats:
    """Of all the coefficients that fit equally well, those of least length.

    With `free_intercept` the intercept does not count towards the length.
    """
    if not fit.aliased.any():
        return fit.coefficients
    null = null_space(moments, fit.aliased)
    counted = slice(1 if free_intercept and moments.intercept else 0, None)
    along = np.linalg.lstsq(null[:, counted].T, fit.coefficients[:, counted].T, rcond=0)[0]
    return np.asarray(fit.coefficients - along.T @ null)
