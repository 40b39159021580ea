"""Gives a ridge classifier's probabilities: a softmax of `slope·score + shift` (Platt, 1999)."""

from typing import Any

import numpy as np

from service.model.decision import class_scores
from solvers import Floats

Calibration = dict[str, Any]  # `slope`, and `shifts` with one for each class


def log_probabilities(calibration: Calibration, scores: Floats) -> Floats:
    """Returns an array of shape (rows, classes)."""
    logits = class_scores(scores).clip(-1e100, 1e100)
    logits *= calibration["slope"]
    logits += calibration["shifts"]
    logits -= logits.max(axis=1, keepdims=True)
    logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
    return logits
