"""Takes quantiles of held-out errors within bands of the prediction: Mondrian conformal prediction.

See Boström and Johansson (2020), "Mondrian conformal regressors".
"""

from typing import NamedTuple

import numpy as np

from solvers import Floats, Indices

# Each pair is a number of bands, and the rows that each band needs.
_CHOICES = ((20, 400), (10, 200), (5, 20), (2, 20))


class Bands(NamedTuple):
    edges: Floats  # where each band but the first starts
    sizes: Floats  # the quantile in each

    def at(self, predictions: Floats) -> Floats:
        return self.sizes[self.edges.searchsorted(predictions)]


def rows_needed(level: float) -> float:
    """With fewer rows than this, new errors exceed even the largest one too often."""
    return level / (1 - level) - 1e-9


def bands_of(
    predictions: Floats, sizes: Floats, level: float, weights: Floats, highest: float = 0.0
) -> Bands:
    """Makes as many bands as the rows support at this level, or at a `highest` one."""
    effective = weights.sum() ** 2 / np.square(weights).sum()
    fewest = 1.5 * rows_needed(max(level, highest))
    count = next((count for count, rows in _CHOICES if effective >= count * max(rows, fewest)), 1)
    edges = band_edges(predictions, count)
    places = edges.searchsorted(predictions)
    order = np.lexsort((sizes, places))
    pieces = np.split(order, np.bincount(places).cumsum()[:-1])
    return Bands(edges, np.array([_quantile(sizes[at], weights[at], level) for at in pieces]))


def band_edges(predictions: Floats, count: int) -> Floats:
    """Splits the rows about evenly, at edges that keep tied predictions together."""
    ordered, rows = np.sort(predictions), len(predictions)
    gaps: Indices = 1 + np.flatnonzero(np.diff(ordered) > 0)
    if count == 1 or not len(gaps):
        return np.empty(0)
    wanted = np.arange(1, count) * rows / count
    cuts, least = [0], rows / count / 2
    for cut in gaps[np.searchsorted((gaps[1:] + gaps[:-1]) / 2, wanted)]:
        if cut - cuts[-1] >= least and rows - cut >= least:
            cuts.append(cut)
    starts = np.array(cuts[1:], int)
    middles = ordered[starts - 1] / 2 + ordered[starts] / 2
    return np.where(middles < ordered[starts], middles, ordered[starts - 1])


def _quantile(ascending: Floats, weights: Floats, level: float) -> float:
    """A new row falls under the i-th of n with the chance i/(n + 1), if the weights are equal."""
    total = weights.cumsum()
    usual = total[-1] / len(total)
    chances = (total + (usual - weights) / 2) / (total[-1] + usual)
    return float(np.interp(level, chances, ascending))
