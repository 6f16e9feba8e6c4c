"""Labels by the million: kept in an array, and looked up without a Python string for each."""

import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
lazy import polars as pl

from fitline.base.arrays import Integers

JOINT = "\x1f"  # between the parts of a combined label


class Index:
    """Distinct labels: whole numbers in a NumPy array, or text in a Polars series.

    The number 17 and the text "17" are one label.

    >>> both, places = Index(np.array([17, 4])).union(Index.of(["x", "17"]))
    >>> both.names, places.tolist()
    (['17', '4', 'x'], [2, 0])
    """

    def __init__(self, keys: Any) -> None:
        self.keys = keys

    @staticmethod
    def of(names: Sequence[str] | Index) -> Index:
        if isinstance(names, Index):
            return names
        return Index(pl.Series(names, dtype=pl.String))

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.keys,)  # another process may hash text otherwise

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, places: Integers) -> Index:
        return Index(self.keys[places])

    @property
    def is_numbered(self) -> bool:
        return isinstance(self.keys, np.ndarray)

    @cached_property
    def names(self) -> list[str]:
        return list(map(str, self.keys.tolist())) if self.is_numbered else self.keys.to_list()

    @cached_property
    def _as_text(self) -> Index:
        return Index(pl.Series(self.keys).cast(pl.String))

    @property
    def text(self) -> Index:
        return self._as_text if self.is_numbered else self

    def _hashes(self, seed: int) -> Integers:
        return np.asarray(self.keys if self.is_numbered else self.keys.hash(seed).to_numpy())

    @cached_property
    def _lookup(self) -> tuple[int, Integers, Integers]:
        """A seed under which no two labels hash alike, the sorted hashes, and their places."""
        for seed in itertools.count():
            hashes = self._hashes(seed)
            if (hashes[1:] > hashes[:-1]).all():
                return seed, hashes, np.arange(len(hashes))
            order = np.argsort(hashes)
            if np.diff(hashes[order]).all():
                return seed, hashes[order], order
        raise AssertionError

    def find(self, other: Index) -> Integers:
        """The place here of each of the other's labels, or -1."""
        if not (len(self) and len(other)):
            return np.full(len(other), -1)
        if self.is_numbered != other.is_numbered:
            return self.text.find(other.text)
        seed, hashes, order = self._lookup
        wanted = other._hashes(seed)
        if self.is_numbered and int(hashes[-1]) - int(hashes[0]) < len(hashes):  # no gaps
            nearest = wanted - hashes[0]
        else:
            nearest = np.searchsorted(hashes, wanted)
        places = order.take(nearest, mode="clip")
        return np.where(np.asarray(self.keys[places] == other.keys), places, -1)

    def union(self, other: Index) -> tuple[Index, Integers]:
        """These labels and then the other's new ones, and the place of each of the other's."""
        places = self.find(other)
        new = np.flatnonzero(places < 0)
        if not new.size:
            return self, places
        places[new] = np.arange(len(self), len(self) + len(new))
        if self.is_numbered and other.is_numbered:
            return Index(np.append(self.keys, other.keys[new])), places
        return Index(self.text.keys.clone().append(other[new].text.keys).rechunk()), places


class Keyed(NamedTuple):
    """The label of each row, as its place in an index."""

    labels: Index
    codes: Integers

    def take(self, rows: Integers | slice) -> Keyed:
        return Keyed(self.labels, self.codes[rows])

    def compact(self) -> Keyed:
        """Without the labels that no row has."""
        used, codes = renumber(self.codes, len(self.labels))
        return self if len(used) == len(self.labels) else Keyed(self.labels[used], codes)

    def crossed(self, other: Keyed) -> Keyed:
        """A label for each combination."""
        size = len(other.labels)
        used, codes = renumber(self.codes * size + other.codes, len(self.labels) * size)
        left, right = self.labels[used // max(size, 1)].text, other.labels[used % max(size, 1)].text
        return Keyed(Index(left.keys + JOINT + right.keys), codes)


def renumber(codes: Integers, size: int) -> tuple[Integers, Integers]:
    """The codes in use, and each row's position among them."""
    if size > 16 * len(codes) + 1024:
        return np.unique(codes, return_inverse=True)
    seen = np.zeros(size, bool)
    seen[codes] = True
    used = np.flatnonzero(seen)
    if len(used) == size:
        return used, codes
    places = np.empty(size, np.intp)
    places[used] = np.arange(len(used))
    return used, places.take(codes)
