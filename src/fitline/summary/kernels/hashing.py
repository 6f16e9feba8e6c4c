"""A 64-bit key for each row, from its values alone."""

from typing import Any

import numpy as np

from fitline.base.arrays import Integers
from fitline.summary.block import Block


def mix(keys: Any, bits: Any) -> Any:
    """Stir 64 bits into each key, by the multiply and shift of SplitMix64."""
    keys = (keys ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    return keys ^ (keys >> np.uint64(31))


def row_keys(block: Block, seed: np.uint64) -> Integers:
    """Mix each row's weight and numbers into `seed`."""
    keys = np.full(block.height, seed)
    for column in block.numbers if block.weights is None else [block.weights, *block.numbers]:
        keys = mix(keys, column.astype(np.float64, copy=False).view(np.uint64))
    return keys
