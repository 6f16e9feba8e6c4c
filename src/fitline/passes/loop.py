"""The one loop over the rows: on this thread, on a pool of threads, or on a Dask cluster.

A task turns a batch into a result, and results add. They are added as a tree in the order of
the rows, so the same input gives the same bits, and a result that grows is not copied often.
"""

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from fitline.base import progress
from fitline.base.arrays import add_up
from fitline.base.errors import FitlineError
from fitline.sources.batch import Batch, CutInQuotesError, Meaning, Partition, Readers, Source
from fitline.sources.remarks import Remarks
lazy from fitline.base import threads
lazy from fitline.passes import dask


@dataclass(frozen=True)
class Outcome[R]:
    """A task's result on some rows, and what the reader had to say of them."""

    result: R
    rows: int
    remarks: Remarks

    def __add__(self, other: Outcome[R]) -> Outcome[R]:
        result = operator.add(self.result, other.result)
        return Outcome(result, self.rows + other.rows, self.remarks + other.remarks)


def run[R](
    task: Callable[[Batch], R],
    source: Source,
    meanings: Mapping[str, Meaning],
    client: Any = None,
    readers: Readers = Readers.THREADS,
) -> Outcome[R]:
    """The sum of a task's results over all rows."""
    if client is None:
        with contextlib.ExitStack() as whole_pass:
            return add_up(each(task, source, meanings, readers, whole_pass))
    work = functools.partial(_work, task, source.rereadable)
    try:
        outcome = _on_cluster(work, source.partitions(meanings, Readers.WORKERS), client)
    except CutInQuotesError:
        outcome = _on_cluster(
            work, source.partitions(meanings, Readers.WORKERS_WHOLE_FILES), client
        )
    outcome.remarks.settled(meanings)
    return outcome


def each[R](
    task: Callable[[Batch], R],
    source: Source,
    meanings: Mapping[str, Meaning],
    readers: Readers = Readers.THREADS,
    whole_pass: contextlib.ExitStack | None = None,
) -> Iterator[Outcome[R]]:
    """A task's result on each partition, in order, computed a few ahead on threads.

    BLAS is limited during each task, or until `whole_pass` closes, which saves the switching.
    """
    rows, remarks = 0, Remarks()
    work = functools.partial(_work, task, source.rereadable)
    for outcome in _map(work, source.partitions(meanings, readers), whole_pass):
        rows, remarks = rows + outcome.rows, remarks + outcome.remarks
        progress.report("rows", rows, source.expected_rows)
        yield outcome
    remarks.settled(meanings)


def _work[R](task: Callable[[Batch], R], rereadable: bool, partition: Partition) -> Outcome[R]:
    """Rows that cannot be read again must be searched for codes now, however many they are."""
    return add_up(
        Outcome(task(batch), batch.height, Remarks.of(batch, in_full=not rereadable))
        for batch in partition()
    )


def _map[R](
    work: Callable[[Partition], R],
    partitions: Iterator[Partition],
    whole_pass: contextlib.ExitStack | None,
) -> Iterator[R]:
    first = list(islice(partitions, 2))
    if len(first) < 2:
        return map(work, first)
    if whole_pass is not None:
        whole_pass.enter_context(threads.one_blas_thread())
    return threads.in_order(work, _faults_last(chain(iter(first), partitions)))


def _faults_last(partitions: Iterator[Partition]) -> Iterator[Partition]:
    """Make a fault in reading ahead wait its turn, so that the file's first fault is reported."""
    try:
        yield from partitions
    except FitlineError as error:
        yield functools.partial(_raise, error)


def _raise(error: Exception) -> Any:
    raise error


def _on_cluster[R](
    work: Callable[[Partition], Outcome[R]], partitions: Iterator[Partition], client: Any
) -> Outcome[R]:
    dask.require_fitline(client)
    graph = dask.Graph(work)
    root = add_up(map(graph.leaf, _faults_last(partitions)), graph.sum)
    outcome: Outcome[R] = graph.compute(root, client)
    return outcome
