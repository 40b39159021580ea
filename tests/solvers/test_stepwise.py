"""LARS, forward selection and forward stagewise, against their definitions."""

from itertools import product

import numpy as np
import pytest
from sklearn.linear_model import LassoLarsIC, lars_path

from solvers.config import FitConfig
from solvers.data.rows import rows_of
from solvers.fitting import fit
from tests.solvers.oracles import correlated, folds_of, kkt_residual, rows_of_path


def standardised(x):
    return (x - x.mean(axis=0)) / x.std(axis=0)


@pytest.mark.parametrize("shape", [(60, 25), (30, 600)])
@pytest.mark.parametrize("seed", range(3))
def test_the_lasso_path_is_optimal_at_and_between_its_knots(shape, seed):
    x, y = correlated(seed, *shape)
    config = FitConfig("lars")
    path = fit(rows_of(x, y), config).path
    b, alphas = rows_of_path(path, shape[1]), path.alphas
    points = [
        *zip(alphas, b, strict=True),
        *zip((alphas[1:] + alphas[:-1]) / 2, (b[1:] + b[:-1]) / 2, strict=True),
    ]
    assert max(kkt_residual(x, y, config, *point) for point in points) <= 1e-9
    assert alphas[-1] == 0
    expected = lars_path(standardised(x), y - y.mean(), method="lasso")[0]
    np.testing.assert_allclose(alphas[:20], expected[:20], rtol=1e-8)


@pytest.mark.parametrize("shape", [(60, 25), (30, 600)])
def test_plain_lars_keeps_equal_correlations_and_never_drops(shape):
    x, y = correlated(1, *shape)
    x = standardised(x)
    path = fit(rows_of(x, y), FitConfig("lars", lasso_modification=False)).path
    for alpha, b in zip(path.alphas, rows_of_path(path, shape[1]), strict=True):
        correlations = np.abs((y - y.mean() - x @ b) @ x) / len(y)
        np.testing.assert_allclose(correlations[b != 0], alpha, atol=1e-10)
        assert correlations.max() <= alpha + 1e-10
    assert [entered for _, entered in path.events] == [True] * min(shape[0] - 1, shape[1])


def test_tied_terms_enter_at_one_knot():
    x = np.array(list(product([1.0, -1.0], repeat=4)))
    path = fit(rows_of(x, x @ [2, -2, 2, 1]), FitConfig("lars")).path
    np.testing.assert_allclose(path.alphas, [2, 1, 0], atol=1e-14)
    assert [term for term, _ in path.events] == [0, 1, 2, 3]


@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_information_criteria_agree_with_scikit_learn(criterion):
    x, y = correlated(2, 80, 15, noise=3)
    model = fit(rows_of(x, y), FitConfig("lars", criterion=criterion))
    assert model.alpha == pytest.approx(LassoLarsIC(criterion).fit(standardised(x), y).alpha_)


@pytest.mark.parametrize("shape", [(50, 8), (20, 230)])
def test_forward_selection_adds_the_term_that_helps_most(shape):
    x, y = correlated(3, *shape)

    def rss(terms):
        return np.linalg.lstsq(np.column_stack([np.ones(len(y)), x[:, terms]]), y)[1][0]

    chosen = []
    for _ in range(5):
        chosen.append(min(set(range(shape[1])) - set(chosen), key=lambda j: rss([*chosen, j])))
    path = fit(rows_of(x, y), FitConfig("forward-selection", max_features=5)).path
    assert [term for term, _ in path.events] == chosen
    assert path.errors[-1] * len(y) == pytest.approx(rss(chosen), rel=1e-10)


def test_forward_stagewise_nudges_the_most_correlated_term():
    x, y = correlated(4, 50, 5)
    x, y = standardised(x), standardised(y)
    b = np.zeros(5)
    for step in rows_of_path(fit(rows_of(x, y), FitConfig("forward-stagewise", step=0.02)).path, 5):
        np.testing.assert_allclose(step, b, atol=1e-12)
        gradient = (y - x @ b) @ x / 50
        best = np.abs(gradient).argmax()
        b[best] += 0.02 * np.sign(gradient[best])
    assert np.abs(gradient).max() <= 0.01


@pytest.mark.parametrize("method", ["elastic-net", "lars"])
def test_a_cap_on_features_stops_where_the_next_one_enters(method):
    x, y = correlated(5, 60, 12)
    knots = fit(rows_of(x, y), FitConfig("lars")).path
    last = (np.count_nonzero(knots.coefficients[:, 0], axis=1) > 3).argmax() - 1
    model = fit(rows_of(x, y), FitConfig(method, (1e-4,), max_features=3))
    assert np.count_nonzero(model.coefficients) == 3
    assert model.alpha == pytest.approx(knots.alphas[last], rel=1e-6)


def test_the_relaxed_lasso_blends_in_least_squares_on_its_terms():
    x, y = correlated(6, 60, 12)
    lasso, blend = (
        fit(rows_of(x, y), FitConfig("elastic-net", (0.4,), relax=(share,))).coefficients[0]
        for share in (1.0, 0.3)
    )
    free = np.zeros(12)
    free[lasso != 0] = np.linalg.lstsq(x[:, lasso != 0] - x[:, lasso != 0].mean(axis=0), y)[0]
    np.testing.assert_allclose(blend, 0.3 * lasso + 0.7 * free, rtol=1e-10)


@pytest.mark.parametrize(
    "method", ["lars", "forward-selection", "forward-stagewise", "ols", "ridge", "elastic-net"]
)
def test_several_targets_are_fitted_as_if_alone(method):
    x, y = correlated(7, 40, 6)
    targets, config = np.column_stack([y, x[:, 5] - y**2]), FitConfig(method, (0.1,))
    alone = [fit(rows_of(x, target), config).coefficients[0] for target in targets.T]
    np.testing.assert_allclose(fit(rows_of(x, targets), config).coefficients, alone, rtol=1e-10)


def test_a_cap_is_reached_even_if_two_features_enter_between_two_alphas():
    x, y = correlated(5, 60, 12, noise=0.1)
    model = fit(rows_of(x, y), FitConfig("elastic-net", 2, max_features=1), folds_of(60))
    assert np.count_nonzero(model.coefficients) == 1
    assert model.path.alphas[0] > model.path.alphas[1] == model.alpha


@pytest.mark.parametrize("method", ["forward-selection", "forward-stagewise"])
def test_the_alphas_of_steps_never_rise(method):
    x, y = correlated(3, 50, 20)
    assert (np.diff(fit(rows_of(x, y), FitConfig(method)).path.alphas) <= 0).all()
