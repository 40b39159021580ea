"""The negative binomial's theta and Huber's delta, where they are estimated."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from solvers.config import FitConfig
from solvers.data.rows import rows_of
from solvers.families import Huber, NegativeBinomial
from solvers.fitting import fit
from solvers.inference import parameters
from solvers.inference.parameters import estimated_family
from solvers.quadratic import layouts
from tests.solvers.family_oracles import drawn

COUNTS, ROBUST = FitConfig("ols", family=NegativeBinomial()), FitConfig("ols", family=Huber())


def overdispersed(count, terms, theta, seed=0):
    random = np.random.default_rng(seed)
    x, offset = random.standard_normal((count, terms)), random.normal(0, 0.5, count)
    mean = np.exp(1.5 + x[:, 0] / 2 - x[:, 1] / 2 + offset)
    return x, random.poisson(mean * random.gamma(theta, 1 / theta, count)), offset


@pytest.mark.parametrize("theta", [0.2, 3.0, 40.0])
def test_theta_maximises_the_likelihood_together_with_the_coefficients(theta):
    x, y, offset = overdispersed(500, 3, theta)
    peer = sm.NegativeBinomial(y, sm.add_constant(x), offset=offset)
    best = peer.fit(peer.fit(disp=0).params, method="newton", tol=1e-12, disp=0).params
    found = estimated_family(rows_of(x, y, offset=offset), COUNTS)
    assert found.parameter == pytest.approx(1 / best[-1], rel=1e-7)


def test_a_weight_counts_as_repeated_rows():
    x, y, _ = overdispersed(201, 2, 2.0)
    times = 1 + np.arange(201) % 3
    for config in (COUNTS, ROBUST):
        repeated = estimated_family(rows_of(x.repeat(times, 0), y.repeat(times)), config)
        weighted = estimated_family(rows_of(x, y, times * 1.0), config)
        assert weighted.parameter == pytest.approx(repeated.parameter, rel=1e-7)


def test_counts_with_no_extra_variance_get_the_poisson_fit():
    x = overdispersed(300, 2, 1.0)[0]
    y = np.random.default_rng(1).binomial(8, stats.norm.cdf(x[:, 0] / 3))
    family = estimated_family(rows_of(x, y), COUNTS)
    found = fit(rows_of(x, y), replace(COUNTS, family=family)).coefficients[0]
    peer = sm.GLM(y, sm.add_constant(x), sm.families.Poisson()).fit()
    assert found == pytest.approx(peer.params[1:], rel=1e-5)


@pytest.mark.parametrize("count", [25, 400])
def test_delta_and_its_fit_are_those_of_statsmodels(count):
    sample = drawn("huber", 2, count, 4)
    rows = rows_of(sample.x, sample.y)
    peer = sm.RLM(sample.y, sm.add_constant(sample.x)).fit(tol=1e-13, conv="coefs", maxiter=900)
    family = estimated_family(rows, ROBUST)
    assert family.parameter == pytest.approx(1.345 * peer.scale, rel=1e-7)
    found = fit(rows, replace(ROBUST, family=family)).coefficients[0]
    assert found == pytest.approx(peer.params[1:], rel=1e-6)


@pytest.mark.parametrize("slope", [0.0, 2.0])
def test_delta_stays_usable_where_most_rows_are_fitted_exactly(slope):
    x = np.linspace(0, 9, 60)[:, None]
    rows = rows_of(x, 1 + slope * x[:, 0] + 50 * (np.arange(60) % 7 == 3))
    found = fit(rows, replace(ROBUST, family=estimated_family(rows, ROBUST)))
    assert found.converged
    assert found.coefficients[0, 0] == pytest.approx(slope, abs=1e-3)


def test_the_first_delta_has_the_targets_scale_where_most_of_them_are_equal():
    y = np.array([0.0] * 7 + [20.0, 30.0, 400.0])
    first = Huber(1.0).first_estimate(y, np.zeros(10), np.ones(10))
    assert first.parameter == pytest.approx(1.345 * 30 / stats.norm.ppf(0.75))


@pytest.mark.parametrize("config", [COUNTS, ROBUST])
@pytest.mark.parametrize("method", ["ols", "ridge"])
def test_streamed_rows_give_the_parameter_that_held_rows_do(config, method, monkeypatch):
    sample, config = drawn(config.family.name, 1, 900, 6, 0.5), replace(config, method=method)
    sample.x[::7, 0] = np.nan
    monkeypatch.setattr(parameters, "_SAMPLE_ROWS", 400)
    held = estimated_family(sample.rows(), config)
    monkeypatch.setattr(layouts, "MAX_HELD_CELLS", 0)
    streamed = estimated_family(sample.rows(5, parts=4), config)
    assert streamed.parameter == pytest.approx(held.parameter, rel=1e-7)


def test_a_sample_only_starts_the_search_for_theta(monkeypatch):
    x, y, offset = overdispersed(900, 3, 2.0)
    whole = estimated_family(rows_of(x, y, offset=offset), COUNTS)
    monkeypatch.setattr(parameters, "_SAMPLE_ROWS", 200)
    started = estimated_family(rows_of(x, y, offset=offset), COUNTS)
    assert started.parameter == pytest.approx(whole.parameter, rel=1e-8)


def test_a_penalised_model_of_wide_data_is_not_taken_to_have_no_noise():
    x, y, offset = overdispersed(150, 300, 2.0)
    lasso = FitConfig("elastic-net", family=NegativeBinomial())
    assert 1 < estimated_family(rows_of(x, y, offset=offset), lasso).parameter < 3
    y = 5 * x[:, 0] + np.random.default_rng(1).standard_normal(150)
    assert 1 < estimated_family(rows_of(x, y), replace(lasso, family=Huber())).parameter < 2.2
