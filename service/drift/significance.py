"""Decides which histograms differ from training's by more than chance.

Both sides are samples, so every test is of two samples. Each slot, and each cut through a number's
slots, makes a 2×2 table for a G-test with Yates's correction. A number that is spread over its
slots also gets Wilcoxon's rank-sum test, which is the keenest to a shift. Bonferroni's bound
shares the false alarms among the columns and their tests.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from service.drift.bins import UNSEEN_SLOT
from service.drift.counts import Counts
from service.drift.profile import RowCounter
from solvers import Floats, Mask

_FALSE_ALARMS = 0.02  # the most batches of like rows that get any flag
_LEAST_PSI = 0.01  # Millions of rows can prove a difference that is too small to matter.
_MOST_TIED = 0.5  # With a larger share in one slot, a rank sum is too skewed for the normal tail.


class Verdicts(NamedTuple):
    """Each array has an entry for each column of the profile."""

    psi: Floats
    drifted: Mask


def judge(counter: RowCounter, counts: Counts) -> Verdicts:
    profile = counter.profile
    columns, numbers = len(profile.histograms), len(profile.edges)
    if not counts.weight:
        return Verdicts(np.zeros(columns), np.zeros(columns, bool))
    training, new = profile.histograms, counts.histograms * (counts.effective_rows / counts.weight)
    # A caller may leave out a feature that the model does not use, so its gaps are no evidence.
    usual = training[counter.unused] / training[0].sum()
    absent = (new[counter.unused] - usual * counts.effective_rows).clip(0)
    absent[:, :UNSEEN_SLOT] = 0
    new[counter.unused] += usual * absent.sum(axis=1, keepdims=True) - absent
    level = _FALSE_ALARMS / columns
    with np.errstate(divide="ignore", invalid="ignore"):
        # The training rows themselves fit the first histograms, and new ones like them the second.
        differs = _slots_differ(training, new, 1.0, numbers, level / 2)
        differs &= _slots_differ(
            profile.held_out_histograms, new, profile.inflation, numbers, level / 2
        )
        differs[:numbers] |= _ranks_differ(training[:numbers], new[:numbers], level / 2)
        psi = _psi(training, new)
    return Verdicts(psi, differs & (psi >= _LEAST_PSI))


def _psi(training: Floats, new: Floats) -> Floats:
    """Computes Σ (q − p)·log(q/p). A slot that is empty on one side has half a row there."""
    p, q = (each / each[0].sum() for each in (training, new))
    p = np.where(p > 0, p, np.minimum(0.5 / training[0].sum(), q))
    q = np.where(q > 0, q, np.minimum(0.5 / new[0].sum(), p))
    return np.nansum((q - p) * np.log(q / p), axis=1)


def _slots_differ(
    training: Floats, new: Floats, inflation: Floats | float, numbers: int, level: float
) -> Mask:
    sizes = training[0].sum(), new[0].sum()
    largest = (_g_statistics(training, new, *sizes) / inflation).max(axis=1)
    cuts = _g_statistics(training[:numbers].cumsum(axis=1), new[:numbers].cumsum(axis=1), *sizes)
    largest[:numbers] = np.maximum(largest[:numbers], cuts.max(axis=1))
    tests = np.count_nonzero(training + new, axis=1)
    tests[:numbers] *= 2
    distinct, places = np.unique(tests, return_inverse=True)
    return largest > np.array([_critical(level / count) for count in distinct])[places]


def _g_statistics(training: Floats, new: Floats, training_rows: float, new_rows: float) -> Floats:
    pooled = (training + new) / (training_rows + new_rows)
    excess = new - new_rows * pooled
    excess = np.sign(excess) * np.maximum(abs(excess) - 0.5, 0)
    cells = [
        (new_rows * pooled, excess),
        (new_rows * (1 - pooled), -excess),
        (training_rows * pooled, -excess),
        (training_rows * (1 - pooled), excess),
    ]
    terms = [(expected + more) * np.log1p(more / expected) for expected, more in cells]
    return 2 * np.nansum(terms, axis=0)


def _ranks_differ(training: Floats, new: Floats, level: float) -> Mask:
    new = new[:, :UNSEEN_SLOT]
    pooled = training[:, :UNSEEN_SLOT] + new
    rows, new_rows = pooled.sum(axis=1), new.sum(axis=1)
    ranks = pooled.cumsum(axis=1) - pooled / 2 - rows[:, None] / 2
    variance = (pooled * ranks**2).sum(axis=1) * new_rows * (rows - new_rows) / (rows * (rows - 1))
    statistics = (new * ranks).sum(axis=1) ** 2 / variance
    return (statistics > _critical(level)) & (pooled.max(axis=1) <= _MOST_TIED * rows)


def _critical(level: float) -> float:
    """Gives the value that a squared standard normal exceeds with this probability."""
    return NormalDist().inv_cdf(level / 2) ** 2
