"""Every family reaches its optimum, by every route."""

from dataclasses import replace

import numpy as np
import pytest

from solvers.config import FitConfig
from solvers.data.folds import Folds
from solvers.errors import Separation
from solvers.families import FAMILIES
from solvers.fitting import fit, fit_path
from solvers.kernels import elementary
from solvers.newton import in_memory
from solvers.newton.damped import Request
from solvers.newton.row_loss import DenseColumns, RowLoss
from solvers.quadratic import layouts
from tests.solvers.family_oracles import deviance_and_gradient, drawn, family_named, kkt_residual
from tests.solvers.family_paths import assert_path_is_optimal
from tests.solvers.oracles import folds_of

SMOOTH = [name for name in FAMILIES if name != "quantile"]
# Rows, terms, the share of values that are not zero, and how many terms are dense.
ROUTES = {
    "small": (150, 8, 1.0, None),
    "screened": (300, 90, 1.0, None),
    "wide": (50, 260, 1.0, None),
    "sparse": (120, 2600, 0.02, 4),
    "streamed": (900, 12, 0.4, 6),
}


def configs(name, terms, seed):
    random, family = np.random.default_rng(seed), family_named(name)
    factors = np.append(0, random.uniform(0.5, 2, terms - 1))
    lower = np.where(random.random(terms) < 0.3, 0.0, -np.inf)
    upper = np.where(random.random(terms) < 0.3, 0.02, np.inf)
    yield FitConfig("elastic-net", 8, family=family)
    yield FitConfig("ridge", 4, family=family, standardize=terms > 100)
    shaped = {"penalty_factors": factors, "lower": lower, "upper": upper}
    yield FitConfig("elastic-net", 5, (0.6,), family=family, intercept=name == "cox", **shaped)


@pytest.mark.parametrize("name", SMOOTH)
def test_every_point_of_a_path_meets_the_optimality_conditions(name, route_shape):
    count, terms, density, dense = route_shape
    seed = SMOOTH.index(name) + count // 50
    sample = drawn(name, seed, count, terms, density)
    rows = sample.rows(dense, parts=3)
    for config in configs(name, terms, seed):
        assert_path_is_optimal(sample, rows, config, kkt_residual)


