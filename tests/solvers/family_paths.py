"""The check that a family's path is optimal, which the tests of its penalties share."""

from dataclasses import replace

import numpy as np

from solvers.config import FitConfig
from solvers.fitting import fit, fit_path


def assert_path_is_optimal(sample, rows, config, kkt_residual):
    """Checks every point by the given oracle, and a lone fit at one of them, which is returned."""
    bare = FitConfig("elastic-net", (1e9,), family=config.family, intercept=config.intercept)
    null, path = fit(rows, bare).intercepts, fit_path(rows, config)
    full = np.zeros((len(path.alphas), rows.outputs, rows.terms))
    full[..., path.terms] = path.coefficients
    for alpha, *model in zip(path.alphas, full, path.intercepts, strict=True):
        assert kkt_residual(sample, config, alpha, *model, null) < 1e-9
    alone = fit(rows, replace(config, alphas=(path.alphas[-2],)))
    model = alone.alpha, alone.coefficients, alone.intercepts
    assert kkt_residual(sample, config, *model, null) < 1e-9
    assert alone.converged
    return alone
