"""Compile every kernel, or load it from the cache, so that no caller waits for one."""

import fcntl
from contextlib import suppress
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from solvers.additive.config import AdditiveConfig, Feature, Sample
from solvers.additive.fitting import fit_additive
from solvers.config import FitConfig
from solvers.data.folds import Folds
from solvers.data.rows import rows_of
from solvers.families import FAMILIES, Binomial, Quantile
from solvers.fitting import fit
from solvers.kernels.cache import warm_marker
from solvers.kernels.cholesky import empty_factor, remove
from solvers.kernels.conjugate import advance
from solvers.kernels.families import loop_of
from solvers.kernels.strips import cut, gram_product
from solvers.quadratic.layouts import TALL_ROWS
from solvers.quadratic.problem import compressed


def warm_up_once() -> None:
    """Warm up, unless another process is doing so."""
    with warm_marker().with_suffix(".lock").open("w") as lock, suppress(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        warm_up()


def warm_up() -> None:
    """The commonest kernels come first, since a service is already answering."""
    _families()
    _others()
    warm_marker().touch()


def _families() -> None:
    random = np.random.default_rng(0)
    x, folds = random.standard_normal((TALL_ROWS, 2)), Folds(np.arange(TALL_ROWS) % 2, 2)
    y = (x[:, 0] > random.standard_normal(TALL_ROWS)).astype(float)
    logistic = FitConfig("elastic-net", alphas=(0.2, 0.1), family=Binomial())
    fit(rows_of(x[:50], y[:50]), logistic, Folds(folds.labels[:50], 2))
    for family in FAMILIES.values():
        if family is not Quantile:
            loop_of(family())
    fit(rows_of(sp.csr_array(x), y), logistic, folds)
    fit(rows_of(x, y), logistic, folds)
    square = random.standard_normal((1100, 1000))
    fit(rows_of(square, (square[:, 0] > 0).astype(float)), logistic)


def _others() -> None:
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
    strips = cut(columns, np.arange(len(y)), len(y))
    for dtype in (np.float64, np.float32):
        image, values = np.zeros(len(y), dtype), strips.values.astype(dtype)
        gram_product(strips._replace(values=values), (0, 1), y.astype(dtype), image)
        advance(np.ones((5, len(y))), image, y, 1.0)
