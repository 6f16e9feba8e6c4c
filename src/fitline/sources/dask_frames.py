"""The partitions of a Dask frame, as tasks that between them compute it once."""

import contextlib
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

lazy from dask import base
lazy from dask.delayed import Delayed, delayed
lazy from dask.optimization import cull

from fitline.base.errors import FitlineError, printable


def is_frame(item: Any) -> bool:
    return hasattr(item, "to_delayed") and hasattr(item, "columns")


def is_partition(item: Any) -> bool:
    return type(item).__module__.startswith("dask.delayed")


def require_client(client: Any) -> None:
    if not hasattr(client, "run_on_scheduler"):
        raise FitlineError(f"client must be a Dask Client, not a {type(client).__name__}.")
    if client.status == "closed":
        raise FitlineError("The Dask client is closed.")


def partitions_of(frame: Any, client: Any, twice: bool, scratch: Callable[[], Path]) -> list[Any]:
    """Partitions that share no work are computed as they are read, unless they are read `twice`.

    Others are computed together and kept: by the cluster, or else in a `scratch` folder.
    """
    with _computing(client):
        partitions = list(frame.to_delayed())
        if not twice and (separate := _separated(partitions)):
            return separate
        # This is the `get` method of a client, if one was given or is Dask's default.
        scheduler = base.get_scheduler(scheduler=client)
        if cluster := getattr(scheduler, "__self__", None):
            return list(cluster.persist(partitions))
        folder = scratch()
        paths = [folder / str(k) for k in range(len(partitions))]
        base.compute(*map(delayed(_save), partitions, paths, strict=True))
    return [delayed(_load)(path) for path in paths]


def compute(partition: Any, client: Any) -> Any:
    with _computing(client):
        return partition.compute(scheduler=client)


def _separated(partitions: list[Any]) -> list[Any] | None:
    """Each partition with its own tasks alone; None if two need the same task, as in a shuffle."""
    graph, separate = dict(partitions[0].dask), []
    taken: set[Any] = set()
    for partition in partitions:
        tasks, _ = cull(graph, [partition.key])
        if not taken.isdisjoint(tasks):
            return None
        taken.update(tasks)
        separate.append(Delayed(partition.key, tasks))
    return separate


@contextlib.contextmanager
def _computing(client: Any) -> Iterator[None]:
    """Dask plans for the current client. With none, it shuffles through one machine's disk."""
    if client is not None:
        require_client(client)
    try:
        with contextlib.nullcontext() if client is None else client.as_current():
            yield
    except MemoryError:
        raise
    except Exception as error:  # the frame's own code may raise anything
        raise FitlineError(f"Dask could not compute the frame: {printable(repr(error))}") from error


def _save(table: Any, path: Path) -> None:
    with path.open("wb") as file:
        pickle.dump(table, file, pickle.HIGHEST_PROTOCOL)


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)
