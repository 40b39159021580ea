"""Validates an additive model by making all of its choices again on each fold."""

from collections.abc import Callable
from functools import partial

import numpy as np

from solvers.additive.config import AdditiveConfig, Sample
from solvers.additive.design import Terms
from solvers.additive.likelihood import tamed, unit_deviance
from solvers.additive.newton import converge
from solvers.additive.stages import ROUNDS, stages
from solvers.arrays import Floats, Indices
from solvers.data.folds import Folds
from solvers.families import Family
from solvers.threads import on_threads, serial_blas

FOLD_TOLERANCE = 1e-4
LEAST_GAIN = 0.25  # in standard errors, for which more pairs are worth having


def validate_additive(
    sample: Sample,
    config: AdditiveConfig,
    folds: Folds,
    enough: float = np.inf,
    advance: Callable[[], None] = lambda: None,
) -> tuple[int, Floats]:
    """The number of rounds of pairs that the folds favour, and each row's held-out η.

    That has the offset in it, and is NaN for a row that no fold held out. `advance` is called
    after each stage of each fold.
    """
    held: list[Indices] = [
        np.flatnonzero(folds.split(fold)[1]) for fold in range(folds.count_to_hold(enough))
    ]

    def validate(fold: int) -> Floats:
        training = np.flatnonzero(folds.split(fold)[0])
        testing, predictions = sample.take(held[fold]), []
        for fit in stages(sample.take(training), config):
            # A stage leaves only unconstrained squared error at its optimum.
            if config.family or any(feature.monotone for feature in sample.features):
                converge(fit, FOLD_TOLERANCE)
            terms = Terms(testing, [block.bases for block in fit.design.blocks])
            predictions.append(terms.predict(fit.coefficients()) + testing.offset)
            advance()
        return np.array(predictions + predictions[-1:] * (len(ROUNDS) + 1 - len(predictions)))

    with serial_blas():
        predictions = list(on_threads([partial(validate, fold) for fold in range(len(held))]))
    return _choose_rounds(sample, config.family, held, predictions)


def _choose_rounds(
    sample: Sample, family: Family | None, held: list[Indices], predictions: list[Floats]
) -> tuple[int, Floats]:
    """The number of rounds, and each fold's predictions at the number that the others favour."""
    targets = sample.targets if family else tamed(sample.targets - sample.offset) + sample.offset
    losses = [
        np.array([unit_deviance(family, targets[:, rows], eta) for eta in staged])
        * sample.weights[rows]
        for rows, staged in zip(held, predictions, strict=True)
    ]
    held_out = np.full(sample.targets.shape, np.nan)
    for fold, rows in enumerate(held):
        others = losses[:fold] + losses[fold + 1 :]
        if others:
            held_out[:, rows] = predictions[fold][_fewest_rounds(np.hstack(others))]
            continue
        for half, other in ((0, 1), (1, 0)):  # A lone fold's halves choose for each other.
            stage = _fewest_rounds(losses[0][:, other::2])
            held_out[:, rows[half::2]] = predictions[0][stage][:, half::2]
    return _fewest_rounds(np.hstack(losses)), held_out


def _fewest_rounds(losses: Floats) -> int:
    """The first stage whose loss is as good as the least, to within the noise of their gap."""
    if not losses.size:
        return 0
    gaps = losses - losses[losses.sum(axis=1).argmin()]
    return int(np.argmax(gaps.sum(axis=1) <= LEAST_GAIN * gaps.std(axis=1) * gaps.shape[1] ** 0.5))
