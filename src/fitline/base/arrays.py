"""Names for the kinds of NumPy array that pass between modules, and tables of them."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
Integers: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[Any]


def join_columns(parts: Sequence[Mapping[str, Floats]]) -> dict[str, Floats]:
    """Tables of the same columns, one below the other."""
    names = parts[0] if parts else ()
    return {name: np.concatenate([part[name] for part in parts]) for name in names}
