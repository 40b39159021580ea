"""Computes Harrell's concordance, in time that grows as rows × log(rows)."""

import numpy as np

from api_schemas.metrics import finite
from solvers import Floats, Indices


def concordance(
    times: Floats, events: Floats, risks: Floats, weights: Floats | None
) -> float | None:
    """Returns the share of comparable pairs in which the earlier event has the higher risk.

    An event is comparable with each row that outlasts it, or is censored at its time. A pair
    weighs the product of its weights, and tied risks count as half.
    """
    order = np.lexsort((events, -times))
    times, happened = -times[order], events[order] > 0
    weights = np.ones(len(order)) if weights is None else weights[order] / weights.max()
    ranks = np.unique(risks[order].round(12), return_inverse=True)[1]
    # The rows that are comparable with an event are those before the first event at its time.
    places = np.flatnonzero(happened)
    stops = places[times[places].searchsorted(times[places])]
    lower, tied = _weights_below(ranks, weights, ranks[places], stops)
    comparable = weights[places] @ _running(weights)[stops]
    return finite(weights[places] @ (lower + tied / 2) / comparable) if comparable else None


def _weights_below(
    ranks: Indices, weights: Floats, queries: Indices, stops: Indices
) -> tuple[Floats, Floats]:
    """Sums, over the rows before each stop, the weight of lower ranks and that of the same rank.

    This is a wavelet matrix (Claude, Navarro and Ordóñez, 2015): each bit, from the highest,
    partitions the rows and narrows every query's span to the rows that agree with it so far.
    """
    starts, lower = np.zeros_like(stops), np.zeros(len(stops))
    for bit in reversed(range(int(ranks.max()).bit_length())):
        clear, above = (ranks >> bit) & 1 == 0, (queries >> bit) & 1 == 1
        counts, totals = np.append(0, clear.cumsum()), _running(weights * clear)
        lower += above * (totals[stops] - totals[starts])
        starts, stops = (
            np.where(above, counts[-1] + at - counts[at], counts[at]) for at in (starts, stops)
        )
        order = np.argsort(~clear, kind="stable")
        ranks, weights = ranks[order], weights[order]
    totals = _running(weights)
    return lower, totals[stops] - totals[starts]


def _running(values: Floats) -> Floats:
    return np.append(0.0, values.cumsum())
