"""The functions that users call."""

from collections.abc import Iterable, Sequence
from typing import Any

from fitline import fitting, grouping, merging, storage
from fitline.base.errors import FitlineError
from fitline.base.files import PathLike
from fitline.design.binding import Binding, bind, plain_recipe
from fitline.fitting import Plan
from fitline.model import GroupedModel, Model, wrap
from fitline.residuals.examine import Wanted
from fitline.solvers.exact import Exact
from fitline.solvers.solution import Solver
from fitline.sources.arrays import ArraySource, aligned, columns_of, default_names, names_of
from fitline.sources.options import ReadOptions


def fit(
    data: Any,
    formula: str | None = None,
    *,
    weights: str | None = None,
    solver: Solver | None = None,
    se: str = "classical",
    cluster: str | None = None,
    level: float = 0.95,
    cv: int | None = None,
    seed: int | None = None,
    diagnostics: bool = False,
    client: Any = None,
    **reading: Any,
) -> Model:
    """Fit a linear model to files, a table, a dict of columns, or an iterator of tables.

    Without a formula, the last column is fitted on all the others. `reading` settles an
    ambiguous file: `separator`, `decimal`, `encoding`, `header`, `skip`, `sheet`, `missing`
    and `dates`.

    >>> fit({"area": [50, 70, 90], "price": [110, 150, 190]}, "price ~ area").coefficients
    {'(Intercept)': 10.0, 'area': 2.0}
    """
    plan = Plan(solver or Exact(), Wanted(se, cluster, diagnostics), level, cv, seed, client)
    keys = [] if cluster is None else [cluster]
    binding = bind(data, formula, ReadOptions.of(reading), weights, keys, plan.rereads)
    return Model(fitting.fit(binding, plan)[0])


def fit_arrays(
    X: Any,  # noqa: N803
    y: Any,
    *,
    weights: Any = None,
    names: Sequence[str] | None = None,
    intercept: bool = True,
    solver: Solver | None = None,
    se: str = "classical",
    level: float = 0.95,
    cv: int | None = None,
    seed: int | None = None,
) -> Model:
    """Fit y on the columns of X, which is not copied. Rows that hold NaN are dropped.

    >>> fit_arrays([[0, 0], [1, 0], [0, 1]], [1, 3, 4]).coefficients
    {'(Intercept)': 1.0, 'x1': 2.0, 'x2': 3.0}
    """
    plan = Plan(solver or Exact(), Wanted(se), level, cv, seed)
    names = names_of(X) if names is None else names
    return Model(fitting.fit(bind_arrays(X, {"y": y}, weights, names, intercept), plan)[0])


def bind_arrays(
    x: Any, responses: dict[str, Any], weights: Any, names: Iterable[Any] | None, intercept: bool
) -> Binding:
    columns = columns_of(x)
    predictors = default_names(len(columns)) if names is None else [str(name) for name in names]
    if len({*predictors}) != len(columns) or len(predictors) != len(columns):
        raise FitlineError(f"names must hold {len(columns)} different names, one a column.")
    vectors = {}
    for name, vector in (
        responses if weights is None else responses | {"weights": weights}
    ).items():
        while name in predictors:
            name += "_"  # noqa: PLW2901
        vectors[name] = vector
    others = tuple(vectors)
    weighted = None if weights is None else others[-1]
    recipe = plain_recipe(tuple(predictors), others[: len(responses)], bool(intercept), weighted)
    return Binding(
        recipe, ArraySource.of(dict(zip(predictors, columns, strict=True)), aligned(x, vectors))
    )


def fit_groups(
    data: Any,
    formula: str | None = None,
    *,
    by: str,
    weights: str | None = None,
    solver: Solver | None = None,
    se: str = "classical",
    cluster: str | None = None,
    level: float = 0.95,
    client: Any = None,
    **reading: Any,
) -> GroupedModel:
    """Fit each group of rows on its own, in one pass. `.table` has all the coefficients.

    >>> data = {"store": list("aabb"), "x": [0, 1, 0, 1], "y": [1, 2, 1, 5]}
    >>> fit_groups(data, "y ~ x", by="store")["b"].coefficients["x"]
    4.0
    """
    plan = Plan(solver or Exact(), Wanted(se, cluster), level, client=client)
    grouping.require_groupable(plan)
    keys = [by] if cluster is None else [by, cluster]
    binding = bind(data, formula, ReadOptions.of(reading), weights, keys, plan.rereads)
    return GroupedModel(grouping.fit_groups(binding, by, plan))


def load(path: PathLike) -> Any:
    """Open a saved `Model` or `GroupedModel`."""
    return wrap(storage.load(path))


def merge(models: Iterable[Any]) -> Any:
    """One model of all the rows that these were fitted to.

    >>> merge([fit_arrays([1], [3]), fit_arrays([2], [5])]).coefficients
    {'(Intercept)': 1.0, 'x': 2.0}
    """
    models = list(models) if isinstance(models, Iterable) else []
    if models and all(isinstance(model, Model) for model in models):
        return Model(merging.merge([model.fitted for model in models]))
    if models and all(isinstance(model, GroupedModel) for model in models):
        return GroupedModel(merging.merge_groups([model.fitted for model in models]))
    raise FitlineError("merge takes a list of models, either all grouped or none.")
