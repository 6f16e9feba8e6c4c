"""Decide when to leave NumPy for compiled loops.

NumPy starts at once, and the compiler takes seconds. So a process keeps an account of its work,
and turns to a family of loops once the work done and in sight reaches its price. That lies between
the cost of loading them, which each process pays, and of compiling them, which is paid once.
Work is counted and not timed, so a script gives the same bits on every run.
"""

import threading
from collections import defaultdict
from enum import Flag, auto


class Loops(Flag):
    NONE = 0
    PRODUCTS = auto()
    BY_LEVEL = auto()
    WINDOWS = auto()
    STEPS = auto()


# Here and in each estimate of work, the seconds are those of two recent cores.
PRICES = {Loops.PRODUCTS: 3.0, Loops.BY_LEVEL: 1.0, Loops.WINDOWS: 3.0, Loops.STEPS: 1.0}
SECONDS_IN_TILES = 1.5e-9  # for each number of a plain, narrow fit
SECONDS_BY_LEVEL = 2e-8  # for each number that is summed precisely by level

_spent: defaultdict[Loops, float] = defaultdict(float)
_lock = threading.Lock()


def charge(loops: Loops, seconds: float) -> Loops:
    """Add work to the account, and give the loops if they are now paid for."""
    with _lock:
        _spent[loops] += seconds
    return paid_for(loops)


def paid_for(loops: Loops, seconds: float = 0.0) -> Loops:
    """The loops, if either the account or one job of so many seconds pays for them."""
    return loops if max(_spent[loops], seconds) >= PRICES[loops] else Loops.NONE
