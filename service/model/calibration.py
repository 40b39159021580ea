"""Gives a classifier's probabilities: a softmax of `slope·score + shift`.

A ridge classifier learns the slope and the shifts (Platt, 1999). A family's link fixes them.
"""

from typing import Any

import numpy as np
from scipy.special import expit

from service.model.decision import class_scores
from solvers import Floats

Calibration = dict[str, Any]  # `slope`, and `shifts` with one for each class


def calibration_of_link(outputs: int) -> Calibration:
    """Returns the softmax itself or, for one output, the logistic function."""
    slope = 0.5 if outputs == 1 else 1.0
    return {"method": "link", "slope": slope, "shifts": np.zeros(max(outputs, 2))}


def probabilities_of(calibration: Calibration, scores: Floats) -> Floats:
    """Returns an array of shape (rows, classes)."""
    if calibration["method"] == "link" and scores.shape[1] == 1:
        # This shortcut keeps one row as quick as a regression's.
        return expit(class_scores(scores))
    return np.exp(log_probabilities(calibration, scores))


def log_probabilities(calibration: Calibration, scores: Floats) -> Floats:
    logits = class_scores(scores).clip(-1e100, 1e100)
    logits *= calibration["slope"]
    logits += calibration["shifts"]
    logits -= logits.max(axis=1, keepdims=True)
    logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
    return logits
