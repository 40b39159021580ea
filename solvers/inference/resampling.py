"""Refits on resampled rows, to see how much of a fit is owed to chance."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from solvers.arrays import Floats
from solvers.config import FitConfig
from solvers.data.rows import Rows
from solvers.errors import Unsolvable
from solvers.fitting import fit
from solvers.results import Fit


def pinned(config: FitConfig, chosen: Fit) -> FitConfig:
    """The config with nothing left to choose: it stops where `chosen` did."""
    config = replace(config, l1_ratios=(chosen.l1_ratio,), relax=(chosen.relax,), criterion=None)
    if chosen.alpha is not None:
        return replace(config, alphas=(chosen.alpha,))
    if chosen.selected == 0:
        return replace(config, max_features=0)
    if chosen.selected is not None:
        return replace(config, max_iter=chosen.selected)
    return config


def half_samples(rows: Rows, count: int, seed: int) -> Iterator[Rows]:
    """Random halves, each followed by its complement, which steadies an average over them."""
    generator = np.random.default_rng(seed)
    half = np.arange(rows.count) < rows.count // 2
    for sample in range(count):
        half = ~half if sample % 2 else generator.permutation(half)
        yield rows.reweighted(half.astype(float))


def bootstrap_samples(rows: Rows, count: int, seed: int) -> Iterator[Rows]:
    """Draws with replacement; a row drawn twice has twice its weight."""
    generator = np.random.default_rng(seed)
    for _ in range(count):
        draws = generator.integers(rows.count, size=rows.count)
        yield rows.reweighted(np.bincount(draws, minlength=rows.count).astype(float))


def selection_frequency(rows: Rows, config: FitConfig, count: int, seed: int) -> Floats:
    """(outputs, terms): the share of half samples whose fit keeps each term.

    This is stability selection (Meinshausen and Bühlmann) at one point of the path.
    """
    kept, fitted = np.zeros((rows.outputs, rows.terms)), 0
    for sample in half_samples(rows, count, seed):
        with suppress(Unsolvable):  # A half may lack a rare class, or be separable.
            kept += fit(sample, config).coefficients != 0
            fitted += 1
    if 2 * fitted < count:
        raise Unsolvable(
            "Most halves of the rows cannot be fitted, as when a class is very rare. Leave "
            "`subsamples` out, or merge the rare classes."
        )
    return kept / fitted
