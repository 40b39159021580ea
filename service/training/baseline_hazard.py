"""Estimates the baseline hazard of a Cox model, by Breslow's method."""

import numpy as np

from service.model.batches import loaders
from service.model.predictor import Predictor
from service.tables.table import Table
from solvers import Floats, Mask

_MOST_STEPS = 2**16


def baseline_hazard(predictor: Predictor, table: Table, rows: Mask) -> Floats:
    """Returns times, and the cumulative hazard up to each of a row whose score is 0.

    The times are those of the events, and then the last at which any row was observed.
    """
    target, pieces = predictor.target, []
    for load in loaders(predictor, table, rows, actual=True, weighted=True):
        batch = load()
        assert batch.actual is not None
        scores = predictor.scores(batch.inputs, batch.offsets)[:, 0]
        weights = np.ones(len(scores)) if batch.weights is None else batch.weights
        times, events = target.values(batch.actual)[:, 0], target.events(batch.actual)
        pieces.append(np.array([times, events, scores, weights]))
    times, events, scores, weights = np.hstack(pieces)
    steps, places = np.unique(times, return_inverse=True)
    at_risk = np.bincount(places, weights * np.exp(scores.clip(-600, 600)))[::-1].cumsum()[::-1]
    happened = np.bincount(places, weights * events)
    kept = np.flatnonzero(happened)
    kept = np.union1d(kept[:: -(-len(kept) // _MOST_STEPS)], [kept[-1], len(steps) - 1])
    return np.array([steps, np.cumsum(happened / at_risk)])[:, kept]
