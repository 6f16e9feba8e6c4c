"""Refuse, rather than hang, in a forked process that has inherited Polars without its threads."""

import functools
import os
import threading
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fitline.base.errors import FitlineError

FORKED_WITHOUT_EXEC = 0x40  # among Linux's flags of a process
PATIENCE = 150  # waits of 10 ms: on a busy machine they stretch, as a deadline would not

_IMPORTED_BY = os.getpid()


def require_polars() -> None:
    """Polars cannot be asked whether it is stuck, so a forked process gives it a small trial."""
    if _is_forked(os.getpid()) and _trial(os.getpid()).is_alive():
        raise FitlineError(
            "Polars, which reads the data, cannot run in a process that was forked after its "
            "parent had used Polars. Start processes with the spawn method, as in "
            "multiprocessing.get_context('spawn'), or use fit_arrays."
        )


def readable(column: Any) -> Any:
    """A column in memory, if this process can read it. Bare numbers need no threads of Polars."""
    if _is_forked(os.getpid()) and not _is_bare(column):
        require_polars()
    return column


def _is_bare(column: Any) -> bool:
    if isinstance(column, pl.Series):
        return column.dtype.is_numeric() and not column.null_count()
    dtype = column.dtype if hasattr(column, "dtype") else np.asarray(column).dtype
    arrow_nulls = getattr(column, "null_count", 0)
    return isinstance(dtype, np.dtype) and dtype.kind in "iufM" and not arrow_nulls


@functools.cache
def _is_forked(process: int) -> bool:
    if process != _IMPORTED_BY:
        return True
    try:
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return False
    return bool(int(fields[6]) & FORKED_WITHOUT_EXEC)


@functools.cache
def _trial(_process: int) -> threading.Thread:
    thread = threading.Thread(target=_use_every_pool, daemon=True)
    thread.start()
    for _ in range(PATIENCE):
        thread.join(0.01)
    return thread


def _use_every_pool() -> None:
    pl.scan_csv(b"a\n1\n").collect(engine="streaming").select(pl.all() + 1, b=pl.first() + 2)
