"""Results as text for people, within 80 columns. Every function takes what `--json` prints."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from fitline.base.errors import count, printable

WIDTH = 80
Result = Mapping[str, Any]
Table = list[list[str]]  # the first row is the heading


def number(value: float | None, digits: int = 6) -> str:
    if value is None:
        return "-"
    whole = 10**digits > abs(value) >= 10 ** (digits - 1) or 1e8 > abs(value) >= 10**digits
    return f"{value:.0f}" if whole else f"{value + 0.0:.{digits}g}"


def p_value(p: float | None) -> str:
    if p is None:
        return "-"
    return "<1e-16" if p < 1e-16 else f"{p:.2g}"


def equation(result: Result, most: int = 12) -> list[str]:
    """The response, then each piece of the right side with its sign."""
    pairs = [
        pair
        for pair in zip(result["terms"], result["coefficients"], strict=True)
        if pair[1] is not None
    ]
    pieces: list[str] = []
    for term, value in pairs[:most]:
        sign = "-" if value < 0 else ""
        if pieces:
            sign = f"{sign or '+'} "
        pieces.append(sign + number(abs(value)) + ("" if term == "(Intercept)" else f" * {term}"))
    rest = [f"+ ... ({len(pairs) - most:,} more terms)"] if len(pairs) > most else []
    return [f"{result['response']} =", *(pieces or ["0"]), *rest]


def coefficient_rows(result: Result) -> Table:
    if all(error is None for error in result["standard_errors"]):
        estimates = zip(result["terms"], result["coefficients"], strict=True)
        return [["term", "estimate"], *([term, number(value, 9)] for term, value in estimates)]
    level = f"{100 * result['level']:g}%"
    keys = ("terms", "coefficients", "standard_errors", "t", "p", "conf_low", "conf_high")
    return [["term", "estimate", "std error", "t", "p", f"{level} low", f"{level} high"]] + [
        [
            term,
            number(value),
            number(error, 4),
            number(t, 3),
            p_value(p),
            number(low, 4),
            number(high, 4),
        ]
        for term, value, error, t, p, low, high in zip(*(result[key] for key in keys), strict=True)
    ]


def headline(result: Result) -> str:
    text = f"Fitted to {count(result['n'], 'row')} by {result['method']}"
    text += f", weighted by {result['weights']}" if result["weights"] is not None else ""
    if result["se"] == "cluster":
        text += f", with standard errors clustered by {result['cluster']}"
        text += f" ({result['n_clusters']:,} clusters)"
    elif result["se"] != "classical":
        text += f", with {result['se'].upper()} standard errors"
    return text + "."


def measure_rows(result: Result) -> Table:
    """A name, a value and a gloss for each overall measure."""
    r_squared = result["r_squared"]
    share = (
        "undefined" if r_squared is None else f"the fit explains {r_squared:.1%} of the variation"
    )
    if r_squared is not None and r_squared < 0:
        share = "worse than a flat line"
    rows = [
        ["R-squared", number(r_squared), share],
        ["RMSE", number(result["mse"] ** 0.5), "the typical size of an error"],
    ]
    if "cv_rmse" in result:
        rows.append(["CV RMSE", number(result["cv_rmse"]), "the same, on rows that were held out"])
    if result["residual_sd"] is not None:
        df = f"on {result['df_residual']:,} degrees of freedom"
        rows.append(["Residual SD", number(result["residual_sd"]), df])
    if result["f_statistic"] is not None:
        rows.append(
            [
                "Adjusted R-squared",
                number(result["adj_r_squared"]),
                "allows for the number of terms",
            ]
        )
        p = p_value(result["f_p"])
        gloss = f"p {p if p.startswith('<') else '= ' + p} if no predictor mattered"
        name = "F" if result["se"] == "classical" else "F (classical)"
        rows.append([name, number(result["f_statistic"]), gloss])
    if result["aic"] is not None:
        rows.append(["AIC", number(result["aic"]), f"BIC {number(result['bic'])}; lower is better"])
    if "alpha" in result:
        rows.append(["Alpha", number(result["alpha"]), "the strength of the penalty"])
    if "cost_history" in result:
        history, state = (
            result["cost_history"],
            "converged" if result["converged"] else "not converged",
        )
        momentum = f", momentum {number(result['momentum'], 4)}" if result["momentum"] else ""
        rows.append(["Cost", number(history[-1], 9), f"from {number(history[0], 9)} at the start"])
        rows.append(
            [
                "Epochs",
                f"{result['epochs']:,}",
                f"{state}; rate {number(result['learning_rate'], 4)}{momentum}",
            ]
        )
    return rows


def diagnostic_tables(result: Result) -> dict[str, Table]:
    """Tables by title, without those that have no rows."""
    normal, terms = result["normality"], result["term_tests"]
    checks = [
        ["Serial correlation (Durbin-Watson)", number(result["durbin_watson"], 4), ""],
        [
            "Uneven spread (Breusch-Pagan)",
            number(result["breusch_pagan"], 4),
            p_value(result["breusch_pagan_p"]),
        ],
        ["Not normal (Jarque-Bera)", number(normal["statistic"], 4), p_value(normal["p"])],
        *(
            [f"Curve in {c['term']} (t)", number(c["t"], 4), p_value(c["p"])]
            for c in result["curvature"]
        ),
    ]
    general = result["gvif"] or dict(
        zip((t["term"] for t in terms), (result["vif"] or [])[1:], strict=False)
    )
    sources = {row["place"].rpartition(", ")[0] for row in result["influential"]}
    common = f"{sources.pop()}, " if len(sources) == 1 else ""
    keys = ("leverage", "studentized_residual", "cooks_distance")
    tables = {
        "Each term as a whole": [["term", "df", "F", "p", "GVIF" if result["gvif"] else "VIF"]]
        + [
            [
                t["term"],
                str(t["df"]),
                number(t["f"], 4),
                p_value(t["p"]),
                number(general.get(t["term"]), 4),
            ]
            for t in terms
        ],
        "Checks on the residuals": [["check", "statistic", "p"], *checks],
        "The most influential rows": [["row", "leverage", "studentized", "Cook's distance"]]
        + [
            [row["place"].removeprefix(common), *(number(row[key], 3) for key in keys)]
            for row in result["influential"]
        ],
    }
    return {title: table for title, table in tables.items() if len(table) > 1}


def _cells(text: str) -> int:
    """How many columns of a terminal a text takes."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def tabulate(table: Table, left: Sequence[int] = (0,)) -> str:
    """Aligned columns. A first cell that would not fit gets a line of its own."""
    table = [[printable(cell) for cell in row] for row in table]
    widths = [max(map(_cells, column)) for column in zip(*table, strict=True)]
    room = WIDTH - sum(widths[1:]) - 2 * (len(widths) - 1)
    widths[0] = max((_cells(row[0]) for row in table if _cells(row[0]) <= room), default=0)
    lines = []
    for row in table:
        cells = list(row)
        if _cells(row[0]) > widths[0]:
            lines += textwrap.wrap(row[0], WIDTH)
            cells[0] = ""
        pads = [" " * (width - _cells(cell)) for cell, width in zip(cells, widths, strict=True)]
        padded = (
            c + pad if k in left else pad + c
            for k, (c, pad) in enumerate(zip(cells, pads, strict=True))
        )
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)


