"""What sources deliver: batches of numbers and labels that know where their rows came from."""

import functools
import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from fitline.base.arrays import Floats, Integers, Mask
from fitline.base.errors import FitlineError, printable, quote, suggest
from fitline.base.limits import cores
from fitline.summary.index import Index, Keyed, renumber
from fitline.summary.kernels.loops import Loops
lazy from fitline.sources.levels import level_name

IN_PLACE = 2**25  # numbers in a partition that is read where it lies
LARGE = 2**23  # numbers in memory
SHORT = 2**19  # numbers in a short partition: about the least that repays a thread
BOOLEAN_LEVELS = ("FALSE", "TRUE")
GENOTYPE = re.compile(r"(?i)(?:([a-z])\1)+")


@dataclass(frozen=True)
class Meaning:
    """How a column is read. A model keeps these, so that later data is read in the same way."""

    kind: str  # "number", "date" (days since 1970), "category", or "text" (copied, never fitted)
    unit: str = ""  # a currency, a word such as "kg", or one of those in `units`
    decimal: str | None = None  # None while nothing in the data has shown it
    dates: str | None = None  # "dmy" or "mdy"
    levels: tuple[str, ...] = ()  # the declared order of a categorical column
    doubtful: tuple[str, ...] = ()  # missing-value tokens that look like this column's levels
    spellings: tuple[str, ...] = ()  # the usual form of each level, if variants are to be joined
    separator: str | None = None  # of the file that showed the decimal mark
    headless_width: int | None = None  # of a table without a header, where names are positions
    # Of labels that look like numbers. As a rule 1.0 is the level 1, and 3.10 is not 3.1. They
    # may be kept "verbatim", or be "trimmed" of all final zeros, as in models of format 1.
    numerals: str = ""
    # The least and greatest value so far, against which codes for a gap stand out. It is empty
    # before any row is read, and None if such codes are not looked for.
    span: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Labels:
    """A column of levels. A code of -1 is a gap."""

    codes: Integers
    names: list[str] | Index
    respelled: tuple[tuple[str, str], ...] = ()  # cells, and the levels that they were read as

    @property
    def levels(self) -> list[str]:
        return self.names.names if isinstance(self.names, Index) else self.names

    @property
    def keyed(self) -> Keyed:
        """For a column without gaps. It spares millions of levels a string each."""
        return Keyed(Index.of(self.names), self.codes)

    @staticmethod
    def of_numbers(values: Floats) -> Labels:
        if len(values) and values.dtype.kind in "iuf":
            low, high = values.min().item(), values.max().item()
            exact = 2**62 if values.dtype.kind in "iu" else 2 ** np.finfo(values.dtype).nmant
            if -exact < low and high < exact:  # and so there is no NaN
                whole = values.astype(np.int64, copy=False)
                if values.dtype.kind != "f" or (whole == values).all():
                    used, codes = renumber(whole - int(low), int(high) - int(low) + 1)
                    return Labels(codes, Index(used + int(low)))
        distinct, codes = np.unique(values, return_inverse=True)
        codes[values != values] = -1
        return Labels(codes, [level_name(value) for value in distinct[distinct == distinct]])

    def __getitem__(self, rows: Any) -> Labels:
        return Labels(self.codes[rows], self.names)


@dataclass(frozen=True)
class Locator:
    """Where the rows of a batch lie in their source."""

    source: str
    unit: str  # "line" in a text file, "row" in a sheet, "index" elsewhere
    numbers: Sequence[int] | Integers
    letters: Mapping[str, str] = field(default_factory=dict)  # a sheet's name for each column
    # A worker that starts in mid-file cannot know its line, so that is counted on demand.
    uncounted: tuple[str, int] | None = None  # a path, and how many bytes come before line 1

    def only(self, row: int) -> Locator:
        return Locator(self.source, self.unit, [int(self.numbers[row])], {}, self.uncounted)

    def take(self, rows: Integers | None) -> Locator:
        """Of some of the rows, or of them all, with the numbers in an array."""
        numbers = self.numbers
        if isinstance(numbers, range):  # which NumPy would go through one by one
            numbers = np.arange(numbers.start, numbers.stop, numbers.step)
        numbers = np.asarray(numbers, int)
        return replace(self, numbers=numbers if rows is None else numbers[rows])

    def counted(self) -> Locator:
        """The same places, with their true line numbers."""
        if self.uncounted is None:
            return self
        (path, size), lines = self.uncounted, 0
        with Path(path).open("rb") as file:
            for start in range(0, size, 2**22):
                lines += file.read(min(2**22, size - start)).count(b"\n")
        return Locator(self.source, self.unit, np.asarray(self.numbers) + lines)

    def number(self, row: int = 0) -> int:
        return int(self.counted().numbers[row])

    def place(self, row: int = 0, column: str | None = None) -> str:
        parts = [printable(self.source), f"{self.unit} {self.number(row)}"]
        if column and column in self.letters:
            parts[1] = f"cell {self.letters[column]}{self.number(row)}"
        if column is not None:
            parts.append(f"column {quote(column)}")
        return ", ".join(parts)


