"""A batch of a smooth family's group-lasso path, on rows in memory."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.groups.penalty import GroupPenalty
from solvers.kernels.groups import HISTORY, extrapolate
from solvers.newton.damped import Request, minimise, run
from solvers.newton.hessian_free import ImplicitColumns
from solvers.newton.row_loss import DenseColumns


def solve_batch(
    design_on: Callable[[Indices], DenseColumns | ImplicitColumns],
    gradient_at: Callable[[Floats], Floats],
    penalty: GroupPenalty,
    columns: Indices,
    b: Floats,
    targets: Floats,
) -> Floats:
    """Each point starts with the last one's Hessian, which the search renews if it is slow."""
    design, narrow, places = design_on(columns), penalty.on(columns), penalty.places(columns)
    gradients, hessian, whole = [], None, np.zeros(len(penalty.movable))
    for row, (l1, l2, tolerance) in enumerate(targets[HISTORY:], HISTORY):
        extrapolate(b, targets, row, narrow.weights)
        here = design.evaluate(Request(b[row], hessian is None, False))
        here = replace(here, hessian=hessian) if here.hessian is None else here
        optimum = run(minimise(narrow.at(l1, l2), b[row], tolerance, here=here), design.evaluate)
        hessian, b[row], whole[places] = optimum.evaluation.hessian, optimum.b, optimum.b
        covered = len(places) == len(whole)
        gradients.append(optimum.evaluation.gradient if covered else gradient_at(whole))
    return np.array(gradients)
