"""Compile a loop with Numba, and cache it on disk where that can be done.

The cache only saves time, so no fault of it is an error. Numba checks it against a loop's own
file alone, although what the loop calls is compiled into it. So a loop is cached under a name
that holds a digest of the packages whose functions and constants it may use.
"""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.errors import NumbaError

SHARED_PACKAGES = ("base", "summary")


def helper(function: Callable[..., Any], reorder: bool = False) -> Any:
    """A function that only compiled loops call. With `reorder`, it may regroup its sums."""
    return numba.njit(no_cpython_wrapper=True, **_options(reorder))(function)


def jit(function: Callable[..., Any], reorder: bool = False, allocates: bool = False) -> Any:
    """A compiled loop that releases the GIL. It makes no arrays unless it `allocates`."""
    options = _options(reorder) | {"nogil": True, "_nrt": allocates}
    uncached = numba.njit(**options)(function)
    if numba.config.DISABLE_JIT:
        return uncached
    stamped = FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    stamped.__qualname__ = f"{function.__name__}.{_digest()}"
    try:
        loop = numba.njit(cache=True, **options)(stamped)
    except RuntimeError, OSError:  # no folder can be written
        return uncached
    loop.compile = functools.partial(_compile, loop, uncached)
    return loop


reordered = functools.partial(helper, reorder=True)


def _options(reorder: bool) -> dict[str, Any]:
    """Without its runtime, Numba counts no references: that is two atomic operations a slice."""
    fastmath = {"reassoc", "contract"} if reorder else False
    return {"error_model": "numpy", "fastmath": fastmath, "no_cfunc_wrapper": True, "_nrt": False}


@functools.cache
def _digest() -> str:
    digest, root = hashlib.sha256(numba.__version__.encode()), Path(__file__).parents[2]
    for package in SHARED_PACKAGES:
        for path in sorted((root / package).rglob("[!.]*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _compile(loop: Any, uncached: Any, signature: Any) -> Any:
    """Stands in for `loop.compile`, which Numba calls for each new set of argument types."""
    for _ in range(2):
        try:
            compiled = type(loop).compile(loop, signature)
        except NumbaError:  # a fault of the loop itself
            raise
        except Exception:  # a full disk, or whatever a damaged file unpickles to
            _remove_files(loop, outdated_only=False)
        else:
            if loop.stats.cache_misses:
                _remove_files(loop, outdated_only=True)
            return compiled
    if signature not in loop.overloads:  # the damaged files could not be removed
        uncached.compile(signature)
        loop.add_overload(uncached.overloads[signature])
    return loop.overloads[signature].entry_point


def _remove_files(loop: Any, outdated_only: bool) -> None:
    with contextlib.suppress(OSError):
        for path in Path(loop.stats.cache_path).glob(f"*.{loop.__name__}.*.nb[ic]"):
            if not (outdated_only and _digest() in path.name):
                path.unlink()
