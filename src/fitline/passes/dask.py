"""Hand a pass to Dask, which does the scheduling and the retries."""

import contextlib
import functools
import logging
import uuid
from collections.abc import Callable, Iterator
from typing import Any

from fitline.base import progress
from fitline.base.errors import FitlineError, printable, quote
from fitline.sources.batch import CutInQuotesError, Partition

try:
    import distributed
    from dask.delayed import Delayed, delayed
except ImportError:
    raise FitlineError("A cluster needs Dask. Install fitline with its extra 'cluster'.") from None

CONNECT_SECONDS = 5
WORKER_SECONDS = 30


@contextlib.contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of the scheduler at `address`."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise FitlineError(
            f"No Dask scheduler answers at {quote(address)} ({printable(str(error))}). "
            "Start one with `dask scheduler`."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise FitlineError(
                f"The scheduler at {quote(address)} has no workers. Start some with `dask worker`."
            ) from None
        yield client


class Graph:
    """Partitions as leaves, and sums above them, all computed on the workers.

    Faults travel as values, so that the first in the file is reported, not the first in time.
    """

    def __init__(self, work: Callable[[Partition], Any]) -> None:
        self._work, self._leaves = _opaque(work), 0

    def leaf(self, partition: Partition) -> Any:
        self._leaves += 1
        inputs = []
        # A partition of a Dask frame comes from a task of its own, which Dask must see.
        if isinstance(partition, functools.partial) and isinstance(partition.args[-1], Delayed):
            inputs = [partition.args[-1]]
            partition = functools.partial(partition.func, *partition.args[:-1])
        return delayed(_read, pure=False)(self._work, _Sealed(partition), *inputs)

    def sum(self, first: Any, second: Any) -> Any:
        return delayed(_add, pure=False)(first, second)

    def compute(self, root: Any, client: Any) -> Any:
        if not isinstance(client, distributed.Client):
            raise FitlineError(f"client must be a Dask Client, not a {type(client).__name__}.")
        future = client.compute(root)
        try:
            while not future.done():
                progress.report("partitions on the cluster", self._leaves, None)
                with contextlib.suppress(TimeoutError):
                    future.exception(timeout=0.5)
            result = future.result()
        except (
            distributed.KilledWorker,
            distributed.client.FutureCancelledError,
            OSError,
        ) as error:
            raise FitlineError(f"The cluster could not finish: {printable(str(error))}") from None
        if isinstance(result, Exception):
            raise result
        return result


class _Sealed:
    """A callable that Dask passes on whole, without searching it for tasks."""

    def __init__(self, call: Callable[..., Any]) -> None:
        self.call = call


def _opaque(call: Callable[..., Any]) -> Any:
    return delayed(_Sealed(call), name=f"task-{uuid.uuid4().hex}", traverse=False)


def _read(work: _Sealed, partition: _Sealed, *inputs: Any) -> Any:
    try:
        return work.call(functools.partial(partition.call, *inputs))
    except (FitlineError, CutInQuotesError) as error:
        return error.with_traceback(None)


def _add(first: Any, second: Any) -> Any:
    for each in (first, second):
        if isinstance(each, Exception):
            return each
    try:
        return first + second
    except FitlineError as error:
        return error.with_traceback(None)
