"""Score predictions against what happened."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from fitline.base.errors import FitlineError
from fitline.design.recipe import Role
from fitline.estimate.fit import Fit
from fitline.estimate.groups import GroupedFit
from fitline.passes import loop
from fitline.questions.prediction import INPUTS, Request, predict_rows, scale_notes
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

    def __add__(self, other: Errors) -> Errors:
        return Errors(
            self.absolute + other.absolute,
            self.squared + other.squared,
            self.response + other.response,
        )


def score(fit: Fit | GroupedFit, source: Source) -> Score:
    """Unweighted errors, on the scale of the formula's left side."""
    recipe = fit.recipe.only(*SCORED)

    def task(batch: Batch) -> Errors:
        block, rows = recipe.read(batch)
        errors = block.response - predict_rows(fit, Request(), block, rows)["prediction"]
        response = Block([block.response], np.zeros(1), dropped=block.dropped)
        return Errors(float(np.abs(errors).sum()), float(errors @ errors), Summary.of(response))

    outcome = loop.run(task, source, recipe.meanings)
    errors, response = outcome.result, outcome.result.response
    if not response.n:
        raise FitlineError("There is no complete row to score.")
    r_squared = None
    if response.low[0] < response.high[0]:
        r_squared = 1 - errors.squared / float(response.gram.centred()[0, 0])
    return {
        "n": response.n,
        "n_missing": response.dropped.missing,
        "rmse": math.sqrt(errors.squared / response.n),
        "mae": errors.absolute / response.n,
        "r_squared": r_squared,
        "notes": [
            *outcome.remarks.notes,
            *response.dropped.notes(),
            *scale_notes(recipe, Request()),
        ],
    }