@dataclass(frozen=True)
class Batch:
    """Some rows of a table. Numbers are float arrays with NaN for a gap."""

    columns: dict[str, Any]
    height: int
    locator: Locator
    blank: Mask | None = None  # rows with nothing in any cell, which are not data
    notes: tuple[str, ...] = ()
    large: bool = False  # part of a big table in memory, which is only sampled for codes
    units: Mapping[str, str] = field(default_factory=dict)  # of the columns that showed one
    unvetted: Sequence[str] = ()  # columns in which a number may be a code for a gap
    halves: frozenset[str] = frozenset()  # columns that came as float16, and are now float32
    loops: Loops = Loops.NONE  # the compiled ones that the job has paid for


def widened(batch: Batch) -> Batch:
    """The same rows without float16, in which nothing is calculated."""
    halves = {
        name: column.astype(np.float32)
        for name, column in batch.columns.items()
        if isinstance(column, np.ndarray) and column.itemsize == 2
    }
    if not halves:
        return batch
    return replace(batch, columns=batch.columns | halves, halves=frozenset(halves))


Partition = Callable[[], Iterator[Batch]]  # a share of the rows that a thread or a worker reads


class Readers(Enum):
    """Who will read the partitions. Those for workers say where to read, not what was read."""

    THREADS = "threads"
    THREADS_IN_PLACE = "threads that copy nothing, and so gain from long partitions"
    WORKERS = "workers"
    WORKERS_WHOLE_FILES = "workers, without cutting a text file into byte ranges"

    @property
    def remote(self) -> bool:
        return self in (Readers.WORKERS, Readers.WORKERS_WHOLE_FILES)


class CutInQuotesError(Exception):
    """A byte range ended inside a quoted cell, so its file must be read from the start."""


class Source(Protocol):
    """Anything that a pass can run over."""

    @property
    def rereadable(self) -> bool: ...

    @property
    def expected_rows(self) -> int | None:
        """A rough count, for showing progress and for judging the work in sight."""

    def partitions(self, meanings: Mapping[str, Meaning], readers: Readers) -> Iterator[Partition]:
        """The named columns of all rows, in order."""


def memory_slices(height: int, width: int, longest: int | None) -> tuple[list[slice], bool]:
    """Cut a table in memory into partitions, and say whether it is large.

    They are short, to keep copies small, unless a `longest` number of cells is allowed.
    """
    numbers = height * (width + 1)
    parts = numbers // SHORT
    large = numbers >= LARGE or (longest is not None and parts > 1)
    if large:  # the same number for each core
        shares = numbers / longest if longest else max(height / 2**18, numbers / 2**24)
        parts = min(cores() * math.ceil(shares / cores()), max(parts, 1))
    parts = max(1, min(parts, height // (6 * width + 1)))  # each needs several rows a column
    step = max(1, -(-height // parts))
    return [slice(start, min(start + step, height)) for start in range(0, height or 1, step)], large


def fold_name(name: str) -> str:
    """A name without what people do not see as a difference: case, spacing, composed accents."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


@functools.lru_cache(maxsize=2**14)
def fold_level(level: str) -> str:
    """A level without the slips of typing: North, NORTH and "north." are one.

    Case still counts in short codes, such as mW and MW, and in genotypes, such as Aa and aa.
    """
    level = " ".join(unicodedata.normalize("NFKC", level).split())
    level = level.removesuffix(".") if level[-2:-1].isalpha() else level
    usual = level in (level.lower(), level.upper(), level.title(), level.capitalize())
    words = usual and re.fullmatch(r"(?:[^\W\d]|[ '-]){3,}|(?i:no)", level)
    if not words and not re.search(r"[^\W\d_]{4}", level):
        return level
    return " ".join(w if GENOTYPE.fullmatch(w) else w.casefold() for w in level.split(" "))


def match_columns(wanted: Sequence[str], names: Sequence[str], source: str) -> dict[str, int]:
    """The position of each wanted column. An exact match wins over a near one."""
    exact: dict[str, list[int]] = {}
    near: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        exact.setdefault(name, []).append(position)
        near.setdefault(fold_name(name), []).append(position)
    positions = {}
    for name in wanted:
        found = exact.get(name) or near.get(fold_name(name))
        if not found:
            raise FitlineError(
                f"There is no column {quote(name)} in {printable(source)}. {suggest(name, names)}"
            )
        if len(found) > 1:
            raise FitlineError(
                f"Columns {found[0] + 1} and {found[1] + 1} of {printable(source)} are both "
                f"named {quote(name)}. Rename one of them."
            )
        positions[name] = found[0]
    return positions
