"""A lasso on many rare levels holds them sparsely, and finds the same model."""

import numpy as np
import pytest

from solvers.config import FitConfig
from solvers.fitting import fit, objective_on
from solvers.newton import in_memory
from solvers.quadratic.problem import SparseProblem
from tests.solvers.family_oracles import drawn, family_named
from tests.solvers.oracles import folds_of


@pytest.mark.parametrize("name", ["binomial", "multinomial", "poisson", "huber", "cox"])
def test_rare_levels_held_sparsely_give_the_dense_fit(name, monkeypatch):
    sample, folds = drawn(name, 0, 600, 150, 0.02), folds_of(600, 3)
    sample.x[::9, 1] = np.nan
    rows, config = sample.rows(2), FitConfig("elastic-net", 5, (0.8,), family=family_named(name))
    dense = fit(rows, config, folds)
    monkeypatch.setattr(in_memory, "DENSE_CELLS", 2**14)
    assert isinstance(objective_on(rows, config).solver.problem, SparseProblem)
    sparse = fit(rows, config, folds)
    assert sparse.kkt_residual < 1e-9
    assert sparse.curve.mean == pytest.approx(dense.curve.mean, rel=1e-5)
    assert sparse.coefficients == pytest.approx(dense.coefficients, abs=1e-7)
    assert sparse.degrees_of_freedom == pytest.approx(dense.degrees_of_freedom)
