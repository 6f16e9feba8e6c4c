"""What the opening lines of a text table show of all its records."""

from dataclasses import dataclass
from functools import cached_property

from fitline.sources.layout.footer import Body
from fitline.sources.text.records import split_cells


@dataclass(frozen=True)
class Dialect:
    """The shape of a text table's records."""

    separator: str
    named: int  # columns
    width: int  # cells in a usual record, counting empty ones after trailing separators
    body: Body
    names: bytes = b""  # the line that holds them, if no row of data could be the same
    heading: frozenset[bytes] = frozenset()  # all the lines above the data

    @cached_property
    def spaced(self) -> set[int]:
        """The columns in which a cell may hold a space, as New York does."""
        rows = [row for row in self.body.rows if len(row) >= self.named]
        return {k for row in rows for k, cell in enumerate(row) if " " in cell}

    def is_row(self, line: bytes) -> bool:
        """Whether a line would pass for a row of data by itself."""
        rows, _ = split_cells(line, self.separator)
        if len(rows) != 1 or not self.named <= len(rows[0]) <= self.width:
            return False
        return self.body.resembles(rows[0])
