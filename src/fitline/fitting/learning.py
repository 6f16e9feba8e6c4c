"""The pass before the first, in which functions such as `scale` learn from the usable rows."""

from dataclasses import replace
from functools import partial
from typing import Any

from fitline.base.errors import FitlineError, quote
from fitline.design.binding import Binding
from fitline.design.evaluation import Evaluator
from fitline.design.recipe import Recipe
from fitline.formula.functions import Learner, function_of, learners
from fitline.formula.tree import Node
from fitline.passes import loop
from fitline.sources.batch import Batch


class Sketches(dict[str, Any]):
    """By the text of the call."""

    def __add__(self, other: Sketches) -> Sketches:
        return Sketches({text: sketch + other[text] for text, sketch in self.items()})


def learn(binding: Binding, client: Any) -> Binding:
    """Learn what the recipe lacks. A call within another's argument takes a pass of its own."""
    recipe = binding.recipe
    while ready := _ready(recipe):
        task = partial(_sketch, recipe, ready)
        sketches = loop.run(task, binding.source, recipe.meanings, client).result
        learned = dict(recipe.learned)
        for text, call in ready.items():
            try:
                learned[text] = _learner(call).state(call, sketches[text])
            except FitlineError as error:
                raise FitlineError(f"Cannot work out {quote(text)}: {error.for_command}") from None
        recipe = replace(recipe, learned=learned)
    return replace(binding, recipe=recipe)


def _ready(recipe: Recipe) -> dict[str, Node]:
    """The calls that have yet to learn, and whose arguments can be evaluated."""
    return {
        text: call
        for text, call in recipe.formula.learners.items()
        if text not in recipe.learned and learners(*call.children).keys() <= recipe.learned.keys()
    }


def _sketch(recipe: Recipe, calls: dict[str, Node], batch: Batch) -> Sketches:
    values = Evaluator(recipe.usable(batch), recipe.learned)
    return Sketches(
        (text, _learner(call).sketch(values.product(call.children[:1]).hi))
        for text, call in calls.items()
    )


def _learner(call: Node) -> Learner:
    learner = function_of(call).learner
    assert learner is not None
    return learner
