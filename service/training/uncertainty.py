"""Out-of-fold predictions, and the probabilities of a classifier that was stored without them."""

from typing import Any

import numpy as np

from api_schemas.options import CrossValidation
from service.errors import Invalid
from service.tables.table import Table
from service.training.calibration import calibration_of_format_1
from service.training.fitted import Fitted, State, recall
from service.training.problem import Problem
from solvers import Block, Floats, Validation, out_of_fold

_FOLDS = 10


def derive_uncertainty(
    table: Table, description: dict[str, Any], state: State, params: None = None
) -> State:
    return uncertainty_of(recall(table, description, state))


def uncertainty_of(fitted: Fitted) -> State:
    problem = fitted.problem
    assert problem.classes is not None
    return calibration_of_format_1(held_out_predictions(fitted), problem.classes, problem.weights)


def held_out_predictions(fitted: Fitted) -> Floats:
    """For each training row, on the fitted scale, from a refit that did not see it."""
    problem = fitted.problem
    with problem.solving():
        return out_of_fold(problem.rows, problem.config, fitted.fit, validation_for(problem))


def validation_for(problem: Problem) -> Validation:
    """The spec's own, or else the best that is cheap."""
    if problem.validation is not None:
        return problem.validation
    if problem.rows.count < 2:
        raise Invalid("too_few_rows", "One row cannot be validated. Train on more rows.")
    few = problem.rows.count if problem.classes is None else np.bincount(problem.classes).max()
    loo = problem.has_exact_loo or few <= _FOLDS
    return problem.validation_by(CrossValidation(folds="loo" if loo else _FOLDS))


def targets(problem: Problem) -> Floats:
    """The training rows' outputs, on the fitted scale."""
    return np.concatenate(list(problem.rows.map(_outputs)))


def _outputs(block: Block) -> Floats:
    return block.y
