"""The functions that users call. Each builds a `Spec` and calls `run`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Never, cast

from fitline.base.errors import FitlineError
from fitline.base.habits import require_options
from fitline.design.arrays import bind_arrays
from fitline.design.recipe import Role
from fitline.estimate.fit import Fit
from fitline.estimate.groups import GroupedFit
from fitline.estimate.kinds import StandardErrors
from fitline.fitting.run import run
from fitline.fitting.spec import DEFAULT_LEVEL, Spec
from fitline.model import Comparison, GroupedModel, Model, wrap
from fitline.solvers.contract import Solver
lazy from fitline.base.files import PathLike
lazy from fitline.fitting import merging
lazy from fitline.fitting.rolling import Window, prepare
lazy from fitline.output.rolling import RollingFit
lazy from fitline.storage import file


def fit(
    data: Any,
    formula: str | None = None,
    *,
    weights: str | None = None,
    sigma: str | None = None,
    where: str | None = None,
    baseline: Mapping[str, Any] | None = None,
    solver: Solver | None = None,
    se: StandardErrors = "classical",
    cluster: str | Sequence[str] | None = None,
    lags: int | None = None,
    time: str | None = None,
    level: float = DEFAULT_LEVEL,
    cv: int | None = None,
    seed: int | None = None,
    diagnostics: bool = False,
    client: Any = None,
    **reading: Any,
) -> Model:
    """Fit a linear model to files, a table, a dict of columns, or an iterator of tables.

    Without a formula, the last column is fitted on all the others. `reading` settles an
    ambiguous file: `separator`, `decimal`, `encoding`, `header`, `skip`, `rows`, `sheet`,
    `missing` and `dates`.

    >>> fit({"area": [50, 70, 90], "price": [110, 150, 190]}, "price ~ area").coefficients
    {'(Intercept)': 10.0, 'area': 2.0}
    """
    if "by" in reading:
        raise FitlineError("For a fit to each group, call fit_groups.")
    spec = Spec.of(
        formulas=_listed(formula),
        weights=weights,
        sigma=sigma,
        where=where,
        baseline=baseline,
        solver=solver,
        se=se,
        cluster=cluster,
        lags=lags,
        time=time,
        level=level,
        cv=cv,
        seed=seed,
        diagnostics=diagnostics,
        client=client,
        **reading,
    )
    return Model(cast(Fit, run(data, spec)[0].fit))


def _listed(formula: str | None) -> list[str]:
    if isinstance(formula, list | tuple):
        raise FitlineError("For several formulas, call fit_each.")
    return [] if formula is None else [formula]


def fit_each(data: Any, formulas: Sequence[str], **options: Any) -> Comparison:
    """Fit several formulas from one reading, to the rows that all of them can use.

    The options are those of `fit`.

    >>> data = {"x": [1, 2, 3, 4], "y": [3, 5, 6, 9]}
    >>> fit_each(data, ["y ~ 1", "y ~ x"]).tests[1]["df"]
    1
    """
    if not (isinstance(formulas, list | tuple) and formulas) or "by" in options:
        raise FitlineError("fit_each takes a list of formulas, and no groups.")
    runs = run(data, Spec.of(formulas=formulas, **options))
    return Comparison([Model(cast(Fit, each.fit)) for each in runs], together=True)


def compare(models: Iterable[Model]) -> Comparison:
    """Models side by side, with an F test between neighbours where one is within the other."""
    given = list(models) if isinstance(models, Iterable) else []
    if len(given) < 2 or not all(isinstance(model, Model) for model in given):
        raise FitlineError("compare takes two models or more, none of which is grouped.")
    return Comparison(given)


def fit_arrays(
    X: Any,  # noqa: N803
    y: Any,
    *,
    weights: Any = None,
    sigma: Any = None,
    names: Sequence[str] | None = None,
    intercept: bool = True,
    solver: Solver | None = None,
    se: StandardErrors = "classical",
    cluster: Any = None,
    lags: int | None = None,
    level: float = DEFAULT_LEVEL,
    cv: int | None = None,
    seed: int | None = None,
    diagnostics: bool = False,
    client: Any = None,
    **others: Never,
) -> Model:
    """Fit y on the columns of X, which is not copied. Rows that hold NaN are dropped.

    The options are those of `fit`, but `weights`, `sigma` and `cluster` are vectors. For
    two-way clusters, `cluster` has two columns.

    >>> fit_arrays([[0, 0], [1, 0], [0, 1]], [1, 3, 4]).coefficients
    {'(Intercept)': 1.0, 'x1': 2.0, 'x2': 3.0}
    """
    require_options(others, list(fit_arrays.__kwdefaults__ or ()))
    binding = bind_arrays(X, {"y": y}, names, intercept, weights, cluster, sigma)
    spec = Spec.of(
        weights=None if weights is None else binding.recipe.weights,
        sigma=binding.recipe.sigma,
        solver=solver,
        se=se,
        cluster=binding.recipe.roles.get(Role.CLUSTER),
        lags=lags,
        level=level,
        cv=cv,
        seed=seed,
        diagnostics=diagnostics,
        client=client,
    )
    return Model(cast(Fit, run(binding, spec)[0].fit))


def fit_groups(data: Any, formula: str | None = None, *, by: str, **options: Any) -> GroupedModel:
    """Fit each group of rows on its own, in one pass. `.table` has all the coefficients.

    The options are those of `fit`.

    >>> data = {"store": list("aabb"), "x": [0, 1, 0, 1], "y": [1, 2, 1, 5]}
    >>> fit_groups(data, "y ~ x", by="store")["b"].coefficients["x"]
    4.0
    """
    if by is None:
        raise FitlineError("by= takes the name of a column.")
    spec = Spec.of(formulas=_listed(formula), by=by, **options)
    return GroupedModel(cast(GroupedFit, run(data, spec)[0].fit))


def fit_rolling(
    data: Any,
    formula: str | None = None,
    *,
    window: Window,
    time: str | None = None,
    **options: Any,
) -> RollingFit:
    """Fit each `window` of so many rows, or with "all" all the rows so far, in order of `time`.

    The options are `by`, `weights`, `where`, `baseline`, and those for reading.

    >>> data = {"x": [0, 1, 2, 3], "y": [0, 1, 2, 9]}
    >>> fit_rolling(data, "y ~ x", window=3)["x"].round(9).to_list()
    [1.0, 4.0]
    """
    return RollingFit(prepare(data, _listed(formula), window, {"time": time, **options}))


def load(path: PathLike) -> Model | GroupedModel:
    """Open a saved model."""
    return wrap(file.load(path))


def merge[M: (Model, GroupedModel)](models: Iterable[M]) -> M:
    """One model of all the rows that these were fitted to.

    >>> merge([fit_arrays([1], [3]), fit_arrays([2], [5])]).coefficients
    {'(Intercept)': 1.0, 'x': 2.0}
    """
    given = list(models) if isinstance(models, Iterable) else []
    if not given or not all(isinstance(model, Model | GroupedModel) for model in given):
        raise FitlineError("merge takes a list of models.")
    return type(given[0])(merging.merge([model._fit for model in given]))
