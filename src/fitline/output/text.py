"""The words, and the rounded figures, for a fit. Every function takes what `--json` prints."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from fitline.base.errors import count

Result = Mapping[str, Any]
Rows = list[list[str]]
Folded = Mapping[str, str]  # for each coefficient of a large category, the line that stands for it
MOST_TERMS = 12  # in an equation
COLUMNS = {  # of a table of coefficients, with their keys
    "term": "terms",
    "estimate": "coefficients",
    "standard_error": "standard_errors",
    **{name: name for name in ("t", "p", "conf_low", "conf_high")},
}
ERRORS = {
    "classical": "classical standard errors",
    "newey-west": "Newey-West standard errors",
    "huber": "Huber's standard errors",
    "kernel": "kernel standard errors",
    "known": "known errors",
}


def number(value: float | None, digits: int = 6) -> str:
    if value is None:
        return "-"
    whole = 10**digits > abs(value) >= 10 ** (digits - 1) or 1e8 > abs(value) >= 10**digits
    return f"{value:.0f}" if whole else f"{value + 0.0:.{digits}g}"


def p_value(p: float | None) -> str:
    if p is None:
        return "-"
    return "<1e-16" if p < 1e-16 else f"{p:.2g}"


def p_phrase(p: float) -> str:
    shown = p_value(p)
    return f"p {shown}" if shown.startswith("<") else f"p = {shown}"


def equation(result: Result, hidden: Collection[str] = ()) -> list[str]:
    """The response, then each piece of the right side with its sign."""
    pairs = zip(result["terms"], result["coefficients"], strict=True)
    known = [(term, value) for term, value in pairs if value is not None]
    shown = [(term, value) for term, value in known if term not in hidden][:MOST_TERMS]
    pieces: list[str] = []
    for term, value in shown:
        sign = "-" if value < 0 else ""
        if pieces:
            sign = f"{sign or '+'} "
        pieces.append(sign + number(abs(value)) + ("" if term == "(Intercept)" else f" * {term}"))
    rest = [f"+ {offset}" for offset in result.get("offsets", ())]
    rest += [f"+ effect({name})" for name in result.get("absorbed", ())]
    if len(known) > len(shown):
        rest.append(f"+ ... ({count(len(known) - len(shown), 'more term')})")
    return [f"{result['response']} =", *(pieces or ["0"]), *rest]


def interval_heading(level: float) -> list[str]:
    return [f"{100 * level:g}% low", f"{100 * level:g}% high"]


def coefficient_rows(result: Result, folded: Folded | None = None) -> Rows:
    has_errors = any(error is not None for error in result["standard_errors"])
    heading = ["term", "estimate"]
    if has_errors:
        ratio = "z" if result["se"] == "known" else "t"
        heading += ["std error", ratio, "p", *interval_heading(result["level"])]
    rows, columns = [], (result[key] for key in COLUMNS.values())
    for term, value, error, t, p, low, high in zip(*columns, strict=True):
        row = [term, number(value, 9)]
        if has_errors:
            row = [term, number(value), number(error, 4), number(t, 3), p_value(p)]
            row += [number(low, 4), number(high, 4)]
        rows.append(row)
    return [heading, *fold(rows, folded or {})]


def fold(rows: Rows, folded: Folded) -> Rows:
    """With one line in place of the rows, named by their first cell, that it stands for."""
    kept, lines = [], set()
    for row in rows:
        if row[0] not in folded:
            kept.append(row)
        elif folded[row[0]] not in lines:
            lines.add(folded[row[0]])
            kept.append([folded[row[0]], *([""] * (len(row) - 1))])
    return kept


def baseline_sentence(baselines: Mapping[str, str]) -> str:
    named = [f"{column} = {level}" for column, level in baselines.items()]
    return f"Baseline{'s' if len(named) > 1 else ''}: {', '.join(named)}."


def errors_name(result: Result) -> str:
    if result["se"] == "cluster":
        ways = result["cluster"]
        named = ways if isinstance(ways, str) else " and ".join(ways)
        return f"standard errors clustered by {named}"
    return ERRORS.get(result["se"], f"{result['se'].upper()} standard errors")


def errors_phrase(result: Result) -> str:
    """Their name, with the number of any clusters or lags."""
    if result["se"] == "cluster":
        which = "" if isinstance(result["cluster"], str) else " in the smaller"
        return f"{errors_name(result)} ({count(result['n_clusters'], 'cluster')}{which})"
    if result["se"] == "newey-west":
        return f"{errors_name(result)} ({count(result['lags'], 'lag')})"
    return errors_name(result)


def headline(result: Result) -> str:
    text = f"Fitted to {count(result['n'], 'row')}"
    if "where" in result:
        text += f" where {result['where']},"
    text += f" by {result['method']}"
    if "sigma" in result:
        text += f", with the known errors in {result['sigma']}"
    elif result["weights"] is not None:
        text += f", weighted by {result['weights']}"
    if result["se"] not in ("classical", "known", "huber"):
        text += f", with {errors_phrase(result)}"
    if "absorbed" in result:
        effects = (f"{name} ({count(size, 'level')})" for name, size in result["absorbed"].items())
        text += f". Absorbed: {', '.join(effects)}"
    if "instruments" in result:
        text += f". Instruments: {', '.join(result['instruments'])}"
    return text + "."


def _loss_rows(result: Result) -> Rows:
    rows = [["Loss", number(result["loss"]), "the mean that was minimised"]]
    if "scale" in result:
        gloss = "the typical size of an error, outliers aside"
        if result["weights"] is not None:
            gloss += ", at a weight of 1"
        rows.insert(0, ["Scale", number(result["scale"]), gloss])
    return rows


def _squared_error_rows(result: Result) -> Rows:
    r_squared = result["r_squared"]
    if r_squared is None:
        share = "undefined"
    elif r_squared >= 0:
        share = f"the fit explains {r_squared:.1%} of the variation"
    elif "instruments" in result:
        share = "may be negative with instruments"
    else:
        share = "worse than a flat line"
    rows = [
        ["R-squared", number(r_squared), share],
        ["RMSE", number(result["mse"] ** 0.5), "the typical size of an error"],
    ]
    if "absorbed" in result:
        within = number(result["within_r_squared"])
        rows.insert(1, ["Within R-squared", within, "of what the absorbed effects leave"])
    if "cv_rmse" in result:
        rows.append(["CV RMSE", number(result["cv_rmse"]), "the same, on rows that were held out"])
    if "chi_squared" in result and result["df_residual"]:
        df, p = count(result["df_residual"], "degree"), p_phrase(result["chi_squared_p"])
        gloss = f"on {df} of freedom, {p}"
        rows.append(["Chi-squared", number(result["chi_squared"]), gloss])
    elif result["residual_sd"] is not None:
        df = f"on {result['df_residual']:,} degrees of freedom"
        rows.append(["Residual SD", number(result["residual_sd"]), df])
    if result["adj_r_squared"] is not None and result["terms"] != ["(Intercept)"]:
        adjusted = number(result["adj_r_squared"])
        rows.append(["Adjusted R-squared", adjusted, "allows for the number of terms"])
    return rows


def measure_rows(result: Result) -> Rows:
    """A name, a value and a gloss for each overall measure."""
    rows = _loss_rows(result) if "loss" in result else _squared_error_rows(result)
    if result["f_statistic"] is not None:
        gloss = f"{p_phrase(result['f_p'])} if no predictor mattered"
        rows.append(["F", number(result["f_statistic"]), gloss])
    for term, f in result.get("first_stage_f", {}).items():
        rows.append([f"First-stage F, {term}", number(f), "under 10 is weak"])
    if result.get("overidentification_p") is not None:
        gloss = "if all instruments are valid (classical)"
        rows.append(["Sargan's p", p_value(result["overidentification_p"]), gloss])
    if result["aic"] is not None:
        gloss = f"BIC {number(result['bic'])}; only for the same rows and response"
        rows.append(["AIC", number(result["aic"]), gloss])
    if "alpha" in result:
        rows.append(["Alpha", number(result["alpha"]), "the strength of the penalty"])
    if "cost_history" in result:
        history, rate = result["cost_history"], number(result["learning_rate"], 4)
        state = "converged" if result["converged"] else "not converged"
        momentum = f", momentum {number(result['momentum'], 4)}" if result["momentum"] else ""
        rows.append(["Cost", number(history[-1], 9), f"from {number(history[0], 9)} at the start"])
        rows.append(["Epochs", f"{result['epochs']:,}", f"{state}; rate {rate}{momentum}"])
    return rows


def _places(rows: Sequence[Result]) -> list[str]:
    """Without the name of their source, if they share it."""
    sources = {row["place"].rpartition(", ")[0] for row in rows}
    common = f"{sources.pop()}, " if len(sources) == 1 else ""
    return [row["place"].removeprefix(common) for row in rows]


def downweighted_tables(result: Result) -> dict[str, Rows]:
    """One by its title, or none."""
    if not (rows := result.get("downweighted")):
        return {}
    title = "The rows that were weighed down"
    if result["n_downweighted"] > len(rows):
        title += f" most, of {result['n_downweighted']:,}"
    cells = zip(_places(rows), (number(row["weight"], 3) for row in rows), strict=True)
    return {title: [["row", "weight"], *map(list, cells)]}


def diagnostic_tables(result: Result) -> dict[str, Rows]:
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
    if "loss" in result:
        checks = [check for check in checks if check[1] != number(None)]
    influential = zip(_places(result["influential"]), result["influential"], strict=True)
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
        + [[place, *(number(row[key], 3) for key in keys)] for place, row in influential],
    }
    if "loss" in result:  # Cook's distance is the influence on a fit by squares
        del tables["The most influential rows"]
    return {title: table for title, table in tables.items() if len(table) > 1}
