"""The group lasso reaches its optimum, for every loss and by every route."""

from dataclasses import replace

import numpy as np
import pytest

from solvers.config import FitConfig
from solvers.errors import Unsolvable
from solvers.fitting import fit, fit_path
from solvers.objectives import group_least_squares
from solvers.quadratic import layouts
from tests.solvers.family_oracles import deviance_and_gradient, drawn, family_named
from tests.solvers.family_paths import assert_path_is_optimal
from tests.solvers.oracles import folds_of

OTHERS = ["poisson", "gamma", "tweedie", "negative-binomial", "huber", "cox"]
# Rows, terms, the share of values that are not zero, and how many terms are dense.
ROUTES = {
    "small": (150, 12, 1.0, None),
    "screened": (300, 140, 1.0, None),
    "wide": (50, 300, 1.0, None),
    "sparse": (40, 2600, 0.4, 4),
    "streamed": (900, 12, 0.4, 6),
}
CASES = [
    *((name, route) for name in ("gaussian", "binomial") for route in ROUTES),
    *(("multinomial", route) for route in ("small", "wide", "streamed")),
    ("cox", "screened"),
    *((name, "small") for name in OTHERS),
]


def case(name, route, monkeypatch):
    """Groups of mixed sizes whose terms are scattered, and one that is a whole category."""
    count, terms, density, dense = ROUTES[route]
    if route == "streamed":
        monkeypatch.setattr(layouts, "MAX_HELD_CELLS", 0)
    seed = CASES.index((name, route))
    sample = drawn("huber" if name == "gaussian" else name, seed, count, terms, density)
    if name == "gaussian":
        sample = replace(sample, name=name, offset=None)
    sample.x[:, -3:] = np.eye(3)[(sample.x[:, 0] > 0) + np.arange(count) % 2]
    groups = np.random.default_rng(seed).integers(terms // 3, size=terms)
    groups[[0, 1]], groups[-3:] = [-1, -2], -3
    family = None if name == "gaussian" else family_named(name)
    return sample, dense, FitConfig("elastic-net", 3, family=family, groups=groups)


def deviance_and_slopes(sample, eta):
    if sample.name != "gaussian":
        return deviance_and_gradient(sample, eta)
    return sample.weight @ (eta - sample.y)[:, 0] ** 2, sample.weight[:, None] * (eta - sample.y)


def kkt_residual(sample, config, alpha, coefficients, intercepts, null):
    """Relative to the largest gradient of `null`, the intercepts that fit with no terms."""
    share = sample.weight / sample.weight.sum()
    centred = sample.x - share @ sample.x
    deviation = np.sqrt(share @ centred**2)
    scale = np.where(config.standardize & (deviation > 0), deviation, 1)
    z, b = (centred if config.intercept else sample.x) / scale, coefficients * scale
    slopes = deviance_and_slopes(sample, sample.x @ coefficients.T + intercepts)[1]
    factors = np.ones(b.shape[1]) if config.penalty_factors is None else config.penalty_factors
    downhill = -slopes.T @ z / sample.weight.sum() - alpha * (1 - config.l1_ratios[0]) * factors * b
    worst = np.abs(slopes.sum(axis=0)).max() / sample.weight.sum() * config.intercept
    order = config.groups.argsort()
    for terms in np.split(order, np.flatnonzero(np.diff(config.groups[order])) + 1):
        pull, size = downhill[:, terms], np.linalg.norm(b[:, terms])
        strength = alpha * config.l1_ratios[0] * np.sqrt(len(terms)) * factors[terms][0]
        if config.lower is not None and (coefficients[:, terms] == config.lower[terms]).all():
            worst = max(worst, pull.max() - strength)
        elif size:
            worst = max(worst, np.abs(pull - strength * b[:, terms] / size).max())
        elif pull.any():
            worst = max(worst, np.abs(pull).max() * (1 - strength / np.linalg.norm(pull)))
    at_null = deviance_and_slopes(sample, np.tile(null, (len(z), 1)))[1]
    return worst / np.abs(at_null.T @ z / sample.weight.sum()).max()


@pytest.mark.parametrize(("name", "route"), CASES)
def test_every_point_of_a_path_meets_the_optimality_conditions(name, route, monkeypatch):
    sample, dense, plain = case(name, route, monkeypatch)
    rows = sample.rows(dense, parts=3)
    factors = np.where(plain.groups == -1, 0, 1 + plain.groups % 3 / 2)
    lower = None if name == "multinomial" else np.where(plain.groups == -2, 0, -np.inf)
    shaped = replace(plain, l1_ratios=(0.6,), penalty_factors=factors, lower=lower)
    for config in (plain, replace(shaped, standardize=False, intercept=name in ("cox", "gamma"))):
        alone = assert_path_is_optimal(sample, rows, config, kkt_residual)
        assert 0 < alone.degrees_of_freedom <= np.count_nonzero(alone.coefficients) + rows.outputs


@pytest.mark.parametrize(("name", "route"), [*CASES[:3], CASES[5], CASES[9]])
def test_fold_errors_equal_refits(name, route, monkeypatch):
    sample, dense, config = case(name, route, monkeypatch)
    sample.x[::9, 1] = np.nan
    folds, errors = folds_of(len(sample.y), 3), []
    config = replace(config, alphas=tuple(np.geomspace(0.2, 0.03, 15)))
    found = fit(sample.rows(dense, parts=2), config, folds)
    for fold in range(3):
        train = sample.take(folds.labels != fold)
        test = sample.take(folds.labels == fold).filled_from(train)
        model = fit(train.filled_from(train).rows(dense), replace(config, alphas=(0.03,)))
        eta = test.x @ model.coefficients.T + model.intercepts
        errors.append(deviance_and_slopes(test, eta)[0] / test.weight.sum())
    assert found.curve.mean[-1] == pytest.approx(np.mean(errors), rel=1e-5)


@pytest.mark.parametrize("name", ["gaussian", "multinomial"])
def test_a_path_starts_where_the_first_group_enters(name, monkeypatch):
    sample, _, config = case(name, "small", monkeypatch)
    top = fit_path(sample.rows(), config).alphas[0]
    assert not fit(sample.rows(), replace(config, alphas=(top * 1.001,))).coefficients.any()
    assert fit(sample.rows(), replace(config, alphas=(top * 0.999,))).coefficients.any()


def test_groups_of_one_are_the_lasso(monkeypatch):
    sample, _, config = case("gaussian", "wide", monkeypatch)
    config = replace(config, alphas=(0.02,), groups=np.arange(300))
    grouped, plain = fit(sample.rows(), config), fit(sample.rows(), replace(config, groups=None))
    np.testing.assert_allclose(grouped.coefficients, plain.coefficients, rtol=1e-8)
    assert grouped.degrees_of_freedom == pytest.approx(plain.degrees_of_freedom, rel=1e-3)


def test_several_targets_are_solved_apart(monkeypatch):
    sample, _, config = case("gaussian", "small", monkeypatch)
    config, other = replace(config, alphas=(0.1,)), replace(sample, y=np.abs(sample.y))
    both = fit(replace(sample, y=np.hstack([sample.y, other.y])).rows(), config)
    apart = [fit(each.rows(), config).coefficients[0] for each in (sample, other)]
    assert both.coefficients.any(axis=1).all()
    np.testing.assert_allclose(both.coefficients, apart, rtol=1e-9)


def test_too_many_terms_for_a_gram_matrix_give_the_same_model(monkeypatch):
    sample, dense, config = case("gaussian", "sparse", monkeypatch)
    config = replace(config, alphas=(0.1,))
    held = fit(sample.rows(dense), config)
    monkeypatch.setattr(group_least_squares, "MAX_COEFFICIENTS", 0)
    found = fit(sample.rows(dense), config)
    np.testing.assert_allclose(found.coefficients, held.coefficients, rtol=1e-7)
    assert found.converged


def test_a_bound_on_a_grouped_term_is_refused(monkeypatch):
    sample, _, config = case("gaussian", "small", monkeypatch)
    with pytest.raises(Unsolvable, match="cannot have a bound") as refusal:
        fit(sample.rows(), replace(config, upper=np.where(np.arange(12) == 10, 1, np.inf)))
    assert refusal.value.term == 10
