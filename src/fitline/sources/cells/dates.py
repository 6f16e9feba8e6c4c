"""Read dates as days since 1970, and durations as hours."""

import polars as pl

from fitline.sources.cells import spelling

ISO_FORMATS = {10: "%Y-%m-%d", 19: "%Y-%m-%d %H:%M:%S"}  # by length; these need no regex


def read_hours(cells: pl.Series) -> pl.Series:
    """1:45 as 1.75, and null for anything that is not a duration or a time of day."""
    sign, days, *clock = cells.str.extract_groups(spelling.DURATION).struct.unnest()
    hours = _seconds(*clock) / 3600 + 24 * days.cast(pl.Float64).fill_null(0.0)
    return hours.zip_with(sign.is_null(), -hours)


def _seconds(hour: pl.Series, minute: pl.Series, second: pl.Series, half: pl.Series) -> pl.Series:
    hours = hour.cast(pl.Float64)
    on_the_dial = hours % 12 + half.str.to_lowercase().replace_strict(
        {"a": 0, "p": 12}, default=None
    )
    seconds = second.str.replace(",", ".").cast(pl.Float64).fill_null(0.0)
    return on_the_dial.fill_null(hours) * 3600 + minute.cast(pl.Float64) * 60 + seconds


def read_dates(cells: pl.Series, order: str | None) -> pl.Series:
    """Days, with the time as a fraction; null for what is not a date.

    A date such as 01/02/2024 needs the `order`. Without one it is read only if both
    orders agree or one is impossible. A time with a zone is moved to UTC.
    """
    lengths = cells.str.len_bytes().drop_nulls().unique()
    if len(lengths) == 1 and lengths[0] in ISO_FORMATS and cells.str.contains("^[0-9]{4}-").all():
        times = cells.str.replace("T", " ").str.to_datetime(ISO_FORMATS[lengths[0]], strict=False)
        if times.null_count() == cells.null_count():
            return times.dt.epoch("us") / 86_400e6
    cells = _first_days(cells).fill_null(cells)
    date, *clock, sign, hour, minute = cells.str.extract_groups(spelling.DATE).struct.unnest()
    zone = hour.cast(pl.Float64) * 3600 + minute.cast(pl.Float64).fill_null(0.0) * 60
    zone = (-zone).zip_with(sign == "-", zone).fill_null(0.0)
    seconds = _seconds(*clock).fill_null(0.0) - zone
    return (_days(date, order) * 86_400e6 + seconds * 1e6) / 86_400e6


def _first_days(periods: pl.Series) -> pl.Series:
    """1990Q2 and 1990M4 as 1990-4-1, and null for anything else."""
    year, quarter, month = periods.str.extract_groups(spelling.PERIOD).struct.unnest()
    month = month.fill_null((quarter.cast(pl.Int8) * 3 - 2).cast(pl.String))
    return year + "-" + month + "-1"


def _days(dates: pl.Series, order: str | None) -> pl.Series:
    dates = (
        dates.str.replace("(?i)([a-z]{3})[a-z]*", "-${1}-")
        .str.replace_all("[-/., ]+", "-")
        .str.strip_chars("-")
    )

    def read(shape: str, form: str, prefix: str = "") -> pl.Series:
        chosen = prefix + dates.set(~dates.str.contains(f"^{shape}$"), None)
        return chosen.str.to_date(form, strict=False).to_physical().cast(pl.Float64)

    def year_last(shape: str, form: str, prefix: str = "") -> pl.Series:
        in_full = read(shape + "-[0-9]{4}", form + "-%Y", prefix)
        return in_full.fill_null(read(shape + "-[0-9]{2}", form + "-%y", prefix))

    dmy, mdy = (year_last("[0-9]{1,2}-[0-9]{1,2}", form) for form in ("%d-%m", "%m-%d"))
    days = {"dmy": dmy, "mdy": mdy, None: dmy.fill_null(mdy).set(dmy != mdy, None)}[order]
    return (
        days.fill_null(read("[0-9]{4}-[0-9]+-[0-9]+", "%Y-%m-%d"))
        .fill_null(read("[0-9]{4}-[0-9]+", "%d-%Y-%m", "1-"))
        .fill_null(year_last("[0-9]{1,2}-[A-Za-z]+", "%d-%b"))
        .fill_null(year_last("[A-Za-z]+-[0-9]{1,2}", "%b-%d"))
        .fill_null(year_last("[A-Za-z]+", "%d-%b", "1-"))
        .fill_null(read("[0-9]{1,2}-[0-9]{4}", "%d-%m-%Y", "1-"))
        .fill_null(read("[0-9]{4}-[A-Za-z]+-[0-9]+", "%Y-%b-%d"))
    )
