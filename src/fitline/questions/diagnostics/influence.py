"""Findings on the few rows that decide a fit."""

from fitline.base.errors import count, shorten
from fitline.estimate.fit import Fit
from fitline.estimate.residuals import FULL_LEVERAGE
from fitline.questions.diagnostics.statistics import InfluentialRow, Tests


def pinned(fit: Fit, tests: Tests) -> str | None:
    if not tests.n_full_leverage:
        return None
    place = tests.rows[0].locator.place()
    if tests.n_full_leverage == 1:
        return (
            f"One row alone, at {place}, decides a coefficient: its leverage is 1, so least "
            "squares passes through it whatever its value. Get more data like that row."
        )
    joining = ", or join rare levels" if fit.design.levels else ""
    return (
        f"{tests.n_full_leverage:,} rows, such as the one at {place}, each decide a coefficient "
        "alone: their leverage is 1, so least squares passes through them whatever their values. "
        f"Get more data like those rows{joining}."
    )


def leaning(fit: Fit, tests: Tests) -> str | None:
    rows = [row for row in tests.rows if row.leverage < FULL_LEVERAGE]
    usual = fit.estimate.parameters / fit.estimate.n
    if fit.estimate.has_own_errors:
        return _remote(rows, usual)
    for shift in tests.shifts:
        if shift.standard_errors > 2 and abs(shift.after - shift.before) > abs(shift.before) / 10:
            places = "; ".join(row.locator.place() for row in rows[: shift.n_rows])
            them = "it" if shift.n_rows == 1 else "them"
            kind = "" if fit.estimate.is_least_squares else "least-squares "
            return (
                f"The fit leans on {count(shift.n_rows, 'row')} ({places}). Without {them}, the "
                f"{kind}coefficient of {shorten(shift.term)} goes from {shift.before:.3g} to "
                f"{shift.after:.3g}. Check {them}, and report the fit both ways."
            )
    if not (rows and rows[0].cooks_distance > 1 and rows[0].leverage > 2 * usual):
        return None
    return (
        f"The fit leans on the row at {rows[0].locator.place()}, which is far from the others "
        f"(leverage {rows[0].leverage:.2f}, Cook's distance {rows[0].cooks_distance:.2g}). Compare "
        "the fit without it."
    )


def _remote(rows: list[InfluentialRow], usual: float) -> str | None:
    row = max(rows, key=lambda row: row.leverage, default=None)
    if row is None or row.leverage <= max(0.5, 2 * usual):
        return None
    return (
        f"The predictors at {row.locator.place()} are far from the others (leverage "
        f"{row.leverage:.2f}). This fit resists a wild response, but not wild predictors. Compare "
        "the fit without that row."
    )
