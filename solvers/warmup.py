"""Compile every kernel, or load it from the cache, so that no caller waits for one."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from solvers.additive.config import AdditiveConfig, Feature, Sample
from solvers.additive.fitting import fit_additive
from solvers.config import FitConfig
from solvers.data.rows import rows_of
from solvers.families import Quantile
from solvers.fitting import fit
from solvers.kernels.cholesky import empty_factor, remove
from solvers.kernels.strips import cut, gram_product
from solvers.quadratic.problem import compressed
from solvers.selection.folds import Folds


def warm_up() -> None:
    x = np.random.default_rng(0).standard_normal((12, 220))
    y, folds = x[:, 0] + x[:, 1] / 2 + x[:, -1] / 4, Folds(np.arange(12) % 2, 2)
    lasso = FitConfig("elastic-net", alphas=(0.5, 0.1))
    for rows in (rows_of(x[:, :3], y), rows_of(x, y)):
        fit(rows, replace(lasso, relax=(0.5,)), folds)
        fit(rows, replace(lasso, solver="coordinate-descent"), folds)
        fit(rows, FitConfig("ridge", alphas=(1.0, 0.1)), "loo")
        fit(rows, FitConfig("lars"))
        fit(rows, FitConfig("ols"))
    grouped = replace(lasso, groups=np.arange(220) // 2)
    fit(rows_of(x, y), grouped)
    fit(rows_of(x, y), replace(grouped, family=Quantile(0.5)), folds)
    sample = Sample([Feature(x[:, 0]), Feature(x[:, 1])], y[None], np.ones(12), np.zeros(12))
    fit_additive(sample, AdditiveConfig(), folds)
    remove(empty_factor(1)._replace(size=np.ones(1, np.intp)), 0)
    fit(rows_of(sp.csr_array(x[:, :3]), y), lasso, folds)
    columns = compressed(sp.csc_array(x), y, y)
    gram_product(cut(columns, np.arange(len(y)), len(y)), (0, 1), y, np.empty(len(y)))
