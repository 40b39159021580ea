"""A fitted model's predictions for chosen rows of its own table."""

from collections.abc import Iterator

import numpy as np

from service.model.batches import Batch, loaders
from service.training.fitted import Fitted
from solvers import Floats, Mask


def scored_batches(fitted: Fitted, rows: Mask, cells: int = 0) -> Iterator[tuple[Batch, Floats]]:
    """With scores on the fitted scale, offsets included. `cells` is what the caller adds a row."""
    predictor = fitted.predictor
    for load in loaders(predictor, fitted.data.table, rows, actual=True, weighted=True):
        for batch in load().split(predictor.cells + cells):
            yield batch, predictor.scores(batch.inputs, batch.offsets)


def random_mask(count: int, most: int) -> Mask:
    """The same on every call, so that all that is asked of one model sees the same rows."""
    mask = np.full(count, most >= count)
    if most < count:
        mask[np.random.default_rng(0).choice(count, most, replace=False)] = True
    return mask
