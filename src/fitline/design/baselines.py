"""Choose the level of a category that the others are compared with."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from fitline.base.errors import FitlineError, quote, suggest
from fitline.design.recipe import Recipe
from fitline.design.sample import Sample
from fitline.formula.terms import Variable
from fitline.sources.batch import fold_name
lazy from fitline.design.conditions import match_key
lazy from fitline.sources.levels import level_name


def require_factors(recipes: Sequence[Recipe], baselines: Mapping[str, object]) -> None:
    """Refuse, before the rows are read, a name that is no category of any formula."""
    for name in baselines:
        if not any(_factors_named(recipe, name) for recipe in recipes):
            known = [v.title for r in recipes for v in r.formula.variables if r.is_factor(v)]
            advice = "Make it one with factor()."
            if all(fold_name(name) not in map(fold_name, r.formula.predictors) for r in recipes):
                advice = suggest(name, known) if known else "The formula has none."
            raise FitlineError(
                f"--baseline names {quote(name)}, which is no category here. {advice}"
            )


def with_baselines(sample: Sample[Any], baselines: Mapping[str, object]) -> Sample[Any]:
    """Only the coding changes, so the summary serves for any choice."""
    chosen: dict[str, str] = {}
    for name, value in baselines.items():
        for factor in _factors_named(sample.recipe, name):
            if factor.title in chosen and chosen[factor.title] != level_name(value):
                raise FitlineError(f"--baseline is given twice for {quote(factor.title)}.")
            chosen[factor.title] = find_level(value, sample.design.levels[factor.label], name)
    return replace(sample, recipe=replace(sample.recipe, baselines=chosen)) if chosen else sample


def find_level(value: object, levels: Sequence[str], factor: str) -> str:
    """The level that a user means. An exact match wins over a near one."""
    text = level_name(value)
    near = [level for level in levels if match_key(level) == match_key(text)]
    if text in levels or len(near) == 1:
        return text if text in levels else near[0]
    raise FitlineError(
        f"No row that was fitted has {quote(text)} as its {quote(factor)}. {suggest(text, levels)}"
    )


def is_named(name: str, *spellings: str) -> bool:
    """Whether a user's name for an input is one of these, but for case, spaces and back-quotes."""
    keys = [fold_name(text).replace(" ", "").replace("`", "") for text in (name, *spellings)]
    return keys[0] in keys[1:]


def _factors_named(recipe: Recipe, name: str) -> list[Variable]:
    factors = list(filter(recipe.is_factor, recipe.formula.variables))
    exact = [factor for factor in factors if name == factor.title]
    return exact or [factor for factor in factors if is_named(name, factor.title, factor.label)]
