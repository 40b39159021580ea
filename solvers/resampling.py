"""Refits on resampled rows, to see how much of a fit is owed to chance."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from solvers.arrays import Floats
from solvers.fitting import fit
from solvers.recipe import Recipe
from solvers.results import Fit
from solvers.rows import Rows


def pinned(recipe: Recipe, chosen: Fit) -> Recipe:
    """The recipe with nothing left to choose: it stops where `chosen` did."""
    recipe = replace(recipe, l1_ratios=(chosen.l1_ratio,), relax=(chosen.relax,), criterion=None)
    if chosen.alpha is not None:
        return replace(recipe, alphas=(chosen.alpha,))
    if chosen.selected == 0:
        return replace(recipe, max_features=0)
    if chosen.selected is not None:
        return replace(recipe, max_iter=chosen.selected)
    return recipe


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


def selection_frequency(rows: Rows, recipe: Recipe, count: int, seed: int) -> Floats:
    """(outputs, terms): the share of half samples whose fit keeps each term.

    This is stability selection (Meinshausen and Bühlmann) at one point of the path.
    """
    kept = np.zeros((rows.outputs, rows.terms))
    for sample in half_samples(rows, count, seed):
        kept += fit(sample, recipe).coefficients != 0
    return kept / count
