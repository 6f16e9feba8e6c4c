"""What stands for all the rows in pictures: counts, a uniform sample, and the extremes."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.base.arrays import Floats, Integers, join_columns
from fitline.design.evaluation import Evaluator
from fitline.estimate.fit import Fit
from fitline.questions.diagnostics.density import Density
from fitline.sources.batch import Labels, Locator
from fitline.summary.block import Block
lazy from fitline.design.rows import Rows
lazy from fitline.estimate.residuals import FULL_LEVERAGE

DENSITY_FROM = 4_000  # rows
SAMPLE_SIZE = 60_000
INPUT_ROWS = 1_500  # that keep all their inputs, unless that would be more than
INPUT_NUMBERS = 1_000_000
EXTREMES = 150  # rows kept at each end of each quantity
NAMED = 5  # rows that keep their place in the file, for each kind of influence


def largest(values: Floats, count: int) -> Integers:
    """The places of the largest values, greatest first. NaN is never among them."""
    if len(values) > 2 * count:  # a cheap first cut: the bar that a subset sets
        subset = values[:: max(len(values) // (20 * count), 1)]
        bar = np.sort(np.nan_to_num(subset, nan=-np.inf))[-count]
        above = np.flatnonzero(values > bar)
        places = np.append(above, np.flatnonzero(values == bar)[: max(count - len(above), 0)])
    else:
        places = np.flatnonzero(~np.isnan(values))
    return places[np.argsort(-values[places], kind="stable")[:count]]


@dataclass(frozen=True)
class Influential:
    """The rows of most influence, of most leverage and furthest out, and where they are."""

    columns: dict[str, Floats]  # with `unit`, the weighted row in the orthonormal basis
    places: list[Locator]
    n_full_leverage: int  # among all the rows

    @staticmethod
    def of(fit: Fit, columns: dict[str, Floats], block: Block, rows: Rows) -> Influential:
        chosen = Influential._choose(columns)
        few = block.take(chosen)
        chunks = fit.residuals(few)
        pulls = join_columns([{"unit": (c.unit * c.roots).T, "error": c.errors} for c in chunks])
        if few.effects:
            pulls["levels"] = np.column_stack(few.effect_codes())
            pulls["weight"] = np.ones(few.height) if few.weights is None else few.weights
        return Influential(
            {name: column[chosen] for name, column in columns.items()} | pulls,
            [rows.locator.only(rows.locate(row)) for row in chosen],
            int(np.count_nonzero(columns["leverage"] >= FULL_LEVERAGE)),
        )

    @staticmethod
    def _choose(columns: dict[str, Floats]) -> Integers:
        keys = (
            columns["cooks_distance"],
            columns["leverage"],
            np.abs(columns["standardized_residual"]),
        )
        return np.unique(np.concatenate([largest(key, NAMED) for key in keys]))

    def __add__(self, other: Influential) -> Influential:
        columns, places = join_columns([self.columns, other.columns]), self.places + other.places
        chosen = self._choose(columns)
        return Influential(
            {name: column[chosen] for name, column in columns.items()},
            [places[k] for k in chosen],
            self.n_full_leverage + other.n_full_leverage,
        )


@dataclass(frozen=True)
class InputSample:
    """Every input of a few rows, by its title. A level is given by its number in the design."""

    columns: dict[str, Floats]
    residuals: Floats

    @staticmethod
    def of(fit: Fit, rows: Rows, residuals: Floats) -> InputSample:
        recipe, values = fit.recipe, Evaluator(rows, fit.recipe.learned)
        numeric = (node for node in recipe.formula.inputs if node.title in recipe.range_index)
        columns = {node.title: values.value(node).hi for node in numeric}
        for factor in filter(recipe.is_factor, recipe.formula.variables):
            columns[factor.title] = _numbered(
                values.labels(factor), fit.design.levels[factor.label]
            )
        return InputSample(columns, residuals)

    def __add__(self, other: InputSample) -> InputSample:
        columns = join_columns([self.columns, other.columns])
        return InputSample(columns, np.append(self.residuals, other.residuals))


def _numbered(labels: Labels, levels: list[str]) -> Floats:
    number = {level: k for k, level in enumerate(levels)}
    return np.array([number.get(level, -1) for level in labels.levels], float)[labels.codes]


@dataclass(frozen=True)
class Points:
    """Rows to draw. `sampled` marks those of the uniform sample; the others are extremes."""

    columns: dict[str, Floats]
    densities: dict[str, Density]  # of all the rows, by view; empty if they are few
    inputs: InputSample
    sources: frozenset[str]

    @staticmethod
    def of(fit: Fit, columns: dict[str, Floats], rows: Rows) -> Points:
        columns = columns | {"actual": columns["fitted"] + columns["residual"]}
        x, factor = plotted_columns(fit)
        if x is not None:
            columns["x"] = rows.columns[x]
        if fit.recipe.sigma is not None:
            columns["sigma"] = rows.columns[fit.recipe.sigma]
        if factor is not None:
            columns["level"] = _numbered(rows.labels(factor[0]), factor[1])
        seed = [rows.height, int(rows.locator.numbers[0]) if rows.height else 0]
        seed += columns["residual"][:2].view(np.uint64).tolist()
        draws = np.random.default_rng(seed).random(rows.height, np.float32)
        columns["sampled"] = draws < SAMPLE_SIZE / fit.estimate.n
        wanted = min(INPUT_ROWS, INPUT_NUMBERS // len(fit.design.names))
        few = np.flatnonzero(draws < wanted / fit.estimate.n)
        views = _views(columns) if fit.estimate.n >= DENSITY_FROM else {}
        return Points(
            columns,
            {name: Density.of(*view) for name, view in views.items()},
            InputSample.of(fit, rows.take(few), columns["residual"][few]),
            frozenset([rows.locator.source]),
        )._thinned()

    def view(self, name: str) -> tuple[Floats, Floats]:
        return _views(self.columns).get(name, (np.empty(0), np.empty(0)))

    def _thinned(self) -> Points:
        keep = self.columns["sampled"].astype(bool)
        for name, column in self.columns.items():
            if name not in ("sampled", "level", "sigma"):
                keep[largest(column, EXTREMES)] = True
                if name not in ("leverage", "cooks_distance"):
                    keep[largest(-column, EXTREMES)] = True
        return replace(self, columns={name: column[keep] for name, column in self.columns.items()})

    def __add__(self, other: Points) -> Points:
        both = self.densities.keys() & other.densities
        densities = (
            self.densities
            | other.densities
            | {n: self.densities[n] + other.densities[n] for n in both}
        )
        columns, inputs = join_columns([self.columns, other.columns]), self.inputs + other.inputs
        return Points(columns, densities, inputs, self.sources | other.sources)._thinned()


def _views(columns: dict[str, Floats]) -> dict[str, tuple[Floats, Floats]]:
    """The two coordinates of each scatter plot."""
    fitted, actual = columns["fitted"], columns["actual"]
    standardized = columns["standardized_residual"]
    views = {
        "predicted": (actual, fitted),
        "residuals": (fitted, columns["residual"]),
        "scale": (fitted, np.sqrt(np.abs(standardized))),
        "leverage": (columns["leverage"], standardized),
    }
    if "x" in columns:
        levels = columns.get("level", np.zeros(len(actual), int))
        views |= {
            f"level {k}": (columns["x"][levels == k], actual[levels == k])
            for k in range(int(levels.max()) + 1)
        }
    return views


def plotted_columns(fit: Fit) -> tuple[str | None, tuple[str, list[str]] | None]:
    """The one numeric predictor and the one category with its levels, if a curve can be drawn."""
    recipe, formula = fit.recipe, fit.recipe.formula
    factors = [variable for variable in formula.variables if recipe.is_factor(variable)]
    numeric = {name for v in formula.variables if v not in factors for name in v.inputs}
    numeric.update(name for offset in formula.offsets for name in offset.names())
    if len(numeric) != 1 or len(factors) > 1 or any(f.column in (None, *numeric) for f in factors):
        return None, None
    if formula.absorbed or not numeric <= recipe.range_index.keys():
        return None, None
    if not factors:
        return numeric.pop(), None
    levels = fit.design.levels[factors[0].label]
    return (numeric.pop(), (str(factors[0].column), levels)) if len(levels) <= 8 else (None, None)
