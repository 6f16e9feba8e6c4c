from fractions import Fraction

import numpy as np
import pytest

from fitline.summary.double import Double, inner


def exact(number):
    fractions = np.vectorize(Fraction, otypes=[object])
    return fractions(number.hi) + fractions(number.lo)


def doubles(seed, *shape):
    random = np.random.default_rng(seed)
    return Double.of(random.normal(size=shape) * 10.0 ** random.integers(-1, 2, shape)) / 3.0


def test_arithmetic_has_thirty_digits():
    a, b = doubles(0, 200), doubles(1, 200)
    x, y = exact(a), exact(b)
    assert (abs(exact(a + b) - (x + y)) < 1e-31 * (abs(x) + abs(y))).all()
    assert (abs(exact(a * b) / (x * y) - 1) < 1e-31).all()
    assert (abs(exact(a / b) * y / x - 1) < 1e-31).all()
    assert (abs(exact((a * a).sqrt()) ** 2 / x**2 - 1) < 2e-31).all()


@pytest.mark.parametrize(("slices", "error"), [(2, 1e-20), (3, 1e-26), (4, 1e-30)])
@pytest.mark.parametrize(("rows", "length"), [(30, 5), (3, 700)])
def test_each_slice_adds_digits(slices, error, rows, length):
    a, b = doubles(2, rows, length), doubles(3, rows + 1, length)

    def worst(slices):
        scale = abs(exact(a)) @ abs(exact(b)).T
        return (abs(exact(inner(a, b, slices)) - exact(a) @ exact(b).T) / scale).max()

    assert worst(slices) < error
    assert worst(2) > 100 * worst(3)  # so these sizes do go by slices


def test_small_products_need_no_slices():
    a, b = doubles(2, 3, 5), doubles(3, 4, 5)
    scale = abs(exact(a)) @ abs(exact(b)).T
    assert (abs(exact(inner(a, b, 2)) - exact(a) @ exact(b).T) < 1e-30 * scale).all()


def test_a_small_sum_beside_a_huge_one_keeps_its_digits():
    codes = np.arange(3000) % 3
    values = doubles(4, 3000).scaled(2.0 ** (200 * codes))
    for code, found in enumerate(exact(values.sum_by(codes, 3))):
        own = exact(values)[codes == code]
        assert abs(found - own.sum()) < 1e-30 * abs(own).sum()
