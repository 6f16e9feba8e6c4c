"""Linear regression from one pass over the rows.

>>> import fitline
>>> fitline.fit({"x": [1, 2, 3], "y": [3, 5, 7]}, "y ~ x").coefficients
{'(Intercept)': 1.0, 'x': 2.0}
"""

from fitline.base.errors import FitlineError
lazy from fitline.api import (
    compare,
    fit,
    fit_arrays,
    fit_each,
    fit_groups,
    fit_rolling,
    load,
    merge,
)
lazy from fitline.model import Comparison, GroupedModel, Model
lazy from fitline.solvers.exact import Exact
lazy from fitline.solvers.gradient_descent import GradientDescent
lazy from fitline.solvers.huber import Huber
lazy from fitline.solvers.nonnegative import NonNegative
lazy from fitline.solvers.penalised import ElasticNet, Lasso, Ridge
lazy from fitline.solvers.quantile import Quantile
lazy from fitline.solvers.sgd import SGD

__version__ = "0.2.0"
__all__ = [
    "SGD",
    "Comparison",
    "ElasticNet",
    "Exact",
    "FitlineError",
    "GradientDescent",
    "GroupedModel",
    "Huber",
    "Lasso",
    "Model",
    "NonNegative",
    "Quantile",
    "Ridge",
    "compare",
    "fit",
    "fit_arrays",
    "fit_each",
    "fit_groups",
    "fit_rolling",
    "load",
    "merge",
]
