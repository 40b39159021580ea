"""Builds an additive model in stages: the main effects first, and then rounds of pairs."""

from collections.abc import Iterator

import numpy as np

from solvers.additive.candidates import Candidates
from solvers.additive.config import AdditiveConfig, Sample
from solvers.additive.likelihood import Likelihood
from solvers.additive.pruning import prune
from solvers.additive.smoothing import Smoother

ROUNDS = (6, 14, 22)  # the most pairs that each round adds
FIRST_VARIANCE = 0.3  # of all the effects together, before any is estimated


def stages(sample: Sample, config: AdditiveConfig) -> Iterator[Smoother]:
    """The one fit, as it stands after each stage."""
    candidates, likelihood = Candidates(sample), Likelihood(sample, config)
    design = candidates.main_effects(likelihood.derivatives(np.zeros(sample.targets.shape))[0])
    variance = FIRST_VARIANCE / len(design.blocks)
    fit = Smoother(design, likelihood, variance)
    _settle(fit, 4)
    if config.pairs and (blocks := candidates.given_pairs(fit, config.pairs)):
        fit.add(blocks, np.full(len(blocks), variance))
        _settle(fit, 3)
    yield fit
    for count in ROUNDS if config.pairs is None else ():
        blocks, variances = candidates.best_pairs(fit, count)
        if not blocks:
            return
        fit.add(blocks, variances)
        _settle(fit, 1)
        yield fit


def _settle(fit: Smoother, steps: int) -> None:
    """Squared error is its own quadratic, so it needs one Newton step."""
    if fit.likelihood.family is None:
        fit.smooth(1, 8)
    else:
        fit.smooth(steps, 3)
    prune(fit)
