"""Estimates a family's parameter from the rows: the negative binomial's θ, or Huber's δ."""

from dataclasses import replace

import numpy as np

from solvers.config import FitConfig, Progress
from solvers.data.folds import Folds
from solvers.data.rows import Rows
from solvers.families import Family, Huber
from solvers.fitting import fit, out_of_fold
from solvers.inference.linear_predictors import LinearPredictor
from solvers.threads import on_threads

_TALL = 20  # rows a term, from which an unpenalised fit leaves residuals of about the true size
_SAMPLE_ROWS, _SAMPLE_ROWS_A_TERM = 20_000, 50
_MOST_HELD_CELLS = 2**24
_FOLDS, _FEWEST_ROWS = 5, 10
_SLIGHT = 1e-6  # a ridge that only keeps the coefficients finite
_MOST_ROUNDS, _SETTLED = 40, 1e-9


def estimated_family(rows: Rows, config: FitConfig, progress: Progress | None = None) -> Family:
    """The config's family with its parameter estimated. The parameter that it has is ignored.

    An unpenalised fit and the parameter are brought into agreement, as in MASS's `glm.nb` and
    statsmodels' `RLM`. A penalised model's parameter does not depend on its alpha, so that the
    deviances along its path can be compared.
    """
    assert config.family is not None
    sample, is_penalised = _sample(rows), config.method != "ols"
    zero = LinearPredictor(np.zeros((1, rows.terms)), np.zeros(1), np.zeros(rows.terms))
    y, offsets, weights = zero.outcomes(sample)
    family = config.family.first_estimate(y, offsets, weights)
    pilot = FitConfig("ridge", (_SLIGHT,), intercept=config.intercept, memory=config.memory)
    if is_penalised and rows.count < _TALL * rows.terms:
        if rows.count < _FEWEST_ROWS:
            return family
        # A fit to so few rows would leave residuals that are too small, so others judge it.
        pilot = replace(pilot, method="elastic-net", alphas=12, l1_ratios=(0.5,), family=family)
        folds = Folds(np.random.default_rng(0).permutation(rows.count) % _FOLDS, _FOLDS)
        eta = out_of_fold(rows, pilot, fit(rows, pilot, folds, progress, 0), folds)
        return family.estimate(y, eta[:, 0] + offsets, weights)
    if is_penalised or sample is not rows:
        family = _settled(sample, replace(pilot, family=family), progress)
    # A scale needs no more than the sample, while θ is to maximise the likelihood of all the rows.
    if is_penalised or (sample is not rows and isinstance(family, Huber)):
        return family
    return _settled(rows, replace(config, family=family), progress)


def _sample(rows: Rows) -> Rows:
    """It depends on the number of rows alone, and not on how they are cut into parts."""
    most = max(_SAMPLE_ROWS, _SAMPLE_ROWS_A_TERM * rows.terms)
    if rows.count <= most:
        return rows
    mask = np.zeros(rows.count, bool)
    mask[np.random.default_rng(0).choice(rows.count, most, replace=False)] = True
    sample = rows.selected(mask)
    if most * rows.dense_terms > _MOST_HELD_CELLS:
        return sample
    block = sample.load()
    return replace(rows, parts=[lambda: block], sizes=[most], mapper=on_threads)


def _settled(rows: Rows, config: FitConfig, progress: Progress | None) -> Family:
    """The parameter that its own fit gives back, by secant steps on its logarithm."""
    family, last = config.family, None
    assert family is not None
    for _ in range(_MOST_ROUNDS):
        found = fit(rows, replace(config, family=family), progress=progress)
        proposed = family.estimate(*LinearPredictor.of(found).outcomes(rows))
        place, gap = np.log(family.parameter), np.log(proposed.parameter / family.parameter)
        if abs(gap) <= _SETTLED:
            break
        # Far from the answer a slope says little, so the proposal is then taken as it is.
        slope = (gap - last[1]) / (place - last[0]) if last and abs(gap) < 0.5 else -1.0
        last = place, gap
        family = type(family)(float(np.exp(place - gap / np.clip(slope, -4.0, -0.2))))
    return proposed
