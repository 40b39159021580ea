"""Standard errors in every family, against statsmodels and against their definitions."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm

from solvers.config import FitConfig
from solvers.data.rows import rows_of
from solvers.families import Huber, Quantile
from solvers.fitting import fit
from solvers.inference.choice import sampling_of
from tests.solvers.family_oracles import PARAMETERS, deviance_and_gradient, drawn, family_named

LOG = sm.families.links.Log()
PEERS = {
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(LOG),
    "tweedie": sm.families.Tweedie(LOG, PARAMETERS["tweedie"]),
    "negative-binomial": sm.families.NegativeBinomial(alpha=1 / PARAMETERS["negative-binomial"]),
}
CLUSTERS = np.random.default_rng(0).permutation(240) % 17


def same(values):
    return values


def sampled(rows, family, **options):
    config = FitConfig("ols", family=family, **options)
    found = fit(rows, config)
    return found, sampling_of(rows, config, found)


def clustered(sampling):
    return sampling.clustered_errors(sampling.sandwich(same), CLUSTERS)


@pytest.mark.parametrize("name", PEERS)
@pytest.mark.parametrize("intercept", [True, False])
def test_a_glm_agrees_with_statsmodels(name, intercept):
    sample = drawn(name, 1, 240, 6, 0.5)
    if name == "binomial":  # statsmodels takes a binomial's weight for a number of trials.
        sample = replace(sample, weight=np.ones(240))
    sample.x[::9, 1] = np.nan
    sample.x[:, 3] += 1000 * (not intercept)  # statsmodels fails to converge if it fits too badly.
    x = sample.filled_from(sample).x
    x = sm.add_constant(x) if intercept else x
    model = sm.GLM(sample.y[:, 0], x, PEERS[name], sample.offset, var_weights=sample.weight)
    peer = model.fit(tol=1e-13, tol_criterion="params")
    _, sampling = sampled(sample.rows(4, parts=3), family_named(name), intercept=intercept)
    shown = slice(not intercept, None)
    assert sampling.errors(same)[0, shown] == pytest.approx(peer.bse, rel=1e-7)
    root = sampling.root(0)[shown]
    np.testing.assert_allclose(root @ root.T, peer.cov_params(), rtol=1e-6)
    likelihood = sampling.likelihood()
    assert likelihood.deviance == pytest.approx(peer.deviance)
    assert likelihood.log_likelihood == pytest.approx(peer.llf)
    assert not intercept or likelihood.null_deviance == pytest.approx(peer.null_deviance)
    peer = model.fit(peer.params, cov_type="cluster", cov_kwds={"groups": CLUSTERS}, tol=1e-13)
    assert clustered(sampling)[0, shown] == pytest.approx(peer.bse, rel=1e-7)


def hessians_and_scores(sample, found):
    """Each row's, in the intercept and the coefficients of each output, by differences."""
    x = sm.add_constant(sample.x)
    eta = sample.x @ found.coefficients.T + found.intercepts

    def slopes(shift):
        return deviance_and_gradient(sample, eta + shift)[1]

    steps = 1e-5 * np.eye(eta.shape[1])
    curvature = np.stack([(slopes(step) - slopes(-step)) / 2e-5 for step in steps], axis=1)
    hessians = np.array([np.kron(c, np.outer(z, z)) for c, z in zip(curvature, x, strict=True)])
    return hessians, (slopes(0)[:, :, None] * x[:, None]).reshape(len(x), -1)


@pytest.mark.parametrize("name", [*PEERS, "multinomial", "huber"])
def test_hc3_sums_the_newton_steps_that_follow_each_rows_removal(name):
    sample = drawn(name, 3, 240, 4)
    sample = replace(sample, x=sample.x / sample.x.std(axis=0))
    found, sampling = sampled(sample.rows(parts=2), family_named(name))
    hessians, scores = hessians_and_scores(sample, found)
    steps = np.linalg.pinv(hessians.sum(axis=0) - hessians, 1e-8) @ scores[:, :, None]
    expected = np.linalg.norm(steps[..., 0], axis=0)
    assert sampling.sandwich(same).hc3_errors().ravel() == pytest.approx(expected, rel=1e-6)


