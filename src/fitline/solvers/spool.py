"""Rows kept for many visits: in memory while they are few, and on disk after that."""

import tempfile
from collections.abc import Iterable, Iterator

import numpy as np

from fitline.base.arrays import Floats, Integers
from fitline.base.errors import FitlineError

MEMORY_BYTES = 128 * 2**20
BUFFER_BYTES = 4 * 2**20  # of rows shuffled together, which should stay in the cache
RUNS_PER_BUFFER = 512


class Spool:
    """So many float64 rows, to be read back in tiles, or shuffled in short runs."""

    def __init__(self, height: int, width: int) -> None:
        self.height, self.width = height, width
        self._run = max(1, BUFFER_BYTES // (RUNS_PER_BUFFER * 8 * width))
        self._runs, self._file = -(-height // self._run), None
        if 8 * height * width > MEMORY_BYTES:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - see __exit__
        self._memory = np.empty((0 if self._file else self._runs, self._run, width))

    def __enter__(self) -> Spool:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def fill(self, blocks: Iterable[Floats]) -> None:
        filled = 0
        for rows in blocks:
            start, filled = filled, filled + len(rows)
            if self._file:
                rows.tofile(self._file)
            elif filled <= self.height:
                self._memory.reshape(-1, self.width)[start:filled] = rows
        if filled != self.height:
            raise FitlineError("The data changed while it was being read.")

    def tile(self, start: int, length: int) -> Floats:
        """So many rows, or as many as are left. Those on disk take up memory only while held."""
        length = min(length, self.height - start)
        if self._file is None:
            return self._memory.reshape(-1, self.width)[start : start + length]
        shape = (length, self.width)
        return np.asarray(np.memmap(self._file, float, "r", 8 * self.width * start, shape))

    def _read(self, runs: Integers, out: Floats) -> int:
        """Copy runs, given in rising order, and count their rows: the very last may be short."""
        into = out[: len(runs) * self._run].reshape(len(runs), self._run, self.width)
        if self._file is None:
            self._memory.take(runs, 0, into, mode="clip")
        else:
            for run, place in zip(runs.tolist(), into, strict=True):
                self._file.seek(run * place.nbytes)
                self._file.readinto(place.data)
        return len(runs) * self._run - max(0, (int(runs[-1]) + 1) * self._run - self.height)

    def shuffled(
        self, random: np.random.Generator, batch: int
    ) -> Iterator[tuple[Floats, Integers]]:
        """Every row once: buffers of runs from all over the data, and an order for each.

        So a sorted file is as good as a shuffled one. Every buffer but the last gives a
        whole number of batches.
        """
        runs = random.permutation(self._runs)
        per_buffer = min(max(RUNS_PER_BUFFER, -(-batch // self._run)), self._runs)
        buffer, held = np.empty((per_buffer * self._run + batch, self.width)), 0
        shuffle = random.permutation(len(buffer))  # the runs differ, so one serves all buffers
        for first in range(0, len(runs), per_buffer):
            held += self._read(np.sort(runs[first : first + per_buffer]), buffer[held:])
            order = shuffle[shuffle < held]
            used = held if first + per_buffer >= len(runs) else held - held % batch
            yield buffer, order[:used]
            buffer[: held - used], held = buffer[order[used:]], held - used
