"""How error depends on the training rows: on how many there are, and on which they happen to be."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.config import FitConfig
from solvers.data.folds import Folds
from solvers.data.rows import Block, Rows
from solvers.errors import Unsolvable
from solvers.families import Cox
from solvers.fitting import objective_on, refit
from solvers.inference.resampling import bootstrap_samples
from solvers.newton.deviance import Predict, cox_null_deviance, mean_deviance
from solvers.quadratic.layouts import plan_for
from solvers.results import Points
from solvers.threads import on_threads

Split = tuple[Rows, Rows]  # rows to train on, and rows to test on

_TEST_CELLS = 2**22  # predictions held at once
_PLOT_TOLERANCE = 1e-4


def splits(rows: Rows, folds: Folds) -> list[Split]:
    """Divides the rows as each fold does. A fold with no rows on one side is left out."""
    return [
        (rows.selected(train), rows.selected(test))
        for train, test in map(folds.split, range(folds.count))
        if train.any() and test.any()
    ]


def errors_by_size(
    folds: list[Split], config: FitConfig, point: Points, sizes: Indices, seed: int
) -> Floats:
    """Gives the training and the test loss of fits to nested random subsets: (sizes, folds, 2).

    It is NaN where a fold has fewer training rows than the size, or they cannot be fitted.
    """
    generator = np.random.default_rng(seed)
    orders = [generator.permutation(train.count) for train, _ in folds]

    def errors_at(size: int, fold: int) -> list[float]:
        train, test = folds[fold]
        if size <= train.count:
            subset = train.selected(orders[fold] < size)
            with suppress(Unsolvable):
                predict = _refit(subset, config, point)
                return [_comparable_loss(config, rows, predict) for rows in (subset, test)]
        return [np.nan, np.nan]

    calls = [partial(errors_at, size, fold) for size in sizes for fold in range(len(folds))]
    return np.reshape(list(on_threads(calls, _threads(folds, config))), (len(sizes), len(folds), 2))


def bias_and_variance(
    folds: list[Split], config: FitConfig, points: Points, draws: int, seed: int
) -> tuple[Floats, Floats]:
    """Gives two parts that add up to the test loss of fits to bootstrap samples, at each point.

    The variance is what the loss would fall by if their linear predictors were averaged. The rest
    is the bias together with the noise, which data alone cannot tell apart.
    """
    totals, variances = [], []
    for fold, (train, test) in enumerate(folds):
        stride = -(-test.count * test.outputs * len(points.alphas) * draws // _TEST_CELLS)
        test = test.selected(np.arange(test.count) % stride == 0)
        samples = bootstrap_samples(train, draws, seed + fold)
        calls = [partial(_refit, rows, config, points) for rows in samples]
        fits = list(on_threads(calls, _threads(folds, config)))
        totals.append(np.mean([_loss(config, test, predict) for predict in fits], axis=0))
        averaged = _loss(config, test, partial(_mean_prediction, fits))
        variances.append((totals[-1] - averaged) * draws / (draws - 1))
    total = np.mean(totals, axis=0)
    variance = np.clip(np.mean(variances, axis=0), 0, total)
    return total - variance, variance


def _threads(folds: list[Split], config: FitConfig) -> int:
    """Refits run side by side where the folds of a fit would."""
    return plan_for(folds[-1][0], config, len(folds)).threads


def _refit(train: Rows, config: FitConfig, points: Points) -> Predict:
    config = replace(config, solver="auto", max_iter=None, tol=None)
    penalised = config.method in ("ridge", "elastic-net") and points.alphas.all()
    if penalised and config.family is None and plan_for(train, config).layout == "sparse":
        # An exact answer can take a hundred times as long here, and a plot could not show it.
        config = replace(config, solver="coordinate-descent", tol=_PLOT_TOLERANCE)
    return refit(objective_on(train, config), points)


def _mean_prediction(fits: list[Predict], block: Block) -> Floats:
    return np.mean([predict(block) for predict in fits], axis=0)


def _comparable_loss(config: FitConfig, rows: Rows, predict: Predict) -> float:
    """Cox's deviance grows with the risk sets, so it is measured from that of no terms."""
    loss = _loss(config, rows, predict)[0]
    if isinstance(config.family, Cox):
        loss -= cox_null_deviance(config.family, rows)
    return float(loss)


def _loss(config: FitConfig, rows: Rows, predict: Predict) -> Floats:
    """Gives the mean deviance at each point, or else the mean squared error."""
    if config.family:
        return mean_deviance(config.family, rows, predict, None)
    block = rows.load()
    squares = np.square(block.y[:, None] - predict(block)).mean(axis=2)
    return np.average(squares, axis=0, weights=block.weight)
