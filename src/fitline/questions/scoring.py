"""Score predictions against what happened."""

import math
from dataclasses import dataclass, fields
from typing import TypedDict

import numpy as np

from fitline.base.errors import FitlineError, quote
from fitline.design.evaluation import Evaluator
from fitline.design.recipe import Role
from fitline.estimate.fit import Fit
from fitline.estimate.groups import GroupedFit
from fitline.passes import loop
from fitline.questions.prediction import (
    INPUTS,
    UNSEEN,
    Request,
    predict_rows,
    scale_notes,
    unseen_notes,
)
from fitline.sources.batch import Batch, Source
from fitline.summary.block import Block
from fitline.summary.summary import Summary

SCORED = (*INPUTS, Role.RESPONSE)


class Score(TypedDict):
    n: int
    n_missing: int
    rmse: float
    mae: float
    r_squared: float | None
    notes: list[str]


@dataclass(frozen=True)
class Errors:
    """Sums of prediction errors, and a summary of the response for its variance."""

    absolute: float
    squared: float
    response: Summary
    unseen: int

    def __add__(self, other: Errors) -> Errors:
        return Errors(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


def score(fit: Fit | GroupedFit, source: Source, request: Request) -> Score:
    """Unweighted errors, on the scale that is asked for."""
    recipe = fit.recipe.only(*SCORED)
    inputs, units = recipe.only(*INPUTS), request.units(recipe).apply
    left = recipe.formula.response
    if request.original_units and left.children:
        (left,) = left.children

    def task(batch: Batch) -> Errors:
        rows = recipe.usable(batch)
        found = predict_rows(fit, request, inputs.block(rows, batch), rows)
        actual, predicted = Evaluator(rows, recipe.learned).product((left,)).hi, found["prediction"]
        if unseen := int(found[UNSEEN].sum()):
            actual, predicted = actual[~found[UNSEEN]], predicted[~found[UNSEEN]]
        errors = actual - units(predicted)
        response = Summary.of(Block([actual], np.zeros(1), dropped=rows.dropped()))
        return Errors(float(np.abs(errors).sum()), float(errors @ errors), response, unseen)

    outcome = loop.run(task, source, recipe.meanings)
    errors, response = outcome.result, outcome.result.response
    if not response.n:
        raise FitlineError(" ".join(["There is no row to score.", *unseen_notes(errors.unseen)]))
    notes = [*outcome.remarks.notes, *response.dropped.notes(), *unseen_notes(errors.unseen)]
    if fit.recipe.where is not None:
        notes.append(f"The fit's condition, {quote(fit.recipe.where)}, is not applied here.")
    r_squared = None
    if response.low[0] < response.high[0]:
        r_squared = 1 - errors.squared / float(response.gram.centred()[0, 0])
    return {
        "n": response.n,
        "n_missing": response.dropped.missing,
        "rmse": math.sqrt(errors.squared / response.n),
        "mae": errors.absolute / response.n,
        "r_squared": r_squared,
        "notes": notes + scale_notes(fit, request),
    }
