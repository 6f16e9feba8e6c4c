"""Cross-products about an origin near the data, where a large offset cannot drown them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.base.arrays import Floats, Integers
from fitline.summary.double import Double, inner, power_above


@dataclass(frozen=True)
class Gram:
    """Σ w (z − origin)(z − origin)ᵀ over rows z that start with the constant 1.

    So row 0 of `products` holds the total weight and the sums. Leading axes, if any, stack
    independent matrices.
    """

    origin: Floats
    products: Double

    @property
    def weight(self) -> Floats:
        return self.products.hi[..., 0, 0]

    @property
    def means(self) -> Floats:
        return np.asarray(self.origin + self.products.hi[..., 0, :] / self.weight[..., None])

    @property
    def totals(self) -> Floats:
        """Each column's weighted sum, about zero."""
        return np.asarray(self.origin * self.weight[..., None] + self.products.hi[..., 0, :])

    @property
    def norms(self) -> Floats:
        """Each column's length about zero, to within a small factor."""
        squares = self.products.hi.diagonal(0, -2, -1)
        return np.asarray(np.sqrt(np.abs(squares) + self.weight[..., None] * self.origin**2))

    def __getitem__(self, index: Any) -> Gram:
        return Gram(self.origin[index], self.products[index])

    def __add__(self, other: Gram) -> Gram:
        # The heavier side keeps its origin, which so stays near the bulk of the data.
        origin = np.where((self.weight >= other.weight)[..., None], self.origin, other.origin)
        return Gram(origin, self.about(origin).products + other.about(origin).products)

    def columns(self, chosen: Integers) -> Gram:
        return Gram(self.origin[..., chosen], self.products[..., chosen[:, None], chosen])

    def about(self, origin: Floats) -> Gram:
        """The same rows about another origin: a multiple of the constant joins each column."""
        moved = np.flatnonzero((origin != self.origin).reshape(-1, origin.shape[-1]).any(0))
        if not moved.size:
            return self
        shift = Double.difference(self.origin[..., moved], origin[..., moved])[..., None]
        products = self.products.copy()
        for side in (products, products.mT):
            side[..., moved, :] = side[..., moved, :] + shift * side[..., :1, :]
        return Gram(origin, products)

    def times(self, vectors: Floats) -> Double:
        """`vectors @ products`."""
        lengths = power_above(np.sqrt(np.abs(self.products.hi.diagonal())))
        # Slicing needs terms of like size.
        return inner(Double.of(vectors * lengths), self.products.scaled(1 / lengths), slices=3)

    def centred(self) -> Floats:
        """Products about the means, without the constant."""
        sums = self.products[..., 1:, :1]
        return (self.products[..., 1:, 1:] - sums * (sums.mT / self.products[..., :1, :1])).hi


def choose_origin(sample: Floats, weights: Floats | None) -> Floats:
    """An origin from a sample of usable rows, given with the constant and one column a row.

    It is the mean, rounded to a grid as coarse as the spread. Whole numbers then shift
    exactly, and most blocks agree on it and so add without being moved.
    """
    shares = np.ones(sample.shape[1]) if weights is None else weights.astype(float)
    shares /= shares.sum()
    anchor = sample[:, shares.argmax()]
    offsets = sample - anchor[:, None]
    mean = offsets @ shares
    spread = np.abs(offsets - mean[:, None]) @ shares
    grid = power_above(spread)
    origin = np.where(spread > 0, np.rint((anchor + mean) / grid) * grid, anchor)
    origin[0] = 0.0
    return np.asarray(origin)
