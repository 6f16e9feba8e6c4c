"""A fit, to and from the file's schema. Loading builds only what is named here."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fitline.base.arrays import plain
from fitline.base.errors import FitlineError, quote
from fitline.design.binding import parse_extra
from fitline.design.recipe import Recipe, Role, roles_in
from fitline.design.sample import Sample
from fitline.estimate.covariance import Covariance, Sandwich
from fitline.estimate.fit import Fit
from fitline.estimate.groups import GroupedFit
from fitline.estimate.kinds import sandwich_for
from fitline.estimate.newey_west import NeweyWest
from fitline.estimate.posing import pose
from fitline.formula import tree
from fitline.formula.expressions import calculated, require_kinds
from fitline.formula.formula import Formula
from fitline.formula.functions import function_of
from fitline.formula.parser import parse
from fitline.formula.tree import Node
from fitline.solvers.contract import Descent, Downweighted, Loss, Path, Solution, Solver
from fitline.solvers.registry import SOLVERS
from fitline.sources.batch import Locator, Meaning
from fitline.storage import schema, summaries
from fitline.storage.arrays import pack, require, unpack

# The file's name for each part of a column's meaning.
MEANING = {
    "kind": "kind",
    "unit": "unit",
    "decimal": "decimal",
    "dates": "dates",
    "declared_levels": "levels",
    "doubtful_gaps": "doubtful",
    "spellings": "spellings",
    "separator": "separator",
    "headless_width": "headless_width",
    "numerals": "numerals",
    "span": "span",
}


def to_record(fit: Fit | GroupedFit) -> schema.Model:
    recipe, sample = fit.recipe, fit.sample
    results: dict[str, Any]
    if isinstance(fit, Fit):
        covariances = [fit.covariance]
        coefficients = dict(zip(fit.design.names, plain(fit.estimate.reported), strict=True))
        results = {"coefficients": coefficients, "estimate": _estimate(fit)}
        results["diagnostics"] = fit.diagnostics
    else:
        covariances = list(fit.covariances.values())
        results = {"group_covariances": {k: _covariance(c) for k, c in fit.covariances.items()}}
    se = "classical"  # which also stands for those that the clusters, the solver or σ imply
    if covariances and covariances[0].sandwich and Role.CLUSTER not in recipe.roles:
        se = covariances[0].name
    texts = {role: str(node) for role, node in recipe.expressions.items()}
    spec = schema.Spec(
        recipe.formula.text,
        fit.level,
        se,
        None if recipe.missing is None else tuple(recipe.missing),
        sample.seed,
        dict(recipe.learned),
        texts.get(Role.WEIGHT),
        texts.get(Role.FILTER),
        dict(recipe.baselines),
        recipe.errors_are_known,
    )
    return schema.Model(
        schema.FORMAT,
        schema.VERSION,
        recipe.formula.text,
        spec,
        [_column(recipe, name) for name in recipe.meanings],
        _estimator(fit.solver),
        summaries.to_record(sample),
        notes=sample.notes,
        tables=sample.fingerprints,
        **results,
    )


def _column(recipe: Recipe, name: str) -> schema.Column:
    roles = [str(role) for role, names in recipe.roles.items() if name in names]
    meaning = {ours: getattr(recipe.meanings[name], theirs) for ours, theirs in MEANING.items()}
    return schema.Column(name, roles, **meaning)


def _estimator(solver: Solver) -> schema.Estimator:
    if type(solver) not in SOLVERS:
        raise FitlineError(f"A model with the solver {quote(solver)} cannot be saved.")
    return schema.Estimator(solver.name, plain(solver.options()))


def _covariance(covariance: Covariance) -> schema.Covariance:
    lags = covariance.sandwich.lags if isinstance(covariance.sandwich, NeweyWest) else None
    meat, undefined = pack(covariance.meat), pack(covariance.undefined)
    return schema.Covariance(meat, covariance.df, undefined, lags, covariance.notes)


def _estimate(fit: Fit) -> schema.Estimate:
    solution, descent, path = fit.solution, None, None
    if run := solution.descent:
        descent = schema.Descent(
            pack(run.cost_history),
            run.least_cost,
            run.converged,
            float(run.learning_rate),
            run.momentum,
            pack(run.epochs_shown),
            pack(run.iterates),
        )
    if penalties := solution.path:
        cv_rmse = None if penalties.cv_rmse is None else pack(penalties.cv_rmse)
        path = schema.Path(pack(penalties.alphas), pack(penalties.slopes), cv_rmse)
    return schema.Estimate(
        pack(solution.coefficients),
        bool(solution.is_least_squares),
        bool(solution.keeps_aliased),
        solution.alpha,
        solution.cv_rmse,
        descent,
        path,
        None if fit.covariance.sandwich is None else _covariance(fit.covariance),
        solution.notes,
        list(map(_covariance, fit.stage_covariances)),
        None if solution.loss is None else _loss(solution.loss),
    )


def _loss(loss: Loss) -> schema.Loss:
    rows = [
        schema.Downweighted(place.source, place.unit, place.number(), weight)
        for place, weight in loss.downweighted
    ]
    return schema.Loss(loss.mean, pack(loss.meat), loss.scale, loss.n_downweighted, rows)


def _loss_of(record: schema.Loss, size: int) -> Loss:
    rows = (
        Downweighted(Locator(row.source, row.unit, [row.number]), row.weight)
        for row in record.downweighted
    )
    meat = unpack(record.meat, (size, size))
    return Loss(record.mean, meat, record.scale, record.n_downweighted, tuple(rows))


def from_record(model: schema.Model) -> Fit | GroupedFit:
    recipe, spec = recipe_of(model.spec, model.columns), model.spec
    summary, folds = summaries.from_record(model.summary, recipe)
    sample: Sample[Any] = Sample(recipe, summary, model.notes, folds, spec.seed, model.tables)
    solver = _solver_of(model.estimator)
    sandwich = sandwich_for(spec.se, recipe.roles.get(Role.CLUSTER, ()))
    if Role.GROUP in recipe.roles:
        return _grouped_fit(model, GroupedFit(sample, solver, spec.level), sandwich)
    if model.estimate is None:
        raise ValueError("it has no estimate")
    names, robust = sample.design.names, model.estimate.covariance
    solution = _solution_of(model.estimate, len(names), recipe.formula.intercept)
    require((solution.loss is None) == (solver.own_errors is None), "errors")
    fit = Fit.of(sample, pose(sample), solver, solution, spec.level)
    require((robust is None) == (sandwich is None), "errors")
    if robust is not None:
        stages = zip(model.estimate.first_stages, fit.first_stages, strict=True)
        fit = replace(
            fit,
            covariance=_covariance_of(robust, sandwich, len(names)),
            stage_covariances=[_covariance_of(c, sandwich, len(s.aliased)) for c, s in stages],
        )
    return replace(fit, diagnostics=model.diagnostics)


def recipe_of(spec: schema.Spec, columns: Sequence[schema.Column]) -> Recipe:
    def with_pi(node: Node) -> Node:
        if "pi" in meanings:
            return node
        return node.rewrite(lambda leaf: tree.PI if leaf == tree.name("pi") else leaf)

    meanings = {
        column.name: Meaning(**{theirs: getattr(column, ours) for ours, theirs in MEANING.items()})
        for column in columns
    }
    left, right = parse(spec.formula)
    formula = Formula.expand(with_pi(left), with_pi(right))
    roles = {role: [c.name for c in columns if role in c.roles] for role in Role}
    require({*Role} >= {role for column in columns for role in column.roles}, "roles")
    for role in roles_in(formula):  # which has them in its own order
        del roles[role]
    texts = {Role.WEIGHT: spec.weights, Role.FILTER: spec.where}
    computed = {
        role: with_pi(parse_extra(text, role)) for role, text in texts.items() if text is not None
    }
    for role, node in computed.items():
        require({*node.names()} == {*roles[role]}, "columns")
    numeric = formula.calculated | calculated(*computed.values())
    if Role.WEIGHT not in computed:
        numeric.update(roles[Role.WEIGHT])
    kinds = {name: meaning.kind for name, meaning in meanings.items()}
    for node in (*computed.values(), *formula.nodes):
        require_kinds(node, kinds)
    require(all(meanings[name].kind != "category" for name in numeric), "columns")
    for text, call in formula.learners.items():
        learner = function_of(call).learner
        require(learner and len(spec.learned[text]) == learner.size(call), "learned values")
    recipe = Recipe.of(
        formula, {r: names for r, names in roles.items() if names}, meanings, spec.missing
    )
    if spec.errors_are_known:
        require(len(roles[Role.WEIGHT]) == 1 and Role.WEIGHT not in computed, "columns")
        recipe = replace(recipe, errors_are_known=True)
    return replace(recipe, learned=spec.learned, expressions=computed, baselines=spec.baselines)


def _solver_of(estimator: schema.Estimator) -> Solver:
    for kind in SOLVERS:
        if kind.name == estimator.name:
            return kind(**estimator.options)
    raise ValueError(f"there is no solver {quote(estimator.name)}")


def _grouped_fit(model: schema.Model, fit: GroupedFit, sandwich: Sandwich | None) -> GroupedFit:
    require(not (fit.solver.needs_rows or fit.solver.needs_folds), "options")
    if sandwich is None:
        return fit
    covariances = {
        key: _covariance_of(model.group_covariances[key], sandwich, len(fit.member(k).design.names))
        for key, k in fit.index.items()
    }
    return replace(fit, covariances=covariances)


def _covariance_of(record: schema.Covariance, sandwich: Sandwich | None, size: int) -> Covariance:
    meat = unpack(record.meat, (size, size), finite=False)
    undefined = unpack(record.undefined, (size,), "|b1")
    if isinstance(sandwich, NeweyWest):
        require(record.lags is not None, "errors")
        sandwich = NeweyWest(record.lags)
    return Covariance(meat, record.df, sandwich, undefined, record.notes)


def _solution_of(record: schema.Estimate, size: int, intercept: bool) -> Solution:
    descent, path = None, None
    if run := record.descent:
        epochs = unpack(run.epochs_shown, (-1,), "<i8")
        descent = Descent(
            unpack(run.cost_history, (int(epochs.max()) + 1,)),
            run.least_cost,
            run.converged,
            run.learning_rate,
            run.momentum,
            epochs,
            unpack(run.iterates, (len(epochs), size)),
        )
    if penalties := record.path:
        alphas = unpack(penalties.alphas, (-1,))
        cv_rmse = None if penalties.cv_rmse is None else unpack(penalties.cv_rmse, alphas.shape)
        path = Path(alphas, unpack(penalties.slopes, (len(alphas), size - intercept)), cv_rmse)
    return Solution(
        unpack(record.coefficients, (size,)),
        record.is_least_squares,
        record.keeps_aliased,
        descent,
        record.alpha,
        path,
        record.cv_rmse,
        record.notes,
        None if record.loss is None else _loss_of(record.loss, size),
    )
