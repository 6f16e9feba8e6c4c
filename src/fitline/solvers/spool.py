"""Rows kept for many epochs: in memory while they are few, and on disk after that."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator

import numpy as np

from fitline.arrays import Floats, Integers

MEMORY_BYTES = 128 * 2**20
BUFFER_BYTES = 4 * 2**20  # of rows shuffled together, which should stay in the cache
RUNS_PER_BUFFER = 512


class Spool:
    """Float64 rows of one width, to be read back in shuffled order."""

    def __init__(self, width: int) -> None:
        self.width, self.height = width, 0
        self._file = tempfile.SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115 - see __exit__

    def __enter__(self) -> Spool:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def append(self, rows: Floats) -> None:
        self._file.write(np.ascontiguousarray(rows).data)
        self.height += len(rows)

    def shuffled(
        self, random: np.random.Generator, batch: int
    ) -> Iterator[tuple[Floats, Integers]]:
        """Every row once: buffers of short runs from all over the data, and an order for each.

        So a sorted file is as good as a shuffled one. Every buffer but the last holds a
        whole number of batches.
        """
        row_bytes = 8 * self.width
        run = max(1, BUFFER_BYTES // (RUNS_PER_BUFFER * row_bytes))
        runs = random.permutation(-(-self.height // run))
        per_buffer = max(RUNS_PER_BUFFER, -(-batch // run))
        buffer, held = np.empty((min(per_buffer * run + batch, self.height), self.width)), 0
        for first in range(0, len(runs), per_buffer):
            for start in np.sort(runs[first : first + per_buffer]).tolist():
                self._file.seek(start * run * row_bytes)
                held += self._file.readinto(buffer[held : held + run].data) // row_bytes
            order = random.permutation(held)
            used = held if first + per_buffer >= len(runs) else held - held % batch
            yield buffer, order[:used]
            buffer[: held - used], held = buffer[order[used:]], held - used