def paragraph(text: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        printable(text), WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )


def bullets(title: str, sentences: Sequence[str]) -> list[str]:
    return ["\n".join([title, *(paragraph(s, "- ", "  ") for s in sentences)])] if sentences else []


def describe_diagnostics(result: Result) -> str:
    tables = [f"{title}\n{tabulate(table)}" for title, table in diagnostic_tables(result).items()]
    return "\n\n".join(tables + bullets("Findings", result["findings"]))


def describe(result: Result) -> str:
    unbroken = " ".join(printable(piece).replace(" ", "\u00a0") for piece in equation(result))
    parts = [
        paragraph(unbroken, rest="    ").replace("\u00a0", " "),
        paragraph(headline(result)),
        tabulate(coefficient_rows(result)),
        tabulate(measure_rows(result), left=(0, 2)),
        *bullets("Notes", result["notes"]),
    ]
    return "\n\n".join(parts + ([describe_diagnostics(result)] if "findings" in result else []))


def group_rows(result: Result) -> Table:
    """One tidy table: a row for each group and term."""
    (by,) = result["groups"][0]["group"]
    table = [[by, "term", "estimate", "std error", "p", "n", "R-squared"]]
    for group in result["groups"]:
        overall = [f"{group['n']:,}", number(group["r_squared"], 3)]
        for term, value, error, p in zip(
            *(group[key] for key in ("terms", "coefficients", "standard_errors", "p")), strict=True
        ):
            table.append(
                [
                    str(group["group"][by]),
                    term,
                    number(value),
                    number(error, 4),
                    p_value(p),
                    *overall,
                ]
            )
    return table


def describe_groups(result: Result) -> str:
    first = result["groups"][0]
    title = (
        f"{first['formula']}, for {count(len(result['groups']), 'group')}, by {first['method']}."
    )
    return "\n\n".join(
        [paragraph(title), tabulate(group_rows(result), (0, 1)), *bullets("Notes", result["notes"])]
    )


def describe_score(result: Result) -> str:
    rows = [
        ["RMSE", number(result["rmse"]), "root mean squared error"],
        ["MAE", number(result["mae"]), "mean absolute error"],
        ["R-squared", number(result["r_squared"]), "against the mean of these rows"],
    ]
    title = f"Scored on {count(result['n'], 'row')}."
    return "\n\n".join([title, tabulate(rows, left=(0, 2)), *bullets("Notes", result["notes"])])