@pytest.mark.parametrize("name", SMOOTH)
def test_fold_errors_equal_refits(name, route_shape):
    count, terms, density, dense = route_shape
    seed = SMOOTH.index(name)
    sample = drawn(name, seed, count, terms, density)
    sample.x[::9, 1] = np.nan
    forward = seed % 3 == 0
    folds = Folds(np.arange(count) * 3 // count, 2, True) if forward else folds_of(count, 3)
    config = FitConfig("elastic-net", 40 if dense == 6 else 4, (0.9,), family=family_named(name))
    alphas = fit_path(sample.rows(dense), replace(config, alphas=1), through=None).alphas[0]
    config = replace(config, alphas=tuple(alphas * np.geomspace(80, 5, config.alphas)))
    found = fit(sample.rows(dense, parts=2), config, folds)
    for point in (1, len(config.alphas) - 1):
        errors = []
        for fold in range(folds.count):
            train = sample.take(np.isin(folds.labels, folds.training(fold)))
            test = sample.take(folds.labels == folds.validating(fold)).filled_from(train)
            alone = replace(config, alphas=config.alphas[point : point + 1])
            model = fit(train.filled_from(train).rows(dense), alone)
            eta = test.x @ model.coefficients.T + model.intercepts
            errors.append(deviance_and_gradient(test, eta)[0] / test.weight.sum())
        assert found.curve.mean[point] == pytest.approx(np.mean(errors), rel=1e-5)


@pytest.mark.parametrize("name", SMOOTH)
@pytest.mark.parametrize("method", ["ols", "ridge", "elastic-net"])
def test_streamed_and_held_rows_give_one_model(name, method, monkeypatch):
    sample = drawn(name, 3, 1200, 10, 0.5)
    sample.x[::7, 0] = np.nan
    config = FitConfig(method, 20, family=family_named(name))
    folds = None if method == "ols" else folds_of(1200, 13)
    held = fit(sample.rows(), config, folds)
    monkeypatch.setattr(layouts, "MAX_HELD_CELLS", 0)
    streamed = fit(sample.rows(5, parts=4), config, folds)
    np.testing.assert_allclose(streamed.coefficients, held.coefficients, rtol=1e-7)
    np.testing.assert_allclose(streamed.intercepts, held.intercepts, rtol=1e-7)


@pytest.mark.parametrize("name", ["binomial", "multinomial", "poisson", "tweedie", "cox"])
@pytest.mark.parametrize("held_cells", [0, 2**25])
def test_a_fit_with_no_finite_optimum_names_the_term(name, held_cells, monkeypatch):
    monkeypatch.setattr(layouts, "MAX_HELD_CELLS", held_cells)
    sample = drawn(name, 2, 400, 6)
    never = sample.event == 0 if name == "cox" else sample.y[:, 0] == 0
    sample.x[:, 5] = never & (np.arange(400) % 5 == 0)
    with pytest.raises(Separation) as refusal:
        fit(sample.rows(), FitConfig("ols", family=family_named(name)))
    assert refusal.value.terms == [5]


def test_complete_separation_names_no_idle_term():
    sample = drawn("binomial", 4, 200, 7)
    sample.y[:, 0] = sample.x[:, 2] > 0
    with pytest.raises(Separation) as refusal:
        fit(sample.rows(), FitConfig("ols", family=family_named("binomial")))
    assert refusal.value.terms == [2]


def test_dependent_terms_share_their_effect():
    sample = drawn("poisson", 6, 200, 5)
    config = FitConfig("ols", family=family_named("poisson"))
    once = fit(sample.rows(), config)
    twice = fit(replace(sample, x=np.column_stack([sample.x, sample.x[:, 0]])).rows(), config)
    assert twice.rank == 5
    np.testing.assert_allclose(twice.coefficients[0, [0, 5]], once.coefficients[0, 0] / 2, 1e-9)


def test_the_vector_exp_and_log1p_are_right_to_the_last_places():
    numba = pytest.importorskip("numba")
    exp, log1p = elementary.exp, elementary.log1p
    both = numba.njit(lambda values: [(exp(x), log1p(exp(x))) for x in values])
    values = np.append(np.linspace(-700, 700, 20_001), np.linspace(-2, 2, 2001))
    expected = np.column_stack([np.exp(values), np.log1p(np.exp(values))])
    np.testing.assert_allclose(both(values), expected, rtol=1e-15)


@pytest.mark.parametrize("name", ["binomial", "multinomial", "cox"])
def test_steps_without_a_hessian_reach_the_same_optimum(name, monkeypatch):
    sample = drawn(name, 8, 400, 80)
    config = FitConfig("elastic-net", (0.01,), (0.7,), family=family_named(name))
    direct = fit(sample.rows(), config)
    monkeypatch.setattr(in_memory, "MAX_COEFFICIENTS", 0)
    monkeypatch.setattr(in_memory, "FEW_COEFFICIENTS", 0)
    implicit = fit(sample.rows(), config)
    assert implicit.converged
    np.testing.assert_allclose(implicit.coefficients, direct.coefficients, rtol=1e-7)


def test_folds_with_unequal_events_do_not_widen_the_standard_error_of_cox():
    sample = drawn("cox", 2, 400, 6)
    folds = folds_of(400, 5)
    sample = replace(sample, event=sample.event * ((folds.labels > 1) | (np.arange(400) % 4 == 0)))
    model = fit(
        sample.rows(), FitConfig("elastic-net", rule="1se", family=family_named("cox")), folds
    )
    point, gains = model.curve.mean.argmin(), []
    config = FitConfig("elastic-net", (model.path_alphas[point],), family=family_named("cox"))
    for fold in range(5):
        training, held_out = (sample.take(rows) for rows in folds.split(fold))
        eta = held_out.x @ fit(training.rows(), config).coefficients.T
        null, fitted = (deviance_and_gradient(held_out, each)[0] for each in (0 * eta, eta))
        gains.append((null - fitted) / held_out.weight.sum())
    assert model.curve.se[point] == pytest.approx(np.std(gains, ddof=1) / 5**0.5, rel=1e-3)
    assert model.coefficients.any()


@pytest.mark.parametrize("times", [5, 300, 10**6])
def test_cox_with_many_events_has_a_rough_hessian_within_a_hundredth(times):
    random, family = np.random.default_rng(times), family_named("cox")
    columns, b = random.standard_normal((4, 3000)), np.array([1.0, -0.5, 0.2, 0.0])
    time = np.ceil(times * random.random(3000) ** np.exp(b @ columns))
    order, event = np.argsort(-time), random.random(3000) < 0.7
    response = np.array([random.uniform(1, 2, 3000) / 4500, time[order], event])
    design = DenseColumns(RowLoss(family, response, np.zeros(3000)), columns[:, order])
    exact = design.evaluate(Request(b, True, True)).hessian
    ratios = np.linalg.eigvals(np.linalg.solve(exact, design.rough_hessian(b)))
    np.testing.assert_allclose(ratios, 1, atol=0.01)
