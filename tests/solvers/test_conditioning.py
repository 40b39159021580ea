"""Extreme scales, offsets and near dependence, against arithmetic in 300 digits."""

from dataclasses import replace

import numpy as np
import pytest

from solvers.config import FitConfig
from solvers.data.rows import rows_of
from solvers.errors import Unsolvable
from solvers.fitting import fit
from tests.solvers.oracles import correlated, exact_ridge, folds_of

METHODS = ["ols", "ridge", "elastic-net", "lars", "forward-selection", "forward-stagewise"]


def parameters(model):
    return np.r_[model.intercepts, model.coefficients[0]]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(50, 4), (20, 250)])
@pytest.mark.parametrize("exponent", [-800, -60, 60, 800])
def test_rescaling_a_column_rescales_its_coefficient_alone(method, shape, exponent):
    x, y = correlated(0, *shape)
    scale = np.ldexp(1.0, exponent * (np.arange(shape[1]) % 2))
    plain, scaled = (
        fit(rows_of(own, y), FitConfig(method, 10, step=0.05), folds_of(len(y)))
        for own in (x, x * scale)
    )
    np.testing.assert_allclose(
        scaled.coefficients * scale, plain.coefficients, rtol=1e-8, atol=1e-11
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(50, 4), (20, 250)])
def test_an_offset_changes_the_intercept_alone(method, shape):
    x, y = (np.round(values * 64) for values in correlated(1, *shape))
    plain, moved = (
        fit(rows_of(x + by, y + by), FitConfig(method, 10, step=0.05), folds_of(len(y)))
        for by in (0, 1.7e12)
    )
    np.testing.assert_allclose(moved.coefficients, plain.coefficients, rtol=1e-8, atol=1e-11)
    np.testing.assert_allclose(moved.curve.mean, plain.curve.mean, rtol=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("terms", [3, 250])
def test_constant_columns_and_targets_give_zeros(method, terms):
    x, y = correlated(2, 20, terms)
    x[:, 1] = 0.1
    weight = np.linspace(0.1, 3, 20)
    assert (
        fit(rows_of(x, y, weight), FitConfig(method, 5, step=0.05), folds_of(20)).coefficients[0, 1]
        == 0
    )
    for own_x, own_y in ((x, np.full(20, 0.1)), (x * 0 + 0.3, y)):
        model = fit(rows_of(own_x, own_y, weight), FitConfig(method, 5), folds_of(20))
        assert not model.coefficients.any()
        assert model.intercepts[0] == pytest.approx(np.average(own_y, weights=weight), rel=1e-14)


@pytest.mark.parametrize("alpha", [1e-30, 1e-8, 1.0, 1e12, 1e100])
@pytest.mark.parametrize("duplicate", [False, True])
@pytest.mark.parametrize("factors", [None, np.array([1, 0, 1, 2, 1.0])])
def test_ridge_is_exact_on_unscaled_columns_of_any_size(alpha, duplicate, factors):
    x, y = correlated(3, 15, 5)
    x *= [1e7, 1, 1e-7, 1e3, 1e-12]
    if duplicate:
        x[:, 4] = x[:, 0]
    model = fit(
        rows_of(x, y), FitConfig("ridge", (alpha,), standardize=False, penalty_factors=factors)
    )
    expected = exact_ridge(x, y, alpha, None if factors is None else np.sqrt(factors))
    # Beside a dependency, a coefficient is known to one rounding of the largest.
    floor = 2e-16 * np.abs(expected[1:]).max() * duplicate
    np.testing.assert_allclose(parameters(model), expected, rtol=1e-7, atol=floor)


@pytest.mark.parametrize(
    "config",
    [
        FitConfig("ols"),
        FitConfig("ols", lower=np.array([-np.inf, 0])),
        FitConfig("ridge", (1e-40,)),
        FitConfig("elastic-net", (1e-25,)),
        FitConfig("elastic-net", (1e-30,), (0.5,)),
        FitConfig("lars"),
        FitConfig("forward-selection"),
    ],
)
def test_signal_in_a_tiny_difference_is_recovered(config):
    random = np.random.default_rng(4)
    a, difference = random.integers(0, 12, 30), random.integers(0, 9, 30)
    x = np.column_stack([a, a + difference * 2.0**-22])
    model = fit(rows_of(x, 1.0 + a + difference), config)
    np.testing.assert_allclose(parameters(model), [1, 1 - 2**22, 2**22], rtol=1e-7)


@pytest.mark.parametrize("degree", [3, 7, 10])
def test_least_squares_on_raw_powers_reaches_the_last_digits(degree):
    random = np.random.default_rng(5)
    t, y, weight = (
        random.uniform(-9, -3, 80),
        random.standard_normal(80),
        random.uniform(0.1, 9, 80),
    )
    x = t[:, None] ** np.arange(1, degree + 1)
    model = fit(rows_of(x, y, weight), FitConfig("ols"))
    np.testing.assert_allclose(parameters(model), exact_ridge(x, y, 0, weight=weight), rtol=1e-11)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("rows", [4, 20])
def test_dependent_columns_get_the_solution_of_least_norm(standardize, rows):
    x, y = (np.round(values * 8) for values in correlated(6, rows, 6))
    x[:, 0] *= 2**20
    x[:, 1], x[:, 5] = 4 * x[:, 0], x[:, 3] + x[:, 4]
    model = fit(rows_of(x, y), FitConfig("ols", standardize=standardize))
    expected = exact_ridge(x, y, 1e-100, x.std(axis=0) if standardize else None)
    np.testing.assert_allclose(parameters(model), expected, rtol=1e-8)
    assert model.rank == min(4, rows - 1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [1e-200, 1.0, 1e200])
def test_a_whole_weight_equals_repeated_rows_at_any_scale(method, size):
    x, y = correlated(7, 20, 4)
    counts, config = np.arange(20) % 3 + 1, FitConfig(method, (0.05,))
    repeated = fit(rows_of(np.repeat(x, counts, axis=0), np.repeat(y, counts)), config)
    if method == "ridge":
        config = replace(config, alphas=(0.05 * size,))
    np.testing.assert_allclose(
        parameters(fit(rows_of(x, y, counts * size), config)), parameters(repeated), rtol=1e-10
    )


def test_a_target_whose_squares_overflow_is_refused():
    x, y = correlated(8, 20, 3)
    with pytest.raises(Unsolvable, match="Rescale"):
        fit(rows_of(x, y * 1e200), FitConfig("ols"))


@pytest.mark.parametrize("method", ["ols", "ridge"])
def test_wide_columns_far_from_zero_fit_without_an_intercept(method):
    x, y = correlated(9, 40, 250)
    x += 1e9
    model = fit(rows_of(x, y), FitConfig(method, (1e-6,), standardize=False, intercept=False))
    np.testing.assert_allclose(x @ model.coefficients[0], y, atol=1e-5)
