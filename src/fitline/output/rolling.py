"""What `fit_rolling` gives."""

from collections.abc import Iterator
from typing import Any, TypedDict

import polars as pl

from fitline.base.errors import for_python
from fitline.fitting.rolling import Rolling
from fitline.output.answers import Answer
from fitline.output.formats import Document
from fitline.output.windows import Layout
lazy from fitline.output.plots.gallery import Figures
lazy from fitline.output.plots.rolling import Courses


class RollingResult(TypedDict):
    terms: list[str]
    windows: list[dict[str, Any]]
    notes: list[str]


class RollingFit(Answer[RollingResult]):
    """A fit for each window. Indexing, and any attribute that it lacks, go to its `table`."""

    def __init__(self, rolling: Rolling) -> None:
        self._layout = Layout(rolling)
        self.table: pl.DataFrame = pl.concat(self._layout.frames(rolling), rechunk=False)
        self.terms, self._notes = list(rolling.terms), rolling.notes()
        self.notes = list(map(for_python, self._notes))

    def __getitem__(self, key: Any) -> Any:
        return self.table[key]

    def __len__(self) -> int:
        return self.table.height

    def __iter__(self) -> Iterator[pl.Series]:
        return iter(self.table)

    def __contains__(self, name: str) -> bool:
        return name in self.table

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.table.__array__(dtype, copy)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.table, name)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__(requested_schema)

    def to_dict(self) -> RollingResult:
        """What `fitline rolling --json` prints."""
        windows = self._layout.records(self.table).to_dicts()
        return {"terms": list(self.terms), "windows": windows, "notes": list(self._notes)}

    def _document(self) -> Document:
        return self._layout.document(self.table, len(self), self._notes)

    def plot(self) -> Figures:
        """Matplotlib figures by name: each coefficient over time, with its band."""
        courses = Courses(self._layout)
        courses.add(self.table)
        return Figures(courses.draw())
