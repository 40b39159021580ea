"""Fitting problems for the families, and a check of each answer that shares no solver's code."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy import special

from benchmarks.data import SMALL, Shape, arrays, deviations
from benchmarks.peers.task import CLASSES, DELTA, POWER, Task
from benchmarks.tasks import ALPHAS, FOLDS
from solvers import Floats

INSURANCE_LEVELS = (4, 5, 6, 8, 10, 12, 20, 30, 50, 100)


def family_task(kind: str, family: str, shape: Shape, seed: int, insurance: bool = False) -> Task:
    """Standardised columns and a target of the family, with the folds and the grid."""
    random = np.random.default_rng([seed, 7])
    x, signal = _policies(shape.rows, random) if insurance else _dense(shape, seed)
    labelled = shape == SMALL and family == "binomial"
    y = arrays(shape, seed)[1] if labelled else _target(family, x, signal, random)
    event = 1.0 * (random.random(len(y)) < 0.7) if family == "cox" else None
    folds, ratio = (random.permutation(len(y)) % FOLDS).astype(np.int8), float("lasso" in kind)
    task = Task(kind, x, y, folds, np.array([float(kind == "ridge")]), ratio, family, event)
    if not ratio:
        return task
    gradient = np.abs(_gradient(task, np.zeros((task.outputs, x.shape[1]))))
    top = _group_norms(task, gradient[0]).max() if kind.startswith("group") else gradient.max()
    grid = top * np.geomspace(1, 1e-2 if 10 * x.shape[1] > len(y) else 1e-3, ALPHAS)
    return Task(kind, x, y, folds, grid, ratio, family, event)


def family_kkt_error(task: Task, coefficients: Floats, alpha: float) -> float | None:
    """As `kkt_error`, with the best intercepts. The check loss and the groups have none here."""
    if task.family == "quantile" or task.kind.startswith("group"):
        return None
    b = coefficients.reshape(task.outputs, -1)
    l1, l2 = (alpha, 0.0) if task.l1_ratio else (0.0, alpha / len(task.y))
    slack = _gradient(task, b) - l2 * b
    violations = np.where(b == 0, np.abs(slack) - l1, np.abs(slack - l1 * np.sign(b)))
    return float(max(violations.max(), 0.0) / np.abs(_gradient(task, 0 * b)).max())


def _group_norms(task: Task, gradient: Floats) -> Floats:
    return np.sqrt(np.bincount(task.groups, gradient**2) / np.bincount(task.groups))


def _gradient(task: Task, b: Floats) -> Floats:
    """Downhill, for the mean loss, once the intercepts have been fitted."""
    eta = task.x @ b.T
    if task.family in ("poisson", "gamma", "tweedie"):
        eta = eta + np.log(task.y.mean()) - eta.mean()
    for _ in range(200):
        slopes, curvature = _derivatives(task, eta)
        step = np.clip(slopes.sum(axis=0) / curvature.sum(axis=0), -1, 1)
        if np.abs(step).max() < 1e-14:
            break
        eta = eta - step * (0.5 if task.outputs > 1 else 1.0)
    return -(task.x.T @ slopes).T / len(eta)


def _derivatives(task: Task, eta: Floats) -> tuple[Floats, Floats]:
    family, y = str(task.family), task.y[:, None]
    if family in ("binomial", "multinomial"):
        several = task.outputs > 1
        chance = special.softmax(eta, axis=1) if several else special.expit(eta)
        return chance - (y == np.arange(CLASSES) if several else y), chance * (1 - chance)
    if family in ("gaussian", "huber"):
        reach = DELTA if family == "huber" else np.inf
        return np.clip(eta - y, -reach, reach), 1.0 * (np.abs(eta - y) <= reach)
    mean = np.exp(eta)
    if family == "cox":  # No two times are tied.
        assert task.event is not None
        order, hazard = np.argsort(task.y), np.empty(len(y))
        hazard[order] = np.cumsum(task.event[order] / np.cumsum(mean[order[::-1], 0])[::-1])
        return mean * hazard[:, None] - task.event[:, None], mean * hazard[:, None]
    power = {"poisson": 1.0, "gamma": 2.0, "tweedie": POWER}[family]
    return (mean - y) * mean ** (1 - power), mean ** (2 - power)


def _dense(shape: Shape, seed: int) -> tuple[Floats, Floats]:
    x, y = arrays(shape, seed)
    return (x - x.mean(0)) / deviations(x), (y - y.mean()) / y.std()


def _policies(rows: int, random: np.random.Generator) -> tuple[Any, Floats]:
    """Three numbers and ten categories with uneven levels, and about one claim in ten policies."""
    pieces = [sp.csr_array(random.standard_normal((rows, 3)))]
    for levels in INSURANCE_LEVELS:
        shares = 1 / np.arange(2, levels + 2)
        codes = random.choice(levels, rows, p=shares / shares.sum())
        pieces.append(sp.csr_array((np.ones(rows), (np.arange(rows), codes))))
    x = sp.hstack(pieces, "csr")
    effects = 0.6 * random.standard_normal(x.shape[1]) * (random.random(x.shape[1]) < 0.3)
    signal = x @ effects
    return sp.csr_array(x @ sp.diags_array(1 / deviations(x))), signal - signal.mean() - 4.6


def _target(family: str, x: Any, signal: Floats, random: np.random.Generator) -> Floats:
    rows, mean = len(signal), np.exp(signal / 2)
    if family == "binomial":
        return 1.0 * (random.random(rows) < special.expit(2 * signal))
    if family == "multinomial":
        eta = 0.3 * x[:, :20] @ random.standard_normal((20, CLASSES))
        return (eta + random.gumbel(size=eta.shape)).argmax(axis=1).astype(float)
    if family in ("poisson", "tweedie"):
        counts = random.poisson(mean).astype(float)
        return counts if family == "poisson" else random.gamma(counts, 1.0)
    if family in ("gamma", "cox"):
        return random.gamma(2, mean) if family == "gamma" else random.exponential(mean**-2)
    return signal if family == "gaussian" else signal + 0.3 * random.standard_t(2, rows)
