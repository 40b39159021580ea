"""Conjugate gradients solve their system, by columns and by strips."""

import numpy as np
import pytest
import scipy.sparse as sp

from solvers.linalg import conjugate_gradients
from solvers.quadratic.problem import compressed


def residual_left(rows, least_ridge, unit=1.0):
    """Solves a slow system to 1e-9, and gives its largest residual as SciPy computes it."""
    random = np.random.default_rng(rows)
    x = sp.random_array((rows, rows), density=80 / rows, format="csc", rng=random)
    x.data = (x.data - 0.3) / np.sqrt(80)
    means = x.sum(axis=0) / np.sqrt(rows)
    columns, terms = compressed(x, means, np.ones(rows)), np.flatnonzero(np.arange(rows) % 9)
    ridge = least_ridge * random.uniform(1, 10, len(terms))
    side = unit * random.standard_normal(len(terms))

    step, used = conjugate_gradients.solve(
        columns, rows, terms, (ridge, 1 / (1 + ridge)), side, (1e-9 * unit, 999)
    )

    assert conjugate_gradients.STEPS_BEFORE_STRIPS < used < 999
    entries = conjugate_gradients.entries(columns, terms)
    assert (entries >= conjugate_gradients.ENTRIES_FOR_STRIPS) == (rows > 700)
    used_x, centre = x[:, terms], means[terms]
    left = side - (used_x.T @ (used_x @ step) - centre * (centre @ step) + ridge * step)
    return np.abs(left).max() / unit


@pytest.mark.parametrize("rows", [700, 8192, 8193])
@pytest.mark.parametrize("least_ridge", [0.0, 1e-4])
def test_a_slow_system_is_solved_to_its_tolerance(rows, least_ridge):
    assert residual_left(rows, least_ridge) <= 1e-9


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_single_precision_products_serve_a_side_of_any_size(unit):
    assert residual_left(8192, 1e-4, unit) <= 1e-9
