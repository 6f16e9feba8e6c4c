"""Names for the kinds of NumPy array that pass between modules, and tables of them."""

import functools
import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]  # a column as it came may be float32
type Integers = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]

CACHE_LINE = 64  # bytes


def add_up[R](items: Iterable[R], add: Callable[[R, R], R] = operator.add) -> R:
    """Add neighbours of equal rank, as a binary counter carries."""
    stack: list[R] = []
    for count, item in enumerate(items, 1):
        stack.append(item)
        for _ in range((count & -count).bit_length() - 1):
            stack[-2:] = [add(*stack[-2:])]
    return functools.reduce(lambda later, earlier: add(earlier, later), reversed(stack))


def join_columns(parts: Sequence[Mapping[str, Floats]]) -> dict[str, Floats]:
    """Tables of the same columns, one below the other."""
    names = parts[0] if parts else ()
    return {name: np.concatenate([part[name] for part in parts]) for name in names}


def plain(value: Any) -> Any:
    """Python's own lists and numbers, with None for what is not finite, as JSON needs them."""
    if isinstance(value, np.ndarray) and value.ndim and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value


def positive(values: Any) -> Floats:
    """NaN in place of what is not above zero, so that what depends on it is undefined."""
    return np.where(np.asarray(values) > 0, values, np.nan)


def aligned_rows(rows: int, length: int) -> Floats:
    """An empty tile whose rows start on cache lines, padded so that they fall in different sets."""
    padded = (length + 15) // 8 * 8
    memory = np.empty(rows * padded + 8)
    start = -memory.__array_interface__["data"][0] % CACHE_LINE // 8
    return memory[start : start + rows * padded].reshape(rows, padded)