def test_multinomial_errors_are_statsmodels_for_coefficients_that_add_up_to_zero():
    sample = drawn("multinomial", 2, 240, 4)
    _, sampling = sampled(rows_of(sample.x, sample.y), family_named("multinomial"))
    peer = sm.MNLogit(sample.y.argmax(axis=1), sm.add_constant(sample.x)).fit(disp=0)
    centring = np.kron((np.eye(3) - 1 / 3)[:, 1:], np.eye(5))
    bread = centring @ np.asarray(peer.cov_params())
    assert sampling.errors(same).ravel() == pytest.approx(np.diag(bread @ centring.T) ** 0.5)
    totals = np.eye(17)[CLUSTERS].T @ peer.model.score_obs(peer.params.ravel("F"))
    expected = np.linalg.norm(totals @ bread.T, axis=0) * np.sqrt(17 / 16 * 239 / 230)
    assert clustered(sampling).ravel() == pytest.approx(expected)
    likelihood = sampling.likelihood()
    assert (sampling.size, *likelihood.log_likelihood) == pytest.approx((10, peer.llf))
    assert likelihood.null_deviance - likelihood.deviance == pytest.approx(peer.llr)


def test_cox_errors_are_statsmodels_with_tied_times():
    sample = drawn("cox", 1, 240, 4)
    rows = replace(sample, weight=np.ones(240)).rows(parts=2)
    _, sampling = sampled(rows, family_named("cox"))
    model = sm.PHReg(sample.y[:, 0], sample.x, sample.event, offset=sample.offset, ties="efron")
    peer = model.fit()
    assert sampling.errors(same)[0, 1:] == pytest.approx(peer.bse)
    assert (sampling.size, *sampling.likelihood().log_likelihood) == pytest.approx((4, peer.llf))


def test_a_cox_sandwich_sums_each_rows_score_residual():
    sample = drawn("cox", 1, 240, 4)
    found, sampling = sampled(sample.rows(parts=2), family_named("cox"))
    x, time, w, event = sample.x, sample.y[:, 0], sample.weight, sample.event > 0
    risk, scores = w * np.exp(x @ found.coefficients[0] + sample.offset), np.zeros(x.shape)
    for moment in np.unique(time[event]):
        tied = event & (time == moment)
        for k in range(tied.sum()):
            shares = risk * ((time >= moment) - tied * k / tied.sum())
            shares /= shares.sum()
            scores += (w * tied / tied.sum() - w[tied].mean() * shares)[:, None] * (x - shares @ x)
    root = sampling.root(0)[1:]
    moves = scores @ root @ root.T
    robust = sampling.sandwich(same).hc3_errors()[0, 1:]
    assert robust == pytest.approx(np.linalg.norm(moves, axis=0))
    totals = np.eye(17)[CLUSTERS].T @ moves * np.sqrt(17 / 16 * 239 / 236)
    assert clustered(sampling)[0, 1:] == pytest.approx(np.linalg.norm(totals, axis=0))


def test_huber_errors_are_those_of_statsmodels():
    sample = drawn("huber", 2, 240, 4)
    peer = sm.RLM(sample.y, sm.add_constant(sample.x)).fit(tol=1e-13, conv="coefs", maxiter=900)
    _, sampling = sampled(rows_of(sample.x, sample.y), Huber(1.345 * peer.scale))
    assert sampling.errors(same)[0] == pytest.approx(peer.bse)


@pytest.mark.parametrize("level", [0.5, 0.8])
def test_quantile_intervals_hold_the_true_slope_under_unequal_variances(level):
    random, covered = np.random.default_rng(0), []
    slope = 1 + np.log(1 / (1 - level))
    for _ in range(120):
        x = random.uniform(0, 3, (400, 1))
        y = x[:, 0] + (0.5 + x[:, 0]) * random.exponential(size=400)
        found, sampling = sampled(rows_of(x, y), Quantile(level))
        error = sampling.sandwich(same).hc3_errors()[0, 1]
        covered.append(abs(found.coefficients[0, 0] - slope) < 1.645 * error)
    assert 0.84 <= np.mean(covered) <= 0.96


@pytest.mark.parametrize("name", ["poisson", "multinomial", "cox"])
def test_a_copied_term_leaves_the_errors_of_the_others_as_they_were(name):
    sample = drawn(name, 2, 240, 4)
    _, plain = sampled(sample.rows(), family_named(name))
    doubled = replace(sample, x=np.column_stack([sample.x, 3 * sample.x[:, 3]]))
    _, copied = sampled(doubled.rows(), family_named(name))
    assert copied.whitening.estimable()[1:].tolist() == [True] * 3 + [False] * 2
    np.testing.assert_allclose(copied.errors(same)[:, 1:4], plain.errors(same)[:, 1:4], 1e-7)
    np.testing.assert_allclose(clustered(copied)[:, 1:4], clustered(plain)[:, 1:4], 1e-7)


def test_the_null_deviance_is_found_at_any_scale():
    sample = drawn("huber", 2, 240, 4)
    small, large = (
        sampled(rows_of(sample.x, sample.y * unit), Huber(unit))[1].likelihood().null_deviance
        for unit in (1.0, 1e12)
    )
    assert large / 1e24 == pytest.approx(small)
