"""Several formulas from one reading: summarise all their columns, then give each its own."""

from collections.abc import Sequence
from dataclasses import replace

from fitline.design.recipe import Recipe, Role, roles_in
from fitline.design.sample import Sample
from fitline.formula.formula import Formula
from fitline.summary.summary import Summary


def union(recipes: Sequence[Recipe]) -> Recipe:
    """The recipe with every term and every response of some that were bound together."""
    formulas, first = [recipe.formula for recipe in recipes], recipes[0]
    formula = Formula(
        "; ".join(formula.text for formula in formulas),
        tuple(dict.fromkeys(target for formula in formulas for target in formula.targets)),
        tuple(dict.fromkeys(term for formula in formulas for term in formula.joint.terms)),
        intercept=True,
        absorbed=tuple(dict.fromkeys(term for formula in formulas for term in formula.absorbed)),
    )
    roles = {**first.roles, **roles_in(formula)}
    meanings = {name: meaning for recipe in recipes for name, meaning in recipe.meanings.items()}
    return replace(first, formula=formula, roles=roles, meanings=meanings)


def part_of(whole: Sample[Summary], recipe: Recipe) -> Sample[Summary]:
    """One of the recipes of a union, on the rows that they all can use."""
    joint, roles = whole.recipe, dict(recipe.roles)
    own = {name for role in roles.keys() - {Role.FILTER} for name in roles[role]}
    others = {*joint.formula.columns} - own
    if shared := [name for name in whole.summary.dropped.gaps if name in others]:
        roles[Role.SHARED] = shared
    recipe = replace(
        recipe,
        roles=roles,
        meanings={name: joint.meanings[name] for names in roles.values() for name in names},
        learned={text: joint.learned[text] for text in recipe.formula.learners},
    )
    # The response is taken from the end, where it lies even if it is also another's predictor.
    *predictors, response = recipe.products
    numbers = [joint.products.index(product) for product in predictors]
    numbers.append(joint.products.index(response, len(joint.products) - len(joint.formula.targets)))
    ranges = numbers + [joint.range_index[node.title] for node in recipe.watched]
    slots = [joint.slots.index(slot) for slot in recipe.slots]
    effects = [joint.formula.absorbed.index(effect) for effect in recipe.formula.absorbed]
    parts = whole.summary, *whole.folds
    summary, *folds = (one.select(numbers, ranges, slots, effects) for one in parts)
    return replace(whole, recipe=recipe, summary=summary, folds=folds)
