"""The solvers' entry points: fit a model, trace its path, and predict rows that it has not seen."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from solvers.arrays import Floats, Mask
from solvers.config import FitConfig, Progress
from solvers.data.accumulation import Groups
from solvers.data.folds import Folds, Validation
from solvers.data.rows import Block, Rows
from solvers.errors import Unsolvable
from solvers.objectives.choice import objective_for
from solvers.objectives.least_squares import LeastSquares
from solvers.objectives.objective import Objective
from solvers.objectives.stepwise import Stepwise
from solvers.quadratic.fold_problems import FoldProblems, make_problems
from solvers.results import Fit, Path, Points
from solvers.selection import grids
from solvers.selection.cross_validation import CrossValidator
from solvers.selection.finishing import finish, finished_path
from solvers.selection.search import Search
from solvers.threads import on_threads, serial_blas

LARGE_FACTOR = 1500  # rows and columns


def fit(
    rows: Rows,
    config: FitConfig,
    validation: Validation = None,
    progress: Progress | None = None,
    path_limit: float = np.inf,
    known: Groups | None = None,
) -> Fit:
    """The model on all the rows, at the point that the validation favours.

    A path of more than `path_limit` coefficients is left out, which spares working them out.
    Where the layout is a Gram matrix, the folds' moments, if `known`, spare the pass over the rows.
    """
    report = progress or (lambda done: None)
    reading = min(0.9, rows.count / (rows.count + 50 * rows.terms + 1))  # its share of the time
    folds = validation if isinstance(validation, Folds) else None

    def solved(done: float) -> None:
        report(reading + done * (1 - reading))

    with _blas(rows, config):
        problems = make_problems(rows, config, folds, lambda done: report(done * reading), known)
        objective = objective_for(problems.whole, config)
        validator = CrossValidator(objective, problems, solved)
        search = Search(objective, config, validator, validation == "loo")
        found = finish(objective, *search.choose(), path_limit)
        if found.curve is None or config.metric == "deviance":
            return found
        if np.isnan(found.curve.mean).all():
            raise Unsolvable("No fold holds both classes, so there is no AUC. Use fewer folds.")
        return replace(found, loss_beside_metric=_cv_loss(found, config, problems))


def _cv_loss(found: Fit, config: FitConfig, problems: FoldProblems) -> tuple[float, float]:
    by_loss = replace(config, metric="deviance", relax=(found.relax,))
    validator = CrossValidator(objective_for(problems.whole, by_loss), problems, lambda done: None)
    [curve] = validator.run(found.point, whole=False)[1]
    return float(curve.mean[0]), float(curve.se[0])


def fit_path(
    rows: Rows,
    config: FitConfig,
    through: float | None = None,
    low: float | None = None,
    high: float | None = None,
) -> Path:
    """The path on the config's alphas and `through`. A count of alphas spans `low` to `high`.

    An unpenalised fit gets the ridge path that ends at it. A stepwise method gets its own steps,
    except that LARS can be read at any alphas that are listed.
    """
    if config.method == "ols":
        config, through = replace(config, method="ridge"), None if low else 0.0
    with _blas(rows, config):
        objective, l1_ratio = objective_on(rows, config), config.l1_ratios[0]
        alphas = np.array(() if isinstance(config.alphas, int) else config.alphas, float)
        if isinstance(objective, Stepwise) and (config.method != "lars" or len(alphas) < 2):
            return finished_path(objective, objective.certified(objective.steps(low or 0.0), 1.0))
        if isinstance(config.alphas, int):
            automatic = objective.alpha_range(l1_ratio)
            alphas = grids.grid_through(automatic, config.alphas, through, low, high)
        points = Points(grids.descending(alphas), l1_ratio)
        return finished_path(objective, objective.certified_path(points))


def out_of_fold(
    rows: Rows, config: FitConfig, fit: Fit, validation: Validation, chosen: Mask | None = None
) -> Floats:
    """The linear predictor of each row, or each chosen one, from a refit that did not see it."""
    config = replace(config, relax=(fit.relax,))
    if not isinstance(validation, Folds):
        whole = LeastSquares(make_problems(rows, config).whole, config)
        return whole.leave_one_out_predictions(fit.point, chosen)
    wanted = np.ones(rows.count, bool) if chosen is None else chosen

    def predict(index: int) -> Floats:
        if not (kept := wanted[validation.labels == validation.validating(index)]).any():
            return np.empty((0, rows.outputs))
        fold = problems.folds[index]()
        predictor = refit(objective_for(fold.problem, config), fit.point)
        held_out = fold.held_out.rows()
        held_out = held_out if kept.all() else held_out.selected(kept)
        return np.concatenate(list(held_out.map(predictor)))[:, 0]

    labels, problems = validation.labels[wanted], make_problems(rows, config, validation)
    predictions = np.full((len(labels), rows.outputs), np.nan)
    calls = [partial(predict, index) for index in range(validation.count)]
    for index, found in enumerate(on_threads(calls, problems.plan.threads)):
        predictions[labels == validation.validating(index)] = found
    return predictions


def refit(objective: Objective, points: Points) -> Callable[[Block], Floats]:
    """Solves at the points, and gives the function from rows to their linear predictors there."""
    return objective.predictor(objective.path(points)[0])


def objective_on(rows: Rows, config: FitConfig) -> Objective:
    return objective_for(make_problems(rows, config).whole, config)


def blas_for(rows: Rows) -> AbstractContextManager[None]:
    """Only a large factorisation repays waking BLAS's threads, and their spinning afterwards."""
    return nullcontext() if min(rows.count, rows.terms) >= LARGE_FACTOR else serial_blas()


def _blas(rows: Rows, config: FitConfig) -> AbstractContextManager[None]:
    return blas_for(rows) if config.method in ("ols", "ridge") else serial_blas()
