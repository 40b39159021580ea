"""Quantile fits are exact, by every route. A linear programme looks for the dual that proves it."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linprog

from solvers.config import FitConfig
from solvers.errors import Unsolvable
from solvers.families import Quantile
from solvers.fitting import fit, fit_path
from solvers.quantile import reduction
from tests.solvers.family_oracles import drawn
from tests.solvers.oracles import folds_of, rows_of_path

# Rows, terms, the share of values that are not zero, and how many terms are dense.
ROUTES = {
    "small": (120, 8, 1.0, None),
    "screened": (200, 80, 1.0, None),
    "wide": (40, 260, 1.0, None),
    "sparse": (16, 2600, 0.03, 4),
    "tall": (4000, 9, 1.0, None),
    "streamed": (3000, 9, 0.3, 5),
}


def residuals_of(sample, coefficients, intercept):
    offset = 0 if sample.offset is None else sample.offset
    return sample.y[:, 0] - offset - sample.x @ coefficients - intercept


def kkt_residual(sample, config, alpha, coefficients, intercept):
    """The largest violation, under the best duals of the rows that are fitted exactly."""
    tau, share = config.family.parameter, sample.weight / sample.weight.sum()
    centred = sample.x - share @ sample.x
    deviation = np.sqrt(share @ centred**2)
    scale = np.where(config.standardize & (deviation > 0), deviation, 1)
    z, b = (centred if config.intercept else sample.x) / scale, coefficients * scale
    l1, l2 = alpha * config.l1_ratios[0], alpha * (1 - config.l1_ratios[0])
    if config.method != "elastic-net":
        l1, l2 = 0, alpha / sample.weight.sum()
    factors = np.ones(len(b)) if config.penalty_factors is None else config.penalty_factors
    low, high = np.where(b > 0, 1.0, -1.0), np.where(b < 0, -1.0, 1.0)
    low, high = (factors * (l2 * b + l1 * side) for side in (low, high))
    if config.lower is not None:
        assert ((config.lower <= coefficients) & (coefficients <= config.upper)).all()
        low[coefficients == config.lower], high[coefficients == config.upper] = -1e3, 1e3
    if config.intercept:
        z, low, high = np.column_stack([z, np.ones(len(z))]), np.append(low, 0), np.append(high, 0)
    residuals = residuals_of(sample, coefficients, intercept)
    exact = np.abs(residuals) < 1e-10
    fixed, free = (share * (tau - (residuals < 0)) * ~exact) @ z, z[exact].T * share[exact]
    # A term that no choice of duals could fault would only slow the programme.
    reach = np.abs(free).sum(axis=1)
    kept = np.append((fixed - reach < low)[:-1] | (fixed + reach > high)[:-1], True)
    fixed, free, low, high = fixed[kept], free[kept], low[kept], high[kept]
    # Magnified, so that the programme's own tolerance of 1e-7 hides nothing.
    sides = sp.hstack([sp.csr_array(1e4 * np.vstack([free, -free])), -np.ones((2 * len(low), 1))])
    room = 1e4 * np.append(high - fixed, fixed - low)
    bounds = [(tau - 1, tau)] * exact.sum() + [(0, None)]
    return linprog(np.append(np.zeros(exact.sum()), 1), sides, room, bounds=bounds).fun / 1e4


def configs(terms, seed):
    random = np.random.default_rng(seed)
    factors = np.append(0, random.uniform(0.5, 2, terms - 1))
    lower = np.where(random.random(terms) < 0.3, 0.0, -np.inf)
    upper = np.where(random.random(terms) < 0.3, 0.02, np.inf)
    shaped = {"penalty_factors": factors, "lower": lower, "upper": upper}
    yield FitConfig("elastic-net", 4, family=Quantile(0.5))
    yield FitConfig("ridge", 2, family=Quantile(0.9), standardize=terms > 50)
    yield FitConfig("elastic-net", 3, (0.6,), family=Quantile(0.2), intercept=False, **shaped)


def assert_optimal(sample, rows, config):
    found = fit(rows, config)
    model = found.alpha or 0.0, found.coefficients[0], found.intercepts[0]
    assert kkt_residual(sample, config, *model) < 1e-9
    assert found.converged
    return found


@pytest.mark.parametrize("tied", [False, True])
def test_every_point_of_a_path_has_a_dual_that_proves_it(route_shape, tied):
    count, terms, density, dense = route_shape
    sample = drawn("huber", count + 1 - tied, count, terms, density)
    if tied:
        x, y = np.sign(sample.x), np.maximum(sample.y.round(), 0)
        sample = replace(sample, x=x, y=y, weight=np.ones(count))
    rows = sample.rows(dense, parts=3)
    for config in configs(terms, count):
        path = fit_path(rows, config)
        assert path.kkt_residuals.max() < 1e-9
        for model in zip(path.alphas, rows_of_path(path, terms), path.intercepts, strict=True):
            assert kkt_residual(sample, config, *model) < 1e-9
        assert_optimal(sample, rows, replace(config, alphas=(path.alphas[-2],)))
    if terms < 1000:
        assert_optimal(sample, rows, FitConfig("ols", family=Quantile(0.7)))


@pytest.mark.parametrize("name", ["small", "screened", "wide", "tall"])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
def test_a_group_lasso_has_a_dual_that_proves_it(name, l1_ratio):
    count, terms, *_ = ROUTES[name]
    sample, groups = drawn("huber", 7, count, terms), np.arange(terms) % (terms // 3 + 1)
    config = FitConfig("elastic-net", 4, (l1_ratio,), family=Quantile(0.3), groups=groups)
    path, share = fit_path(sample.rows(), config), sample.weight / sample.weight.sum()
    centred = sample.x - share @ sample.x
    scale = np.sqrt(share @ centred**2)
    z, sizes = centred / scale, np.bincount(groups)
    assert not path.coefficients[0].any()
    assert path.kkt_residuals.max() < 1e-9
    points = zip(path.alphas, rows_of_path(path, terms), path.intercepts, strict=True)
    for alpha, coefficients, intercept in points:
        b, residuals = coefficients * scale, residuals_of(sample, coefficients, intercept)
        norms, strengths = np.sqrt(np.bincount(groups, b**2)), alpha * l1_ratio * np.sqrt(sizes)
        active, exact = norms[groups] > 0, np.abs(residuals) < 1e-10
        pull = alpha * (1 - l1_ratio) + strengths[groups][active] / norms[groups][active]
        # The rows that are fitted exactly are few enough for the active terms to fix their duals.
        columns = np.column_stack([z[:, active], np.ones(count)]).T * share
        duals, wanted = (0.3 - (residuals < 0)) * ~exact, np.append(pull * b[active], 0)
        duals[exact] = np.linalg.lstsq(columns[:, exact], wanted - columns @ duals)[0]
        assert np.abs(columns @ duals.clip(-0.7, 0.3) - wanted).max() < 1e-9
        assert (np.sqrt(np.bincount(groups, (share * duals @ z) ** 2)) < strengths + 1e-9)[
            norms == 0
        ].all()


def test_fold_errors_equal_refits(route_shape):
    count, terms, density, dense = route_shape
    sample, folds = drawn("huber", 5, count, terms, density), folds_of(count, 3)
    sample.x[::9, 1] = np.nan
    config = FitConfig("elastic-net", (0.2, 0.1, 0.05), (0.9,), family=Quantile(0.3))
    found, errors = fit(sample.rows(dense, parts=2), config, folds), []
    for fold in range(3):
        train = sample.take(folds.labels != fold)
        test = sample.take(folds.labels == fold).filled_from(train)
        model = fit(train.filled_from(train).rows(dense), replace(config, alphas=(0.05,)))
        residuals = residuals_of(test, model.coefficients[0], model.intercepts[0])
        errors.append(np.average(2 * residuals * (0.3 - (residuals < 0)), weights=test.weight))
    assert found.curve.mean[-1] == pytest.approx(np.mean(errors), rel=1e-9)


@pytest.mark.parametrize("count", [100, 5000])
def test_a_wild_target_changes_no_digit(count):
    sample, config = drawn("huber", 2, count, 5), FitConfig("ols", family=Quantile(0.5))
    before = fit(sample.rows(), config)
    sample.y[sample.y.argmax()] = 1e15
    after = fit(sample.rows(), config)
    np.testing.assert_allclose(after.coefficients, before.coefficients, rtol=1e-10)
    np.testing.assert_allclose(after.intercepts, before.intercepts, rtol=1e-10)


def test_an_exact_plane_is_found_under_a_minority_of_outliers():
    sample = drawn("huber", 4, 6000, 4)
    sample.y[:, 0] = 3 + sample.x @ [1, 0, -2, 0.5] + sample.y[:, 0] * (np.arange(6000) % 5 == 0)
    found = fit(sample.rows(), FitConfig("ols", family=Quantile(0.5)))
    np.testing.assert_allclose(found.coefficients[0], [1, 0, -2, 0.5], atol=1e-11)
    assert found.converged


def test_dependent_terms_share_their_effect():
    sample, config = drawn("huber", 6, 200, 5), FitConfig("ols", family=Quantile(0.4))
    once = fit(sample.rows(), config)
    twice = fit(replace(sample, x=np.column_stack([sample.x, sample.x[:, 0]])).rows(), config)
    assert (twice.rank, twice.degrees_of_freedom) == (5, 6)
    np.testing.assert_allclose(twice.coefficients[0, [0, 5]], once.coefficients[0, 0] / 2, 1e-9)


def test_a_fit_too_large_to_hold_is_refused(monkeypatch):
    monkeypatch.setattr(reduction, "MAX_COLUMNS", 5)
    with pytest.raises(Unsolvable, match="at most 5 terms"):
        fit(drawn("huber", 0, 50, 9).rows(), FitConfig("ols", family=Quantile(0.5)))
