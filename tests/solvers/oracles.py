"""Answers worked out from the rows, in higher precision and with nothing from the solvers."""

from itertools import pairwise

import mpmath
import numpy as np

from solvers.data.folds import Folds
from solvers.data.rows import Block, Rows

LONG = np.longdouble


def correlated(seed, rows, terms, noise=1.0):
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, terms)) + random.standard_normal((rows, 1))
    x[:, 1:] += 0.8 * x[:, :-1]
    true = random.standard_normal(terms) * (np.arange(terms) < 6)
    return x, x @ true + noise * random.standard_normal(rows)


def folds_of(rows, count=4, seed=0):
    return Folds(np.random.default_rng(seed).permutation(rows) % count, count)


def in_parts(x, y, weight=None, sparse=None, cuts=(), **options):
    whole = Block(x, y.reshape(len(y), -1), weight, sparse)
    edges = [0, *cuts, len(y)]
    blocks = [whole.take(slice(a, b)) for a, b in pairwise(edges)]
    parts = [lambda block=block: block for block in blocks]
    sparse_terms = 0 if sparse is None else sparse.shape[1]
    return Rows(parts, np.diff(edges), x.shape[1], sparse_terms, whole.y.shape[1], **options)


def centred(x, share):
    shifted = x.astype(LONG) - x[share.argmax()]
    return shifted - share @ shifted


def kkt_residual(x, y, config, alpha, coefficients, weight=None, l1_ratio=None):
    """The largest violation of the optimality conditions, relative to the gradient at zero."""
    weight = np.ones(len(y), LONG) if weight is None else weight.astype(LONG)
    share = weight / weight.sum()
    deviation = np.sqrt(share @ centred(x, share) ** 2)
    scale = np.where(config.standardize & (deviation > 0), deviation, 1)
    z, y = (centred(x, share), centred(y, share)) if config.intercept else (x, y.astype(LONG))
    z, b = z / scale, coefficients * scale
    ratio = config.l1_ratios[0] if l1_ratio is None else l1_ratio
    l1, l2 = (alpha or 0) * ratio, (alpha or 0) * (1 - ratio)
    if config.method == "ridge":
        l1, l2 = 0, alpha / weight.sum()
    factors = 1 if config.penalty_factors is None else config.penalty_factors
    slope = (share * (y - z @ b)) @ z - l2 * factors * b
    up = slope - l1 * factors * np.where(b >= 0, 1, -1)
    down = -slope - l1 * factors * np.where(b <= 0, 1, -1)
    if config.lower is not None:
        assert (coefficients >= config.lower).all()
        down[coefficients == config.lower] = 0
    if config.upper is not None:
        assert (coefficients <= config.upper).all()
        up[coefficients == config.upper] = 0
    return float(max(up.max(), down.max(), 0) / (np.abs((share * y) @ z).max() or 1))


def rows_of_path(path, terms, output=0):
    full = np.zeros((len(path.alphas), terms))
    full[:, path.terms] = path.coefficients[:, output]
    return full


def exact_ridge(x, y, alpha, scale=None, weight=None):
    """The intercept and coefficients for the penalty `alpha·‖scale·b‖²`, in 300 digits."""
    with mpmath.workdps(300):
        design = mpmath.matrix(np.column_stack([np.ones(len(y)), x]).tolist())
        weighted = design.T * mpmath.diag([1] * len(y) if weight is None else weight.tolist())
        gram = weighted * design
        for j in range(x.shape[1]):
            gram[j + 1, j + 1] += (
                mpmath.mpf(alpha) * mpmath.mpf(1 if scale is None else scale[j]) ** 2
            )
        return np.array(
            [float(v) for v in mpmath.lu_solve(gram, weighted * mpmath.matrix(y.tolist()))]
        )
