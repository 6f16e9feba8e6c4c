"""Hand a pass to Dask, which does the scheduling and the retries."""

import contextlib
import functools
import logging
import pkgutil
import uuid
from collections.abc import Callable, Iterator
from typing import Any

from fitline.base import progress
from fitline.base.errors import FitlineError, printable, quote
from fitline.sources.batch import CutInQuotesError, Partition
from fitline.sources.dask_frames import require_client

try:
    import distributed
    from dask.delayed import Delayed, delayed
except ImportError:
    raise FitlineError("A cluster needs Dask. Install fitline with its extra 'cluster'.") from None

CONNECT_SECONDS = 5
WORKER_SECONDS = 30
VERSION = "fitline:__version__"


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


def require_fitline(client: Any) -> None:
    """Refuse a cluster unless all of it has this version, for the scheduler unpacks tasks too."""
    require_client(client)
    # The question is put with the standard library, which is all that they are sure to have.
    ours = pkgutil.resolve_name(VERSION)
    with _cluster_faults():
        try:
            found = {"The scheduler": client.run_on_scheduler(pkgutil.resolve_name, VERSION)}
        except ImportError as error:
            found = {"The scheduler": error}
        workers = client.run(pkgutil.resolve_name, VERSION, on_error="return")
    found |= {f"The worker at {quote(address)}": answer for address, answer in workers.items()}
    for who, answer in found.items():
        if answer == ours or isinstance(answer, OSError):  # Dask does without a lost worker
            continue
        if isinstance(answer, Exception):
            problem = f"cannot import fitline ({printable(str(answer))})"
        else:
            problem = f"has fitline {printable(str(answer))}"
        raise FitlineError(
            f"{who} {problem}. Install fitline {ours}, as here, for the scheduler and for every "
            "worker, and restart them."
        )


@contextlib.contextmanager
def _cluster_faults() -> Iterator[None]:
    try:
        yield
    except FitlineError, MemoryError:
        raise
    except Exception as error:  # Dask's own, or whatever the code of a Dask frame raises
        reason = printable(str(error) or type(error).__name__)
        raise FitlineError(f"The cluster could not finish: {reason}") from error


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
        with _cluster_faults():
            future = client.compute(root)
            while not future.done():
                progress.report("partitions on the cluster", self._leaves, None)
                with contextlib.suppress(TimeoutError):
                    future.exception(timeout=0.5)
            require_fitline(client)  # workers may have joined meanwhile
            result = future.result()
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
