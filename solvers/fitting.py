"""The solvers' entry points: fit a model, trace its path, and predict rows that it has not seen."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from solvers.arrays import Floats, Indices, Mask
from solvers.config import FitConfig, Folds, Progress, Validation
from solvers.data.accumulation import Groups
from solvers.data.rows import Block, Rows
from solvers.data.scaling import Scaling, chunks
from solvers.quadratic import leave_one_out
from solvers.quadratic.fold_problems import Fold, make_problems
from solvers.quadratic.layouts import layout_of
from solvers.quadratic.path import STEPWISE, matching_steps, relaxed, solve_paths, steps
from solvers.quadratic.ridge import MAX_SPARSE_KERNEL, decompose
from solvers.quadratic.squared_errors import for_new_rows, residuals
from solvers.quadratic.subproblem import subproblems_of
from solvers.results import Fit, Path
from solvers.selection import grids
from solvers.selection.cross_validation import CrossValidator
from solvers.selection.finishing import finish
from solvers.selection.paths import path_of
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
    """The config's model on all the rows, at the point that the validation favours.

    A path of more than `path_limit` coefficients is left out, which spares working them out.
    Where the layout is a Gram matrix, the folds' moments, if `known`, spare the pass over the rows.
    """
    report = progress or (lambda done: None)
    reading = min(0.9, rows.count / (rows.count + 50 * rows.terms + 1))  # its share of the time
    folds = validation if isinstance(validation, Folds) else None

    def solved(done: float) -> None:
        report(reading + done * (1 - reading))

    with blas_for(rows) if config.method in ("ols", "ridge") else serial_blas():
        fold_problems = make_problems(
            rows, config, folds, lambda done: report(done * reading), known
        )
        search = Search(
            fold_problems.whole,
            config,
            CrossValidator(fold_problems, rows.categories, solved),
            validation == "loo",
        )
        return finish(fold_problems.whole, config, *search.choose(), path_limit)


def trace(
    rows: Rows,
    config: FitConfig,
    through: float | None = None,
    low: float | None = None,
    high: float | None = None,
) -> Path:
    """The path on the config's alphas and `through`. A count of alphas spans `low` to `high`.

    OLS gets the ridge path that ends at it. A stepwise method gets its own steps, except that
    LARS can be read at any alphas that are listed.
    """
    problem, l1_ratio = make_problems(rows, config).whole, config.l1_ratios[0]
    if config.method in STEPWISE:
        if (
            config.method == "lars"
            and not isinstance(config.alphas, int)
            and len(config.alphas) > 1
        ):
            alphas = grids.descending(config.alphas)
            return path_of(
                problem, config, matching_steps(problem, config, alphas, np.arange(0)), 1.0
            )
        return path_of(problem, config, steps(problem, config, low or 0.0), 1.0)
    if config.method == "ols":
        config, through = replace(config, method="ridge"), None if low else 0.0
    if isinstance(config.alphas, int):
        top, bottom = grids.automatic_range(problem, config, l1_ratio)
        first = high or max(top, through or 0.0, 10 * (low or 0.0))
        last = low or min(
            bottom, through or np.inf, first * bottom / top if first < top else np.inf
        )
        alphas = grids.grid(first, last, config.alphas)
        if through is not None and (high or np.inf) >= through >= (low or 0.0):
            # It takes the place of its nearest neighbour, so that the count holds.
            alphas[np.abs(np.log(alphas / through)).argmin() if through else -1] = through
    else:
        alphas = np.array(config.alphas, float)
    found = solve_paths([problem], config, grids.descending(alphas), l1_ratio)[0]
    return path_of(problem, config, relaxed(problem, config, found)[0], l1_ratio)


def out_of_fold(
    rows: Rows, config: FitConfig, fit: Fit, validation: Validation, chosen: Mask | None = None
) -> Floats:
    """Each row's prediction, or each chosen one's, by a refit that did not see it."""
    alphas = np.array([fit.alpha or 0.0])
    if not isinstance(validation, Folds):
        problem = make_problems(rows, config).whole
        subproblem = subproblems_of(problem, config, alphas, fit.l1_ratio)[0]
        strength = float(subproblem.strengths[0, 1])
        return leave_one_out.predictions(
            problem,
            decompose(problem, subproblem.penalty.l2, subproblem.strengths[:, 1]),
            strength,
            chosen,
        )
    config = replace(config, relax=(fit.relax,))

    wanted = np.ones(rows.count, bool) if chosen is None else chosen

    def predict(build: Callable[[], Fold], label: int) -> Floats:
        if not (kept := wanted[validation.labels == label]).any():
            return np.empty((0, rows.outputs))
        fold = build()
        problem = fold.problem
        if config.method in STEPWISE:
            found = matching_steps(problem, config, alphas, np.array([fit.selected or 0]))
        else:
            [found] = relaxed(
                problem, config, solve_paths([problem], config, alphas, fit.l1_ratio)[0]
            )
        model = for_new_rows(problem.scaling, rows.categories, found.terms, found.b)
        held_out = fold.held_out() if kept.all() else fold.held_out().selected(kept)
        return np.concatenate(list(held_out.map(partial(_predictions, problem.scaling, *model))))

    labels = validation.labels[wanted]
    predictions = np.full((len(labels), rows.outputs), np.nan)
    fold_problems = make_problems(rows, config, validation)
    calls = [
        partial(predict, build, validation.validating(fold))
        for fold, build in enumerate(fold_problems.folds)
    ]
    for fold, own in enumerate(on_threads(calls, fold_problems.plan.threads)):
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
