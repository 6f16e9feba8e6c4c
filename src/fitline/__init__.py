"""Linear regression from one pass over the rows.

>>> import fitline
>>> fitline.fit({"x": [1, 2, 3], "y": [3, 5, 7]}, "y ~ x").coefficients
{'(Intercept)': 1.0, 'x': 2.0}
"""

import importlib
from typing import TYPE_CHECKING, Any

from fitline.base.errors import FitlineError

if TYPE_CHECKING:
    from fitline.api import compare, fit, fit_arrays, fit_each, fit_groups, fit_rolling, load, merge
    from fitline.model import Comparison, GroupedModel, Model
    from fitline.solvers.exact import Exact
    from fitline.solvers.gradient_descent import GradientDescent
    from fitline.solvers.huber import Huber
    from fitline.solvers.nonnegative import NonNegative
    from fitline.solvers.penalised import ElasticNet, Lasso, Ridge
    from fitline.solvers.quantile import Quantile
    from fitline.solvers.sgd import SGD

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

# Names load on first use, so that `fitline --help` does not wait for NumPy.
_HOMES = {
    **dict.fromkeys(["fit", "fit_arrays", "fit_each", "fit_groups", "fit_rolling"], "api"),
    **dict.fromkeys(["compare", "load", "merge"], "api"),
    **dict.fromkeys(["Comparison", "GroupedModel", "Model"], "model"),
    **dict.fromkeys(["ElasticNet", "Lasso", "Ridge"], "solvers.penalised"),
    "Exact": "solvers.exact",
    "GradientDescent": "solvers.gradient_descent",
    "Huber": "solvers.huber",
    "NonNegative": "solvers.nonnegative",
    "Quantile": "solvers.quantile",
    "SGD": "solvers.sgd",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fitline' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"fitline.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
