"""Rolling fits as a table with a row for each window, as JSON, and as a short document."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from fitline.base.arrays import Floats
from fitline.base.errors import count
from fitline.design.recipe import Role
from fitline.fitting.rolling import Rolling
from fitline.output import text
from fitline.output.formats import Block, Bullets, Document, Table
from fitline.output.groups import typed_keys
from fitline.sources.forks import require_polars

SHOWN = 5  # windows at each end of a printed table
MICROSECONDS = 86_400 * 10**6


class Layout:
    """The columns of the table. One whose name is taken says in brackets what it holds."""

    def __init__(self, rolling: Rolling) -> None:
        recipe, self.terms = rolling.recipe, rolling.terms
        self.by, time = recipe.column(Role.GROUP), recipe.column(Role.TIME)
        self.is_dated = time is not None and recipe.meanings[time].kind == "date"
        self.coefficients = [_free(term, "term", ["n", "r_squared"]) for term in self.terms]
        self.errors = [f"se({term})" for term in self.terms]
        self.figures = [*self.coefficients, *self.errors, "r_squared"]
        self.time = _free(time or "row", "time", ["n", *self.figures])
        self.group = self.by and _free(self.by, "group", [self.time, "n", *self.figures])
        self.formula, self.size = recipe.formula.text, rolling.size
        self.baselines = rolling.sample.design.baselines

    def frames(self, rolling: Rolling) -> Iterator[pl.DataFrame]:
        require_polars()
        whole, groups = rolling.keys.whole_times, pl.Series(typed_keys(rolling.keys.groups))
        for fits in rolling.fits():
            keys = {self.group: groups.gather(fits.groups)} if self.group else {}
            keys[self.time] = _times(fits.times, self.is_dated, whole)
            figures = dict(zip(self.figures, fits.figures, strict=True))
            has_gaps = bool(np.isnan(fits.figures[-1]).any())  # R² is NaN if any figure is
            yield pl.DataFrame({**keys, "n": fits.n, **figures}, nan_to_null=has_gaps)

    def records(self, table: pl.DataFrame) -> pl.DataFrame:
        """The rows of a table, with the keys that they have in JSON."""
        records = {}
        if self.group and self.by:
            records["group"] = table[self.group].alias(self.by).to_frame().to_struct()
        records |= {"time": _spelled(table[self.time].alias("time")), "n": table["n"]}
        for key, names in (("coefficients", self.coefficients), ("standard_errors", self.errors)):
            records[key] = pl.select(pl.concat_list(map(table.get_column, names))).to_series()
        return pl.DataFrame({**records, "r_squared": table["r_squared"]})

    def document(self, table: pl.DataFrame, windows: int, notes: list[str]) -> Document:
        """Shows the first and the last rows of the table."""
        heading = ", ".join(filter(None, [self.group, self.time]))
        estimates = [[heading, "n", *self.terms, "R-squared"]]
        errors = [[heading, *self.terms]]
        for window in self.records(ends_of(table)).iter_rows(named=True):
            name = ", ".join(map(str, [*window.get("group", {}).values(), window["time"]]))
            values, r_squared = map(text.number, window["coefficients"]), window["r_squared"]
            estimates.append([name, f"{window['n']:,}", *values, text.number(r_squared, 3)])
            errors.append([name, *(text.number(each, 4) for each in window["standard_errors"])])
        said = [text.baseline_sentence(self.baselines)] if self.baselines else []
        if windows > 2 * SHOWN:
            for rows in (estimates, errors):
                rows.insert(1 + SHOWN, ["..."] + [""] * (len(rows[0]) - 1))
            said.append("JSON and CSV list every window.")
        span = "all the rows so far" if self.size is None else count(self.size, "row")
        title = f"{self.formula}, in {count(windows, 'window')} of {span}."
        tables = Table(estimates, "Coefficients"), Table(errors, "Standard errors")
        blocks: list[Block] = [title, *tables, *said, Bullets("Notes", notes)]
        return Document(blocks, lambda: [table.columns, *table.iter_rows()])


def ends_of(table: pl.DataFrame) -> pl.DataFrame:
    if table.height <= 2 * SHOWN:
        return table
    return table[[*range(SHOWN), *range(-SHOWN, 0)]]


def _free(name: str, holds: str, taken: Sequence[str]) -> str:
    return f"{name} ({holds})" if name in taken else name


def _times(times: Floats, is_dated: bool, whole: bool) -> pl.Series:
    if whole:
        return pl.Series(times.astype(int)).cast(pl.Date if is_dated else pl.Int64)
    if not is_dated:
        return pl.Series(times)
    days, fraction = np.divmod(times, 1)  # apart, or the product would round the microseconds
    ticks = days.astype(int) * MICROSECONDS + np.rint(fraction * MICROSECONDS).astype(int)
    return pl.Series(ticks).cast(pl.Datetime("us"))


def _spelled(times: pl.Series) -> pl.Series:
    if times.dtype == pl.Datetime:
        return times.dt.to_string("%F %T%.f")
    return times.cast(pl.String) if times.dtype == pl.Date else times
