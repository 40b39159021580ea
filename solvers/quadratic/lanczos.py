"""A sparse ridge path from one run of Lanczos's method.

Adding a multiple of the identity to G leaves its Krylov space as it is, so the space that solves
the smallest alpha solves them all (Frommer and Maass, 1999).
"""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from scipy.linalg import solve_banded

from solvers.arrays import Floats
from solvers.quadratic.problem import SparseProblem
from solvers.quadratic.subproblem import Subproblem, is_bounded

_FEWEST_POINTS = 8  # Fewer are solved sooner one at a time.
_MOST_STEPS = 20_000
_VECTORS_HELD = 16


def applies(subproblem: Subproblem) -> bool:
    l1, l2 = subproblem.strengths.T
    return bool(
        isinstance(subproblem.problem, SparseProblem)
        and len(l2) >= _FEWEST_POINTS
        and not l1.any()
        and l2.min() > 0
        and subproblem.linear.any()
        and subproblem.penalty.l2[subproblem.problem.scaling.varying].all()
        and not is_bounded(subproblem.penalty)
    )


def ridge_path(subproblem: Subproblem, tolerance: float) -> Floats | None:
    """Gives coefficients of shape (points, terms), or None if the method does not settle.

    They are not certified. The basis is too large to keep, so it is generated twice.
    """
    weights, shifts = subproblem.penalty.l2, subproblem.strengths[:, 1]
    scale = np.divide(1.0, np.sqrt(weights), np.zeros(len(weights)), where=weights > 0)
    side = scale * subproblem.linear
    length = float(np.linalg.norm(side))

    def steps() -> Iterator[tuple[Floats, float, float]]:
        return _steps(
            lambda v: scale * subproblem.problem.product(scale * v[None])[0], side / length
        )

    bands = _tridiagonal(steps(), shifts.min(), tolerance / length / np.sqrt(weights.max()))
    if bands is None:
        return None
    first, middle = length * np.eye(1, bands.shape[1])[0], np.eye(3)[:, 1:2]
    mixes = np.array([solve_banded((1, 1), bands + shift * middle, first) for shift in shifts])
    b, basis = np.zeros((len(shifts), len(side))), steps()
    for start in range(0, len(first), _VECTORS_HELD):
        mix = mixes[:, start : start + _VECTORS_HELD]
        b += mix @ np.array([vector for vector, _, _ in islice(basis, mix.shape[1])])
    return b * scale


def _steps(
    product: Callable[[Floats], Floats], vector: Floats
) -> Iterator[tuple[Floats, float, float]]:
    """Yields each basis vector, with its diagonal and its next off-diagonal entry."""
    previous, beside = np.zeros(len(vector)), 0.0
    while True:
        following = product(vector) - beside * previous
        diagonal = float(vector @ following)
        following -= diagonal * vector
        beside = float(np.linalg.norm(following))
        yield vector, diagonal, beside
        previous, vector = vector, following / beside


def _tridiagonal(
    steps: Iterator[tuple[Floats, float, float]], shift: float, tolerance: float
) -> Floats | None:
    """Takes steps until the relative residual at `shift` is small, and gives G's three bands."""
    columns, before, pivot, residual = [], 0.0, 1.0, 1.0
    for _, diagonal, beside in islice(steps, _MOST_STEPS):
        columns.append((before, diagonal, beside))
        if not (pivot := diagonal + shift - before * before / pivot) > 0:
            return None  # The shift is lost in rounding.
        before, residual = beside, residual * beside / pivot
        if residual <= tolerance:
            return np.array(columns).T
    return None
