"""The options that settle an ambiguous file."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from fitline.base.errors import FitlineError, quote, require_choice, require_whole, suggest

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReadOptions:
    """Each is worked out from the data when it is None."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None
    missing: Sequence[str] | None = None  # replaces the usual tokens
    dates: str | None = None  # "dmy" or "mdy"
    skip: int | None = None  # lines above the table
    rows: int | None = None  # of data, after which the table ends

    @staticmethod
    def of(given: dict[str, Any]) -> ReadOptions:
        known = [field.name for field in fields(ReadOptions)]
        if unknown := given.keys() - known:
            name = min(unknown)
            raise FitlineError(f"There is no option {quote(name)}. {suggest(name, known)}")
        return ReadOptions(**given)

    def __post_init__(self) -> None:
        if self.separator is not None:
            separator = SEPARATOR_NAMES.get(str(self.separator), str(self.separator))
            if len(separator.encode()) != 1 or separator.isalnum() or separator in '"\r\n':
                raise FitlineError(
                    "The separator must be one punctuation mark, 'tab' or 'space', "
                    f"not {quote(self.separator)}."
                )
            object.__setattr__(self, "separator", separator)
        if self.decimal is not None:
            require_choice("The decimal mark", self.decimal, [".", ","])
        if self.dates is not None:
            require_choice("The order of dates", self.dates, ["dmy", "mdy"])
        require_whole("The number of lines to skip", self.skip, 0, 100_000)
        require_whole("The number of rows", self.rows, 1, 2**62)
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except LookupError, TypeError, ValueError:
                raise FitlineError(f"There is no encoding {quote(self.encoding)}.") from None
        if self.missing is not None:
            several = isinstance(self.missing, list | tuple | set)
            tokens = self.missing if several else [self.missing]
            object.__setattr__(self, "missing", tuple(str(token).strip() for token in tokens))

    def given(self) -> set[str]:
        return {name for name, value in vars(self).items() if value is not None}
