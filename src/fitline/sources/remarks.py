"""What the reader saw besides rows. Remarks add, as the results of a pass do."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from fitline.base.errors import quote
from fitline.sources.batch import Batch, Meaning, Readers, Source
from fitline.sources.gap_codes import Extremes, is_code
lazy from fitline.sources.units import join_meanings

MOST_NOTES = 20
SAMPLED = 256  # values of each column, in a batch of a large table in memory


@dataclass(frozen=True)
class Remarks:
    """Notes, and the evidence for checks that no single block, file or worker can make."""

    notes: tuple[str, ...] = ()
    units: dict[tuple[str, str], str] = field(default_factory=dict)  # (column, unit): first source
    extremes: dict[str, Extremes] = field(default_factory=dict)
    sampled: frozenset[str] = frozenset()  # columns whose extremes may be only a sample's

    @staticmethod
    def of(batch: Batch, in_full: bool = False) -> Remarks:
        """A large table is only sampled, unless it is wanted `in_full`."""
        sampled = batch.large and not in_full
        units = dict.fromkeys(batch.units.items(), batch.locator.source)
        extremes = {name: _scan(batch, name, sampled) for name in batch.unvetted}
        return Remarks(batch.notes, units, extremes, frozenset(extremes if sampled else ()))

    def __add__(self, later: Remarks) -> Remarks:
        notes = tuple(dict.fromkeys(self.notes + later.notes))[:MOST_NOTES]
        units = self.units | {key: at for key, at in later.units.items() if key not in self.units}
        extremes = dict(self.extremes)
        for name, found in later.extremes.items():
            extremes[name] = extremes[name] + found if name in extremes else found
        return Remarks(notes, units, extremes, self.sampled | later.sampled)

    def settled(self, meanings: Mapping[str, Meaning]) -> dict[str, Meaning]:
        """The meanings once every row has been seen. Mixed units and codes for gaps are refused."""
        settled, sources = dict(meanings), dict[str, str]()
        for (name, unit), source in self.units.items():
            known, places = settled[name], (sources.get(name, "the model's data"), source)
            settled[name] = join_meanings(name, known, replace(known, unit=unit), places)
            sources.setdefault(name, source)
        for name, extremes in self.extremes.items():
            span = extremes.vetted_span(name, settled[name].span or ())
            settled[name] = replace(settled[name], span=span)
        return settled

    def completed(
        self, source: Source, meanings: Mapping[str, Meaning], ranges: Mapping[str, list[float]]
    ) -> Remarks:
        """With the exact `ranges` that a fit found for the columns that were only sampled.

        A column whose range ends in a code, or is not known, is read again and scanned in full.
        """
        extremes, suspects = dict(self.extremes), {}
        for name in sorted(self.sampled):
            ends = list(map(float, ranges.get(name, ())))
            if ends and not any(map(is_code, ends)):
                extremes[name] += Extremes(ends[0], ends[1])
            else:
                suspects[name] = meanings[name]
        if suspects:
            partitions = source.partitions(suspects, Readers.THREADS)
            scans = (Remarks.of(batch, in_full=True) for each in partitions for batch in each())
            extremes |= sum(scans, Remarks()).extremes
        return replace(self, extremes=extremes)


def _scan(batch: Batch, name: str, sampled: bool) -> Extremes:
    """A scan of a large table would take as long as its fit, so a sample must call for it."""
    values = batch.columns[name]
    if sampled:
        sample = Extremes.of(values[:: len(values) // SAMPLED | 1].copy(), batch.locator)
        if not sample.codes:
            return sample
    return Extremes.of(values, batch.locator)


def dates_note(name: str) -> str:
    return f"{quote(name)} holds dates, which count as days since 1970-01-01."
