"""Errors other than the loss by which cross-validation can choose. Less is better in each."""

from collections.abc import Callable
from functools import partial

import numpy as np

from solvers.arrays import Floats, Mask
from solvers.config import FitConfig
from solvers.data.rows import Block, Rows
from solvers.data.scaling import chunks
from solvers.families.links import IDENTITY, Link

Predict = Callable[[Block], Floats]  # gives (rows, points, outputs), without the offset

_RANKED_CELLS = 2**24  # scores that are held at once


def held_out_errors(
    config: FitConfig, rows: Rows, points: int, predictor: Callable[[slice], Predict]
) -> Floats:
    """The config's metric at each point of a path. `predictor` takes a run of its points.

    A row's class is the output whose target is positive. For `auc` the error is 1 − AUC.
    """
    link = config.family.link if config.family else IDENTITY
    if config.metric != "auc":
        work = partial(_sums, config.metric, link, predictor(slice(None)), points)
        sums = np.sum(list(rows.map(work)), axis=0)
        return sums[:-1] / sums[-1]
    step, areas = max(_RANKED_CELLS // (rows.count * rows.outputs), 1), []
    for start in range(0, points, step):
        ranked = partial(_ranked, link, predictor(slice(start, start + step)))
        members, weights, scores = map(np.concatenate, zip(*rows.map(ranked), strict=True))
        judged = np.flatnonzero(members.any(axis=0) & ~members.all(axis=0))
        if not len(judged):
            return np.full(points, np.nan)
        for point in scores.transpose(1, 2, 0):
            areas.append(np.mean([_auc(members[:, k], weights, point[k]) for k in judged]))
    return 1 - np.array(areas)


def _linear_predictors(predict: Predict, block: Block) -> Floats:
    eta = predict(block)
    return eta if block.offset is None else eta + block.offset[:, None, None]


def _sums(metric: str, link: Link, predict: Predict, points: int, block: Block) -> Floats:
    """The weighted error at each point, and then the weight."""
    sums = np.zeros(points + 1)
    for piece in chunks(block, points * block.y.shape[1]):
        eta, y = _linear_predictors(predict, piece), piece.y[:, None]
        if metric == "mae":
            with np.errstate(over="ignore"):
                errors = np.abs(y - link.inverse(eta)).mean(axis=2)
        elif y.shape[2] == 1:
            errors = (eta[..., 0] > 0) != (y[..., 0] > 0)
        else:
            errors = eta.argmax(axis=2) != y.argmax(axis=2)
        sums += np.append(piece.weights @ errors, piece.weights.sum())
    return sums


def _ranked(link: Link, predict: Predict, block: Block) -> tuple[Mask, Floats, Floats]:
    """A class is ranked by its probability, which for one output has the order of η."""
    eta = _linear_predictors(predict, block)
    return block.y > 0, block.weights, eta if eta.shape[2] == 1 else link.inverse(eta)


def _auc(positive: Mask, weights: Floats, scores: Floats) -> float:
    """The chance that a positive row outscores a negative one, where a tie counts a half."""
    order = np.argsort(scores)
    starts = np.flatnonzero(np.diff(scores[order], prepend=-np.inf))
    ups, downs = (
        np.add.reduceat((weights * side)[order], starts) for side in (positive, ~positive)
    )
    return float(ups @ (downs.cumsum() - downs / 2) / ups.sum() / downs.sum())
