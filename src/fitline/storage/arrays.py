"""Arrays as the file holds them: little-endian bytes, which keep every bit."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fitline.storage import schema
from fitline.summary.double import Double

Kind = Literal["<f8", "<i8", "|b1"]
KINDS: dict[str, Kind] = {"f": "<f8", "i": "<i8", "b": "|b1"}


def require(consistent: object, what: str) -> None:
    if not consistent:
        raise ValueError(f"its {what} do not fit the rest")


def pack(values: Any) -> schema.Array:
    array = np.asarray(values)
    kind = KINDS[array.dtype.kind]
    return schema.Array(kind, list(array.shape), array.astype(kind, copy=False).tobytes())


def pack_precise(values: Double) -> schema.Precise:
    return schema.Precise(pack(values.hi), pack(values.lo))


def unpack(
    array: schema.Array, shape: tuple[int, ...], kind: Kind = "<f8", finite: bool = True
) -> NDArray[Any]:
    """The values, if they are as expected. A length of -1 stands for any but zero."""
    require((array.dtype, len(array.shape)) == (kind, len(shape)), "arrays")
    for found, wanted in zip(array.shape, shape, strict=True):
        require(found > 0 if wanted < 0 else found == wanted, "arrays")
    values = np.frombuffer(array.data, kind).reshape(array.shape).copy()
    require(not finite or np.isfinite(values).all(), "numbers")
    return values


def unpack_precise(values: schema.Precise, shape: tuple[int, ...]) -> Double:
    return Double(unpack(values.hi, shape), unpack(values.lo, shape))
