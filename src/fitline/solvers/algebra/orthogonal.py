"""Orthogonalise columns in order, given only their products.

Both routes return an upper triangular `basis` such that X @ basis has orthonormal columns.
"""

import numpy as np
lazy from scipy.linalg.lapack import dtrtri

from fitline.base.arrays import Floats, Mask
from fitline.summary.double import Double

SCIPY_FROM = 400  # columns from which a triangular inverse repays importing SciPy


def orthogonalise(products: Floats, noise: Floats) -> tuple[Floats, Mask]:
    """By Cholesky's method in float64. Also says which of the stacked matrices that suits.

    A column of zeros is simply left out. `noise` is the length of each column's rounding.
    """
    size = products.shape[-1]
    squares = products.diagonal(0, -2, -1)
    empty = squares == 0
    try:
        lower = _cholesky(products + empty[..., None] * np.eye(size) if empty.any() else products)
        basis = _invert(lower).mT
    except np.linalg.LinAlgError:
        return np.zeros_like(products), np.zeros(products.shape[:-2], bool)
    basis *= ~empty[..., None, :]
    inverse_diagonal = np.einsum("...ij,...ij->...i", basis, basis)
    # Standard errors lose the digits of the variance inflation. A category of L levels
    # inflates by about L even when balanced, so wide problems are allowed more.
    bearable = 300 * max(1.0, size / 20) ** 2
    sound = (inverse_diagonal * squares <= bearable) & (inverse_diagonal * noise**2 <= 1e-2 / size)
    basis[~sound.all(-1)] = 0.0
    return basis, sound.all(-1)


def _cholesky(products: Floats) -> Floats:
    if products.ndim == 2:
        return np.asarray(np.linalg.cholesky(products.T))  # transposed, as LAPACK wants it
    # One singular matrix must not fail the whole stack.
    definite = np.linalg.eigvalsh(products)[..., :1, None] > 1e-10
    return np.linalg.cholesky(np.where(definite, products, 1e-20 * np.eye(products.shape[-1])))


def _invert(lower: Floats) -> Floats:
    if lower.ndim > 2 or len(lower) < SCIPY_FROM:
        return np.asarray(np.linalg.inv(lower.mT).mT)  # nothing pivots, so the zeros stay exact
    return np.asarray(dtrtri(lower.T)[0].T)


def orthogonalise_precisely(products: Double, noise: Floats) -> Double:
    """By recursive Gram–Schmidt in double-double arithmetic.

    A column is aliased, and its column of the basis zero, when what the earlier columns
    leave of it is no longer than the rounding that they and it carry.
    """
    size = products.shape[-1]
    if size <= 1:
        kept = products.hi > noise[..., None] ** 2
        safe = Double(np.where(kept, products.hi, 1.0), products.lo * kept)
        return (Double.of(1.0) / safe.sqrt()).scaled(kept)
    first, second = slice(size // 2), slice(size // 2, None)
    first_basis = orthogonalise_precisely(products[..., first, first], noise[..., first])
    overlap = first_basis.mT @ products[..., first, second]
    slopes = first_basis @ overlap
    inherited = (np.square(slopes.hi * noise[..., first, None])).sum(-2)
    second_basis = orthogonalise_precisely(
        products[..., second, second] - overlap.mT @ overlap,
        np.sqrt(noise[..., second] ** 2 + inherited),
    )
    basis = Double.zeros(*products.shape)
    basis[..., first, first] = first_basis
    basis[..., first, second] = -(slopes @ second_basis)
    basis[..., second, second] = second_basis
    return basis
