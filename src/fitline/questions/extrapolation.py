"""Which new rows lie where the fitted ones say nothing."""

from typing import Any

import numpy as np

from fitline.base.arrays import Integers, Mask
from fitline.design.evaluation import Evaluator
from fitline.design.rows import Rows
from fitline.design.sample import Sample
from fitline.estimate.estimate import Estimate
from fitline.summary.block import Block
from fitline.summary.levels import ANY_RANGE


def is_outside(sample: Sample[Any], block: Block, rows: Rows, group: Integers | None) -> Mask:
    """Beyond the fitted range of a column, or of a level that has its own slope."""
    outside = np.zeros(block.height, bool)
    evaluator = Evaluator(rows, {})
    for node in sample.recipe.formula.inputs:
        if node.title in sample.recipe.range_index:
            low, high = (end if group is None else end[group] for end in sample.range(node.title))
            values = evaluator.value(node).hi
            outside |= (values < low) | (values > high)
    for indicators in block.indicators:
        if indicators.spanned is not None:
            fitted = dict(zip(sample.summary.cells, sample.summary.cell_ranges, strict=True))
            ranges = np.reshape([fitted.get(cell, ANY_RANGE) for cell in indicators.cells], (-1, 2))
            low, high = ranges[indicators.codes].T
            outside |= (indicators.spanned < low) | (indicators.spanned > high)
    return outside


def is_undetermined(estimate: Estimate, x: Any) -> Mask:
    """Which columns of `(X − origin).T` break a relation that held in every fitted row.

    Equally good fits would predict such a row differently.
    """
    if not estimate.aliased.any():
        return np.zeros(x.shape[1], bool)
    moments, relations = estimate.moments, estimate.undetermined
    at_origin = moments.height_at_origin(relations)
    first = int(estimate.intercept)
    slopes = np.hstack([np.zeros((len(relations), first)), relations[:, first:]])
    # A relation holds only to the rounding of its columns, and to how they may be typed.
    rounding = 4 * moments.rounding[moments.terms].clip(1e-15)
    sizes = moments.gram.norms[moments.terms] / np.sqrt(moments.weight)
    means = moments.gram.products.hi[0] / moments.weight
    variances = moments.gram.products.hi.diagonal() / moments.weight - means**2
    spreads = np.sqrt(variances[moments.terms].clip(0.0))
    floor = np.broadcast_to(moments.floor, moments.rounding.shape)[moments.terms]
    slack = np.abs(relations) @ (rounding * sizes + 1e-7 * spreads + floor)
    slack = slack[:, None] + (np.abs(slopes) * rounding) @ abs(x)
    return np.asarray((np.abs(slopes @ x + at_origin[:, None]) > slack).any(0))
