"""Naming the terms along which an unpenalised fit runs off to infinity."""

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.newton.in_memory import InMemory
from solvers.newton.penalty import PointPenalty
from solvers.newton.streamed import Streamed

MOST_PRUNED = 8  # terms, each of which costs a fit


def separating_terms(
    solver: InMemory | Streamed, penalty: PointPenalty, null: Floats, direction: Floats
) -> list[int]:
    """A few of the terms in `direction` that are enough, by themselves, to leave no optimum.

    Where all the rows are separated, every term takes part in the direction, the idle ones too.
    """
    sizes = np.abs(direction).reshape(penalty.outputs, -1)[:, 1:].max(axis=0)
    terms = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > 1e-3 * sizes.max())]

    def separate(chosen: Indices) -> bool:
        held = np.ones(len(null), bool)
        held[penalty.places(np.append(0, 1 + chosen))] = False
        found = solver.minimise(penalty.holding(held, null), null, 1e-12, True)
        return found.unsettled is not None and solver.reach(found.unsettled) > 0.05

    count = 1
    while count < len(terms) and not separate(terms[:count]):
        count *= 2
    terms = terms[:count]
    for term in terms[::-1] if len(terms) <= MOST_PRUNED else ():
        if len(terms) > 1 and separate(terms[terms != term]):
            terms = terms[terms != term]
    return sorted(terms.tolist())
