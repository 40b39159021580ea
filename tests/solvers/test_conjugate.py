"""Conjugate gradients solve their system, by columns and by strips."""

import numpy as np
import pytest
import scipy.sparse as sp

from solvers.linalg import conjugate_gradients
from solvers.quadratic.problem import compressed


@pytest.mark.parametrize("rows", [700, 9216, 9217])
def test_a_slow_system_is_solved_to_its_tolerance(rows):
    random = np.random.default_rng(rows)
    x = sp.random_array((rows, rows), density=80 / rows, format="csc", rng=random)
    x.data = (x.data - 0.3) / np.sqrt(80)
    means = x.sum(axis=0) / np.sqrt(rows)
    columns, terms = compressed(x, means, np.ones(rows)), np.flatnonzero(np.arange(rows) % 9)
    ridge, side = random.uniform(1e-4, 1e-3, len(terms)), random.standard_normal(len(terms))

    step, used = conjugate_gradients.solve(
        columns, rows, terms, (ridge, 1 / (1 + ridge)), side, (1e-9, 999)
    )

    assert conjugate_gradients.STEPS_BEFORE_STRIPS < used < 999
    assert (
        conjugate_gradients.entries(columns, terms) >= conjugate_gradients.ENTRIES_FOR_STRIPS
    ) == (rows > 700)
    own, centre = x[:, terms], means[terms]
    left = side - (own.T @ (own @ step) - centre * (centre @ step) + ridge * step)
    assert np.abs(left).max() <= 1e-9
