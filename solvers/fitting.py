"""The solvers' entry points: fit a model, trace its path, and predict rows that it has not seen."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from solvers import grids, leave_one_out
from solvers.accumulate import Groups
from solvers.arrays import Floats, Indices, Mask
from solvers.cross_validation import CrossValidator
from solvers.finishing import finish
from solvers.layouts import layout_of
from solvers.objective import lanes_of
from solvers.paths import path_of
from solvers.recipe import Folds, Progress, Recipe, Validation
from solvers.results import Fit, Path
from solvers.ridge import MAX_SPARSE_KERNEL, decompose
from solvers.rows import Block, Rows
from solvers.scaling import Scaling, chunks
from solvers.selection import Search
from solvers.study import Fold, prepare
from solvers.threads import on_threads, serial_blas
from solvers.tracing import STEPWISE, matching_steps, relaxed, steps, traces
from solvers.validation import for_new_rows, residuals

LARGE_FACTOR = 1500  # rows and columns


def fit(
    rows: Rows,
    recipe: Recipe,
    validation: Validation = None,
    progress: Progress | None = None,
    path_limit: float = np.inf,
    known: Groups | None = None,
) -> Fit:
    """The recipe's model on all the rows, at the point that the validation favours.

    A path of more than `path_limit` coefficients is left out, which spares working them out.
    Where the layout is a Gram matrix, the folds' moments, if `known`, spare the pass over the rows.
    """
    report = progress or (lambda done: None)
    reading = min(0.9, rows.count / (rows.count + 50 * rows.terms + 1))  # its share of the time
    folds = validation if isinstance(validation, Folds) else None

    def solved(done: float) -> None:
        report(reading + done * (1 - reading))

    with blas_for(rows) if recipe.method in ("ols", "ridge") else serial_blas():
        study = prepare(rows, recipe, folds, lambda done: report(done * reading), known)
        search = Search(
            study.whole, recipe, CrossValidator(study, rows.categories, solved), validation == "loo"
        )
        return finish(study.whole, recipe, *search.choose(), path_limit)


def trace(
    rows: Rows,
    recipe: Recipe,
    through: float | None = None,
    low: float | None = None,
    high: float | None = None,
) -> Path:
    """The path on the recipe's alphas and `through`. A count of alphas spans `low` to `high`.

    OLS gets the ridge path that ends at it. A stepwise method gets its own steps, except that
    LARS can be read at any alphas that are listed.
    """
    problem, l1_ratio = prepare(rows, recipe).whole, recipe.l1_ratios[0]
    if recipe.method in STEPWISE:
        if (
            recipe.method == "lars"
            and not isinstance(recipe.alphas, int)
            and len(recipe.alphas) > 1
        ):
            alphas = grids.descending(recipe.alphas)
            return path_of(
                problem, recipe, matching_steps(problem, recipe, alphas, np.arange(0)), 1.0
            )
        return path_of(problem, recipe, steps(problem, recipe, low or 0.0), 1.0)
    if recipe.method == "ols":
        recipe, through = replace(recipe, method="ridge"), None if low else 0.0
    if isinstance(recipe.alphas, int):
        top, bottom = grids.automatic_range(problem, recipe, l1_ratio)
        first = high or max(top, through or 0.0, 10 * (low or 0.0))
        last = low or min(
            bottom, through or np.inf, first * bottom / top if first < top else np.inf
        )
        alphas = grids.grid(first, last, recipe.alphas)
        if through is not None and (high or np.inf) >= through >= (low or 0.0):
            # It takes the place of its nearest neighbour, so that the count holds.
            alphas[np.abs(np.log(alphas / through)).argmin() if through else -1] = through
    else:
        alphas = np.array(recipe.alphas, float)
    found = traces([problem], recipe, grids.descending(alphas), l1_ratio)[0]
    return path_of(problem, recipe, relaxed(problem, recipe, found)[0], l1_ratio)


def out_of_fold(
    rows: Rows, recipe: Recipe, fit: Fit, validation: Validation, chosen: Mask | None = None
) -> Floats:
    """Each row's prediction, or each chosen one's, by a refit that did not see it."""
    alphas = np.array([fit.alpha or 0.0])
    if not isinstance(validation, Folds):
        problem = prepare(rows, recipe).whole
        lane = lanes_of(problem, recipe, alphas, fit.l1_ratio)[0]
        strength = float(lane.strengths[0, 1])
        return leave_one_out.predictions(
            problem, decompose(problem, lane.penalty.l2, lane.strengths[:, 1]), strength, chosen
        )
    recipe = replace(recipe, relax=(fit.relax,))

    wanted = np.ones(rows.count, bool) if chosen is None else chosen

    def predict(build: Callable[[], Fold], label: int) -> Floats:
        if not (kept := wanted[validation.labels == label]).any():
            return np.empty((0, rows.outputs))
        fold = build()
        problem = fold.problem
        if recipe.method in STEPWISE:
            found = matching_steps(problem, recipe, alphas, np.array([fit.selected or 0]))
        else:
            [found] = relaxed(problem, recipe, traces([problem], recipe, alphas, fit.l1_ratio)[0])
        model = for_new_rows(problem.scaling, rows.categories, found.terms, found.b)
        held_out = fold.held_out() if kept.all() else fold.held_out().selected(kept)
        return np.concatenate(list(held_out.map(partial(_predictions, problem.scaling, *model))))

    labels = validation.labels[wanted]
    predictions = np.full((len(labels), rows.outputs), np.nan)
    study = prepare(rows, recipe, validation)
    calls = [
        partial(predict, build, validation.validating(fold))
        for fold, build in enumerate(study.folds)
    ]
    for fold, own in enumerate(on_threads(calls, study.plan.threads)):
        predictions[labels == validation.validating(fold)] = own
    return predictions


def blas_for(rows: Rows) -> AbstractContextManager[None]:
    """Only a large factorisation repays waking BLAS's threads, and their spinning afterwards."""
    return nullcontext() if min(rows.count, rows.terms) >= LARGE_FACTOR else serial_blas()


def needs_all_rows(rows: Rows) -> bool:
    """Whether a fit holds the rows in memory, rather than reading them a part at a time."""
    return layout_of(rows) != "gram"


def can_leave_one_out(rows: Rows) -> bool:
    return layout_of(rows) != "sparse" or rows.count <= MAX_SPARSE_KERNEL


def _predictions(scaling: Scaling, terms: Indices, coefficients: Floats, block: Block) -> Floats:
    pieces = chunks(block, block.dense.shape[1])
    return block.y - np.concatenate(
        [residuals(scaling, terms, coefficients, own)[:, 0] for own in pieces]
    )
