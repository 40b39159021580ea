"""A family's deviance and log-likelihood on the training rows."""

from functools import partial

import numpy as np

from solvers.arrays import Floats
from solvers.config import FitConfig
from solvers.data.rows import Block, Rows
from solvers.families import Cox, Family
from solvers.inference.linear_predictors import LinearPredictor
from solvers.results import Likelihood


def likelihood_of(
    rows: Rows, config: FitConfig, predictor: LinearPredictor, dispersion: float = 1.0
) -> Likelihood:
    assert config.family is not None
    models = predictor, LinearPredictor.null(rows, config)
    work = partial(_sums, config.family, models, dispersion)
    sums = work(rows.load()) if isinstance(config.family, Cox) else sum(rows.map(work))
    deviance, null_deviance, saturated = np.reshape(sums, (3, 1))
    return Likelihood(deviance, null_deviance, saturated - deviance / (2 * dispersion))


def _sums(
    family: Family, models: tuple[LinearPredictor, ...], dispersion: float, block: Block
) -> Floats:
    """Each model's deviance, and then the log-likelihood of a perfect fit."""
    weights, y = block.weights, block.y
    if isinstance(family, Cox):
        assert block.event is not None
        etas = np.array([model(block)[:, 0] for model in models])
        return np.append(family.deviance(weights, y[:, 0], block.event, etas), 0.0)
    deviances = [weights @ family.unit_deviance(y, model(block)) for model in models]
    return np.append(deviances, family.saturated_log_likelihood(y[:, 0], weights, dispersion).sum())
