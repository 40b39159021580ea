"""The pass over the rows gives each group's moments, however the rows are held and cut."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp

from solvers.data import accumulation
from solvers.data.moments import imputed
from solvers.data.rows import Block, Rows

ROWS, DENSE, SPARSE = 3000, 3, 40


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("density", [0.02, 0.5])
@pytest.mark.parametrize(("gap", "scale"), [(None, 1.0), (5, 1.0), (2990, 1.0), (2990, 2.0**-600)])
@pytest.mark.parametrize("size", [100, ROWS])
def test_moments_of_mixed_terms_are_those_of_the_dense_matrix(
    order, density, gap, scale, size, monkeypatch
):
    monkeypatch.setattr(accumulation, "BATCH_CELLS", 50_000)
    random = np.random.default_rng(0)
    values = random.standard_normal((ROWS, DENSE + SPARSE + 1))
    values[:, DENSE + 1 : -1] *= random.random((ROWS, SPARSE - 1)) < density
    values[:, [0, DENSE]] += 1e6  # The second of these is a sparse term that is always filled.
    weight, labels = random.uniform(0.5, 2, ROWS), np.arange(ROWS) % 2
    if gap is not None:
        values[gap, 1] = np.nan
    x = values[:, :-1] * scale
    block = Block(np.array(x[:, :DENSE], order=order), values[:, -1:], weight)
    block = replace(block, sparse=sp.csr_array(x[:, DENSE:]))
    parts = [partial(block.take, slice(start, start + size)) for start in range(0, ROWS, size)]

    groups = accumulation.group_moments(
        Rows(parts, [size] * len(parts), DENSE, SPARSE), labels, True
    )

    assert np.isnan(block.dense).sum() == (gap is not None)
    units = np.append(np.full(DENSE + SPARSE, scale), 1.0)
    for label in (0, 1):
        rows, weights, found = values[labels == label], weight[labels == label], groups[label]
        means = np.ma.average(np.ma.masked_invalid(rows), axis=0, weights=weights).data
        covariance = np.cov(np.nan_to_num(rows - means).T, aweights=weights, bias=True)
        deviations, found = np.sqrt(covariance.diagonal()), imputed(found)
        assert (found.origin + found.mean) / units == pytest.approx(means, rel=1e-12, abs=1e-13)
        assert found.deviation / units == pytest.approx(deviations, rel=1e-11)
        correlation = covariance / np.outer(deviations, deviations)
        np.testing.assert_allclose(found.correlation, correlation, rtol=0, atol=1e-11)
