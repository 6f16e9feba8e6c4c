"""What users get back: results that print as the command does, and show in a notebook."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

lazy import polars as pl

from fitline.base.errors import for_python
from fitline.questions.effects import EffectsResult
from fitline.questions.hypotheses import HypothesesResult
from fitline.questions.scoring import Score
lazy from fitline.output import documents
lazy from fitline.output.formats import Document, Format


class Answer[R: Mapping[str, Any]](ABC):
    @abstractmethod
    def to_dict(self) -> R:
        """What the command prints with `--json`."""

    @abstractmethod
    def _document(self) -> Document: ...

    @cached_property
    def _result(self) -> R:
        return self.to_dict()

    def to_text(self, format: Format = "text") -> str:
        """What the command prints: as "text", "markdown", "latex" or "csv"."""
        return self._document().render(format)

    def __repr__(self) -> str:
        return self._document().in_python().render("text")

    def _repr_html_(self) -> str:
        return self._document().in_python().as_html()


class Key[T]:
    """An attribute that gives the result's entry of the same name, or None if it has none."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, answer: Answer[Any], owner: type | None = None) -> T:
        found: Any = self if answer is None else copy.deepcopy(answer._result.get(self._name))
        return found  # type: ignore[no-any-return]


class Notes(Key[list[str]]):
    """The result's notes, with the command's options spelled as keywords."""

    def __get__(self, answer: Answer[Any], owner: type | None = None) -> list[str]:
        found: Any = self if answer is None else list(map(for_python, answer._result["notes"]))
        return found  # type: ignore[no-any-return]


class Settled[R: Mapping[str, Any]](Answer[R]):
    """An answer that was worked out in full when it was asked for."""

    def __init__(self, result: R) -> None:
        self._result = result

    def to_dict(self) -> R:
        return copy.deepcopy(self._result)


class Effects(Settled[EffectsResult]):
    """The slopes, the adjusted means, and their differences from the baseline."""

    held = Key[dict[str, float | str]]()
    notes = Notes()

    @property
    def table(self) -> pl.DataFrame:
        """Them all, a row each."""
        names, *rows = self._document().data()
        schema = {str(n): pl.Float64 if n in documents.INTERVAL else pl.String for n in names}
        return pl.DataFrame(rows, schema, orient="row")

    def _document(self) -> Document:
        return documents.of_effects(self._result)


class WaldTest(Settled[HypothesesResult]):
    """The F test of all the hypotheses together, and an estimate for each equation."""

    f = Key[float]()
    df = Key[int]()
    df_residual = Key[int | None]()
    p = Key[float]()
    estimates = Key[list[float]]()
    standard_errors = Key[list[float]]()

    def _document(self) -> Document:
        return documents.of_test(self._result)


class Scored(Settled[Score]):
    def _document(self) -> Document:
        return documents.of_score(self._result)


class Diagnosis(dict[str, Any]):
    """The keys that `--diagnostics` adds to the JSON. It prints as the command's tables."""

    def __repr__(self) -> str:
        return documents.of_diagnostics(self).render("text")


def frame(columns: Mapping[str, Any]) -> pl.DataFrame:
    return pl.DataFrame(dict(columns), nan_to_null=True)
