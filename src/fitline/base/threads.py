"""Work on a pool of threads, each of which gets one thread of BLAS."""

import contextlib
import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from threadpoolctl import ThreadpoolController

from fitline.base.limits import cores

MOST_THREADS = 16


def in_order[T, R](work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Each item's result, computed a few ahead. The work must not wait for the pool itself.

    BLAS is limited only while work is under way, since the caller may never ask for the rest.
    """
    threads = min(cores(), MOST_THREADS)
    pending: deque[Future[R]] = deque()
    pool, limited_work = _pool(os.getpid(), threads), one_blas_thread()(work)
    try:
        for item in items:
            pending.append(pool.submit(limited_work, item))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        wait([future for future in pending if not future.cancel()])


@functools.cache
def _pool(_process: int, threads: int) -> ThreadPoolExecutor:
    """It is kept, since new threads cost as much as a middling fit. A fork gets its own."""
    return ThreadPoolExecutor(threads, "fitline")


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Some builds of BLAS have a limit for the whole process, and others one for each thread."""
    with _process_limit(os.getpid()), _limit_blas():
        yield


class _ProcessLimit:
    """A limit that the first user sets and the last one lifts, in whatever order they leave.

    Both happen on a thread kept for that, as threadpoolctl lets only the setter lift it.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._keeper = threading.Lock(), 0, ThreadPoolExecutor(1)
        self._limit = contextlib.ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._keeper.submit(lambda: self._limit.enter_context(_limit_blas())).result()
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._keeper.submit(self._limit.close).result()


_LIMITS: dict[int, _ProcessLimit] = {}


def _process_limit(process: int) -> _ProcessLimit:
    return _LIMITS.get(process) or _LIMITS.setdefault(process, _ProcessLimit())


def _limit_blas() -> Any:
    return _blas().limit(limits=1)


@functools.cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
