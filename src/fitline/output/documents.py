"""Each kind of result, laid out as a document."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from fitline.base.errors import count
from fitline.design.coding import Design
from fitline.formula.terms import label
from fitline.output import text
from fitline.output.formats import Block, Bullets, Document, Equation, Table
from fitline.output.text import COLUMNS, Folded, Result, Rows, number, p_value
from fitline.summary.block import Cell

MOST_LEVELS = 20  # of a category, before its lines are folded into one
FOLDED = "Large categories are folded. JSON and CSV list every level."
INTERVAL = ["estimate", "standard_error", "conf_low", "conf_high"]


def folded_terms(*designs: Design) -> Folded:
    folded = {}
    for design in designs:
        terms, first = design.recipe.formula.terms, int(design.recipe.formula.intercept)
        owners = zip(design.names[first:], design.term_of[first:], design.columns, strict=True)
        cells = {name: k for name, k, column in owners if isinstance(column, Cell)}
        sizes = Counter(cells.values())
        for name, k in cells.items():
            if sizes[k] > MOST_LEVELS:
                folded[name] = f"{label(terms[k])} ({sizes[k]:,} terms)"
    return folded


def _under_table(baselines: dict[str, str], folded: object) -> list[str]:
    said = [text.baseline_sentence(baselines)] if baselines else []
    if folded:
        said.append(FOLDED)
    return [" ".join(said)] if said else []


def _coefficients(result: Result) -> Iterator[tuple[Any, ...]]:
    return zip(*(result[key] for key in COLUMNS.values()), strict=True)


def of_fit(result: Result, folded: Folded) -> Document:
    blocks: list[Block] = [
        Equation(text.equation(result, hidden=folded)),
        text.headline(result),
        Table(text.coefficient_rows(result, folded)),
        *_under_table(result["baselines"], folded),
        Table(text.measure_rows(result), left=(0, 2), headed=False),
        *(Table(rows, title) for title, rows in text.downweighted_tables(result).items()),
        Bullets("Notes", result["notes"]),
    ]
    if "findings" in result:
        blocks += of_diagnostics(result).blocks
    return Document(blocks, lambda: [list(COLUMNS), *_coefficients(result)])


def of_diagnostics(result: Result) -> Document:
    tables = [Table(rows, title) for title, rows in text.diagnostic_tables(result).items()]
    return Document([*tables, Bullets("Findings", result["findings"])], lambda: tables[0].rows)


def of_groups(result: Result, folded: Folded) -> Document:
    groups = result["groups"]
    first, (by,) = groups[0], groups[0]["group"]
    rows = [[by, "term", "estimate", "std error", "p", "n", "R-squared"]]
    for group in groups:
        overall = [f"{group['n']:,}", number(group["r_squared"], 3)]
        own = [
            [term, number(value), number(error, 4), p_value(p), *overall]
            for term, value, error, _, p, *_ in _coefficients(group)
        ]
        rows += [[str(group["group"][by]), *row] for row in text.fold(own, folded)]
    baselines = {
        name: " or else ".join(dict.fromkeys(g["baselines"][name] for g in groups))
        for name in first["baselines"]
    }

    def data() -> Iterator[Sequence[object]]:
        overall = ["n", "r_squared", "residual_sd"]
        yield [by, *COLUMNS, *overall]
        for group in groups:
            for row in _coefficients(group):
                yield [group["group"][by], *row, *(group[key] for key in overall)]

    title = f"{first['formula']}, for {count(len(groups), 'group')}, by {first['method']}"
    title += "." if first["se"] == "classical" else f", with {text.errors_name(first)}."
    table, notes = Table(rows, left=(0, 1)), Bullets("Notes", result["notes"])
    return Document([title, table, *_under_table(baselines, folded), notes], data)


def of_score(result: Result) -> Document:
    rows = [
        ["RMSE", number(result["rmse"]), "root mean squared error"],
        ["MAE", number(result["mae"]), "mean absolute error"],
        ["R-squared", number(result["r_squared"]), "against the mean of these rows"],
    ]
    title, keys = f"Scored on {count(result['n'], 'row')}.", ["n", "rmse", "mae", "r_squared"]
    table, notes = Table(rows, left=(0, 2), headed=False), Bullets("Notes", result["notes"])
    return Document([title, table, notes], lambda: [keys, [result[key] for key in keys]])


def _interval(entry: Result) -> list[str]:
    return [number(entry[key], 6 if key == "estimate" else 4) for key in INTERVAL]


def of_effects(result: Result) -> Document:
    response, blocks, any_folded = result["response"], list[Block](), False
    means = f"Adjusted means of {response}"
    if "centre" in result:
        response = f"the {result['centre']} of {response}"
        means = f"Adjusted values of {response}"
    titles = {
        "slopes": f"Slopes: the change in {response} for one more unit",
        "means": means,
        "differences": f"Differences in {response} from the baseline",
    }
    heading = ["estimate", "std error", *text.interval_heading(result["level"])]
    for kind, title in titles.items():
        names = [_effect_names(entry) for entry in result[kind]]
        sizes = Counter(family for _, family in names)
        folded = {n: f"{f} ({sizes[f]:,} levels)" for n, f in names if sizes[f] > MOST_LEVELS}
        rows = [[name, *_interval(e)] for (name, _), e in zip(names, result[kind], strict=True)]
        blocks.append(Table([["", *heading], *text.fold(rows, folded)], title))
        any_folded |= bool(folded)
    held = [f"{n} = {v if isinstance(v, str) else number(v)}" for n, v in result["held"].items()]
    said = [f"Held at {', '.join(held)}."] if held else []
    levelled = result["means"] + result["differences"]
    if any(entry["column"] not in result["held"] for entry in levelled):
        said.append("Where a level is not named, the levels are averaged by their fitted shares.")
    if any_folded:
        said.append(FOLDED)
    if said or not blocks:
        blocks.append(" ".join(said) or "The model has no predictors.")
    blocks.append(Bullets("Notes", result["notes"]))

    def data() -> Iterator[Sequence[object]]:
        yield ["kind", "column", "given", "level", "baseline", *INTERVAL]
        for kind in titles:
            for entry in result[kind]:
                given, level = None, entry.get("level")
                if entry.get("given"):
                    ((given, level),) = entry["given"].items()
                head = [kind.removesuffix("s"), entry["column"], given, level]
                yield [*head, entry.get("baseline"), *(entry[key] for key in INTERVAL)]

    return Document(blocks, data)


def _effect_names(entry: Result) -> tuple[str, str]:
    """Its own, and that of all the entries that differ from it only in their level."""
    column = entry["column"]
    if "baseline" in entry:
        return f"{column}: {entry['level']} - {entry['baseline']}", column
    if "level" in entry:
        return f"{column} = {entry['level']}", column
    if not entry["given"]:
        return column, column
    ((other, level),) = entry["given"].items()
    return f"{column}, where {other} = {level}", f"{column}, by {other}"


def of_test(result: Result) -> Document:
    keys = ["hypotheses", "estimates", "standard_errors", "p_values", "conf_low", "conf_high"]
    entries = list(zip(*(result[key] for key in keys), strict=True))
    rows = [
        ["hypothesis", "left - right", "std error", "p", *text.interval_heading(result["level"])]
    ]
    for name, value, error, p, low, high in entries:
        rows.append(
            [name, number(value), number(error, 4), p_value(p), number(low, 4), number(high, 4)]
        )
    together = "All together: " if len(entries) > 1 else ""
    claim = "their all being true" if together else "the hypothesis"
    verdict = "speak against" if result["p"] < 1 - result["level"] else "do not rule out"
    if result["df_residual"] is None:  # the errors are known
        statistic = f"Chi-squared = {number(result['f'] * result['df'], 4)} on "
        statistic += f"{count(result['df'], 'degree')} of freedom"
    else:
        statistic = f"F = {number(result['f'], 4)} on {result['df']:,} and "
        statistic += f"{result['df_residual']:,} degrees of freedom"
    sentence = (
        f"{together}{statistic}, {text.p_phrase(result['p'])}, with {text.errors_phrase(result)}. "
        f"At the {100 * (1 - result['level']):.3g}% level, the data {verdict} {claim}."
    )
    heading = ["hypothesis", "estimate", "standard_error", "p", "conf_low", "conf_high", "f", "df"]
    joint = ["all together", None, None, result["p"], None, None, result["f"], result["df"]]
    data: list[Sequence[object]] = [heading, *([*entry, None, None] for entry in entries), joint]
    return Document([Table(rows), sentence], lambda: data)


def of_comparison(result: Result, folded: Folded, ranked: bool) -> Document:
    """Only `ranked` models show the measures that would invite a choice among them."""
    models, marks = result["models"], [f"({k + 1})" for k in range(len(result["models"]))]
    found = [{term: (b, se) for term, b, se, *_ in _coefficients(model)} for model in models]
    terms = list(dict.fromkeys(term for own in found for term in own))
    rows: Rows = [["", *marks]]
    for (term,) in text.fold([[term] for term in terms], folded):
        if term not in terms:
            has = [any(folded.get(name) == term for name in own) for own in found]
            rows.append([term, *("yes" if each else "" for each in has)])
            continue
        rows.append([term, *(number(own[term][0], 4) if term in own else "" for own in found)])
        errors = [own[term][1] if term in own else None for own in found]
        if any(error is not None for error in errors):
            rows.append(["", *("" if e is None else f"({number(e, 4)})" for e in errors)])
    for name in dict.fromkeys(name for model in models for name in model.get("absorbed", ())):
        has = [name in model.get("absorbed", ()) for model in models]
        rows.append([f"{name} (absorbed)", *("yes" if each else "" for each in has)])
    measures = _measures(result, ranked)
    for name, values in measures.items():
        show = {"Rows": "{:,}".format, "p": p_value}.get(name, number)
        rows.append([name, *("" if value is None else show(value) for value in values)])

    def data() -> Iterator[Sequence[object]]:
        formulas = [f"{mark} {model['formula']}" for mark, model in zip(marks, models, strict=True)]
        yield ["term", "statistic", *formulas]
        for term in terms:
            for k, statistic in enumerate(("estimate", "standard_error")):
                yield [term, statistic, *(own[term][k] if term in own else None for own in found)]
        yield from ([None, name, *values] for name, values in measures.items())

    headlines = [text.headline(model) for model in models]
    alike = len(set(headlines)) == 1
    listed = [
        f"{mark} {model['formula']}" + ("" if alike else f". {headline}")
        for mark, model, headline in zip(marks, models, headlines, strict=True)
    ]
    said = [headlines[0]] if alike else []
    if any(row[0] == "" for row in rows[1:]):
        said.append("Standard errors are in brackets.")
    if "F" in measures:
        said.append("Each F test is against the model before.")
    baselines = {
        name: " or ".join(dict.fromkeys(m["baselines"].get(name, level) for m in models))
        for model in models
        for name, level in model["baselines"].items()
    }
    below = " ".join([*said, *_under_table(baselines, folded)])
    blocks: list[Block] = [Bullets("Models", listed), Table(rows)]
    if below:
        blocks.append(below)
    for mark, model in zip(marks, models, strict=True):
        blocks.append(Bullets(f"Findings on {mark}", model.get("findings", [])))
    return Document([*blocks, Bullets("Notes", result["notes"])], data)


def _measures(result: Result, ranked: bool) -> dict[str, list[Any]]:
    keys = {"Rows": "n", "R-squared": "r_squared", "Within R-squared": "within_r_squared"}
    keys |= {"Residual SD": "residual_sd", "Chi-squared": "chi_squared", "Epochs": "epochs"}
    if ranked:
        keys |= {"Adjusted R-squared": "adj_r_squared", "AIC": "aic", "BIC": "bic"}
        keys |= {"CV RMSE": "cv_rmse"}
    measures = {name: [model.get(key) for model in result["models"]] for name, key in keys.items()}
    stages = [model.get("first_stage_f", {}) for model in result["models"]]
    for term in dict.fromkeys(term for own in stages for term in own):
        measures[f"First-stage F, {term}"] = [own.get(term) for own in stages]
    for name in ("F", "df", "p"):
        measures[name] = [test and test[name.lower()] for test in result["tests"]]
    return {name: row for name, row in measures.items() if any(v is not None for v in row)}
