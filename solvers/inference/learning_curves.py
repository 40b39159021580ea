"""How error depends on the training rows: on how many there are, and on which they happen to be."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.config import FitConfig
from solvers.data.rows import Block, Rows
from solvers.fitting import objective_on, refit
from solvers.inference.resampling import bootstrap_samples
from solvers.results import Points
from solvers.selection.folds import Folds

Split = tuple[Rows, Block]  # rows to train on, and rows to test on

_TEST_CELLS = 2**22  # residuals held at once


def splits(rows: Rows, folds: Folds) -> list[Split]:
    """Divides the rows as each fold does. A fold with no rows on one side is left out."""
    return [
        (rows.selected(train), rows.selected(test).load())
        for train, test in map(folds.split, range(folds.count))
        if train.any() and test.any()
    ]


def errors_by_size(
    folds: list[Split], config: FitConfig, point: Points, sizes: Indices, seed: int
) -> Floats:
    """(sizes, folds, 2): the training and the test error of fits to nested random subsets.

    NaN where a fold has fewer training rows than the size.
    """
    generator = np.random.default_rng(seed)
    errors = np.full((len(sizes), len(folds), 2), np.nan)
    for fold, (train, test) in enumerate(folds):
        order = generator.permutation(train.count)
        for place, size in enumerate(sizes[sizes <= train.count]):
            subset = train.selected(order < size)
            blocks = [subset.load(), test]
            found = _residuals(subset, config, point, blocks)
            errors[place, fold] = [
                _average(left**2, block)[0] for left, block in zip(found, blocks, strict=True)
            ]
    return errors


def bias_and_variance(
    folds: list[Split], config: FitConfig, points: Points, draws: int, seed: int
) -> tuple[Floats, Floats]:
    """Two parts that add up to the test error of fits to bootstrap samples, at each point.

    The first is the squared bias together with the noise, which data alone cannot tell apart.
    """
    totals, variances = [], []
    for fold, (train, test) in enumerate(folds):
        stride = -(-test.y.size * len(points.alphas) * draws // _TEST_CELLS)
        test = test.take(slice(None, None, stride))
        samples = bootstrap_samples(train, draws, seed + fold)
        left = np.array([next(_residuals(sample, config, points, [test])) for sample in samples])
        totals.append(_average(np.mean(left**2, axis=0), test))
        variances.append(_average(left.var(axis=0, ddof=1), test))
    total = np.mean(totals, axis=0)
    variance = np.minimum(np.mean(variances, axis=0), total)
    return total - variance, variance


def _residuals(
    train: Rows, config: FitConfig, points: Points, blocks: list[Block]
) -> Iterator[Floats]:
    """Refits to `train`, and gives each block's residuals, of shape (rows, points, outputs)."""
    config = replace(config, solver="auto", max_iter=None, tol=None)
    predict = refit(objective_on(train, config), points)
    return (block.y[:, None] - predict(block) for block in blocks)


def _average(values: Floats, block: Block) -> Floats:
    return np.average(values.mean(axis=2), axis=0, weights=block.weight)
