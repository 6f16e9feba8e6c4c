"""What the reader saw besides rows. Remarks add, as the results of a pass do."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from fitline.sources.batch import Batch, Meaning

MOST_NOTES = 20


@dataclass(frozen=True)
class Remarks:
    notes: tuple[str, ...] = ()

    @staticmethod
    def of(batch: Batch) -> Remarks:
        return Remarks(batch.notes)

    def __add__(self, later: Remarks) -> Remarks:
        return Remarks(tuple(dict.fromkeys(self.notes + later.notes))[:MOST_NOTES])

    def settled(self, meanings: Mapping[str, Meaning]) -> dict[str, Meaning]:
        """The meanings once every row has been seen."""
        return dict(meanings)
