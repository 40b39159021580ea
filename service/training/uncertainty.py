"""Out-of-fold predictions, and the probabilities of a classifier that was stored without them."""

from typing import Any

import numpy as np

from service.tables.table import Table
from service.training.calibration import calibration_of_format_1
from service.training.data import TrainingData
from service.training.fitted import Fitted, State, load_fitted
from solvers import Block, Floats, Validation, out_of_fold


def derive_uncertainty(
    table: Table, description: dict[str, Any], state: State, params: None = None
) -> State:
    return uncertainty_of(load_fitted(table, description, state))


def uncertainty_of(fitted: Fitted) -> State:
    data = fitted.data
    assert data.classes is not None
    return calibration_of_format_1(held_out_predictions(fitted), data.classes, data.weights)


def held_out_predictions(fitted: Fitted) -> Floats:
    """For each training row, on the fitted scale, from a refit that did not see it."""
    data = fitted.data
    with data.solving():
        return out_of_fold(data.rows, data.config, fitted.fit, validation_for(data))


def validation_for(data: TrainingData) -> Validation:
    return data.validation_or_default


def targets(data: TrainingData) -> Floats:
    """The training rows' outputs, on the fitted scale."""
    return np.concatenate(list(data.rows.map(_outputs)))


def _outputs(block: Block) -> Floats:
    return block.y
