"""Additive models on arrays: what they find, what they leave out, and that they are exact."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special

from solvers.additive.bases import Hats, Missing
from solvers.additive.config import AdditiveConfig, Feature, Sample
from solvers.additive.fitting import fit_additive
from solvers.additive.newton import converge
from solvers.additive.stages import stages
from solvers.data.folds import Folds
from solvers.errors import Unsolvable
from solvers.families import Binomial, Gamma, Multinomial, NegativeBinomial, Poisson, Tweedie


def sample_of(features, y, offset=0.0):
    features = [each if isinstance(each, Feature) else Feature(each) for each in features]
    y = np.atleast_2d(y).astype(float)
    return Sample(features, y, np.ones(y.shape[1]), np.zeros(y.shape[1]) + offset)


def fitted(sample, *config, **options):
    folds = Folds(np.arange(len(sample)) % 3, 3)
    return fit_additive(sample, AdditiveConfig(*config, **options), folds)


def features_of(fit):
    return {tuple(basis.feature for basis in effect.bases) for effect in fit.effects}


def written_out(bases, sample):
    """A block's terms, straight from their definition."""
    terms = np.ones((len(sample), 1))
    for basis in bases:
        values = sample.features[basis.feature].values
        if isinstance(basis, Hats):
            side = np.transpose([np.interp(values, basis.knots, row) for row in np.eye(len(basis))])
        elif isinstance(basis, Missing):
            side = np.isnan(values)[:, None]
        else:
            side = values[:, None] == basis.codes
        terms = (terms[:, :, None] * np.nan_to_num(side * 1.0)[:, None]).reshape(len(sample), -1)
    return terms


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_the_fit_solves_the_penalised_normal_equations_of_its_written_out_terms(random):
    x, z = random.normal(size=(2, 2500))
    level = random.integers(4, size=2500).astype(float)
    y = np.sin(2 * x) + x * z + z * level + random.normal(size=2500)
    x[:200], y[:200] = np.nan, y[:200] + 3
    sample = sample_of([x, z, Feature(level, "category")], y)
    weights = random.uniform(0.5, 1.5, 2500)
    sample = replace(sample, weights=weights / weights.mean())
    *_, fit = stages(sample, AdditiveConfig())
    assert converge(fit, 1e-10) < 1e-10
    design = np.hstack([written_out(b.bases, sample) @ b.shapes for b in fit.design.blocks])
    weighted = design.T * sample.weights
    exact = np.linalg.solve(weighted @ design + np.diag(fit.penalties[0]), weighted @ y)
    terms = np.hstack([written_out(block.bases, sample) for block in fit.design.blocks])
    np.testing.assert_allclose(terms @ fit.coefficients()[0], design @ exact, atol=1e-7)
    assert {type(basis) for block in fit.design.blocks for basis in block.bases} > {Hats, Missing}


def test_it_finds_a_curve_and_a_pair_and_drops_most_noise(random):
    x = random.uniform(-2, 2, (13, 2000))
    truth = np.sin(3 * x[0]) + x[1] * x[2]
    sample = sample_of(x, truth + random.normal(size=2000) / 2)
    fit = fitted(sample)
    assert np.mean((fit.predict(sample) - truth) ** 2) < 0.02
    assert {(0,), (1, 2)} <= features_of(fit)
    assert len(features_of(fit) & {(noise,) for noise in range(3, 13)}) <= 3


def test_noise_earns_no_validated_skill(random):
    y = random.normal(size=150)
    fit = fitted(sample_of(random.normal(size=(30, 150)), y))
    assert np.mean((fit.held_out - y) ** 2) > 0.98 * y.var()


@pytest.mark.parametrize(
    ("family", "draw"),
    [
        (Binomial(), lambda random, mean: random.random(len(mean)) < mean / (1 + mean)),
        (Poisson(), lambda random, mean: random.poisson(mean)),
        (Gamma(), lambda random, mean: random.gamma(3, mean / 3)),
        (Tweedie(1.5), lambda random, mean: random.gamma(random.poisson(mean), 1.0)),
        (NegativeBinomial(2), lambda random, mean: random.poisson(random.gamma(2, mean / 2))),
    ],
)
def test_a_family_recovers_its_linear_predictor_with_a_certificate(random, family, draw):
    x, z, offset = random.uniform(-1, 1, (3, 4000))
    eta = np.sin(3 * x) + 1.5 * x * z + offset
    sample = sample_of([x, z], draw(random, np.exp(eta)), offset)
    fit = fitted(sample, family)
    assert np.mean((fit.predict(sample) - eta) ** 2) < 0.04
    assert fit.kkt_residual < 1e-9


def test_theta_is_estimated(random):
    x = random.uniform(-1, 1, 3000)
    y = random.poisson(random.gamma(4, np.exp(2 + x**2) / 4))
    fit = fitted(sample_of([x], y), NegativeBinomial(1.0), estimate_theta=True)
    assert fit.family.parameter == pytest.approx(4, rel=0.15)


def test_three_classes_get_their_probabilities(random):
    x, z = random.uniform(-2, 2, (2, 3000))
    eta = np.array([x**2 - 1, np.sin(2 * z), x * z])
    sample = sample_of([x, z], np.eye(3)[(eta + random.gumbel(size=eta.shape)).argmax(axis=0)].T)
    fit = fitted(sample, Multinomial())
    assert np.abs(special.softmax(fit.predict(sample), 0) - special.softmax(eta, 0)).mean() < 0.035
    assert fit.kkt_residual < 1e-9
    assert abs(fit.intercepts.sum()) < 1e-12


@pytest.mark.parametrize("family", [None, Binomial()])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_monotone_curve_never_turns_back(random, family, sign):
    x, z = random.uniform(-2, 2, (2, 1500))
    y = sign * (x + np.sin(4 * x)) + x * z + random.logistic(size=1500)
    fit = fitted(sample_of([Feature(x, monotone=sign), z], y > 0 if family else y), family)
    grid = np.linspace(-3, 3, 200)
    curve = sign * fit.predict(sample_of([grid, np.full(200, -2.0)], grid))[0]
    assert np.diff(curve).min() > -1e-12
    assert curve[-1] - curve[0] > 2
    assert fit.kkt_residual < 1e-9


def test_a_wild_feature_or_target_throws_no_prediction_far(random):
    x = random.uniform(0, 1, 300)
    y = 2 * x + random.normal(size=300) / 10
    x[0], y[1] = 1e9, 1e9
    grid = np.array([-1e12, 0.25, 0.75, 1e12])
    predictions = fitted(sample_of([x], y)).predict(sample_of([grid], grid))[0]
    np.testing.assert_allclose(predictions, [0, 0.5, 1.5, 2], atol=0.25)


def test_a_trend_carries_on_past_its_last_day(random):
    days = np.arange(400.0)
    y = days / 100 + np.sin(days / 15) / 5 + random.normal(size=400) / 10
    days[0] = 3e6
    fit = fitted(sample_of([Feature(days, "trend")], y))
    [[later]] = fit.predict(sample_of([np.array([800.0])], [0]))
    assert later == pytest.approx(8, abs=0.5)


def test_a_rare_level_is_shrunk_and_an_unseen_one_is_average(random):
    codes = np.r_[random.integers(20, size=999), 20].astype(float)
    y = random.normal(size=21)[codes.astype(int)] / 2 + random.normal(size=1000)
    y[-1] = 4
    fit = fitted(sample_of([Feature(codes, "category")], y))
    rare, unseen = fit.predict(sample_of([np.array([20.0, 21.0])], [0, 0]))[0]
    assert y.mean() < rare < 2
    assert unseen == pytest.approx(y.mean())


def test_the_band_covers_the_true_curve(random):
    covered = []
    for _ in range(10):
        x = random.uniform(-2, 2, 400)
        y = np.sin(2 * x) + random.normal(size=400)
        [curve] = fitted(sample_of([x], y)).effects
        truth = np.sin(2 * curve.bases[0].knots) - np.sin(2 * x).mean()
        covered.append(np.mean(abs(curve.coefficients - truth) < 1.96 * curve.errors))
    assert 0.88 < np.mean(covered) < 1


@pytest.mark.parametrize("rows", [3, 40])
def test_constant_columns_and_exact_targets_are_fitted(random, rows):
    x, blank = random.normal(size=rows), np.full(rows, np.nan)
    for features, y in [([x, x, blank], x * 0 + 5), ([x * 0, Feature(blank, "category")], x)]:
        sample = sample_of(features, y)
        np.testing.assert_allclose(fitted(sample).predict(sample), y.mean(), atol=1e-9)
    if rows > 3:
        sample = sample_of([x, x], 3 * x)
        np.testing.assert_allclose(fitted(sample).predict(sample)[0], 3 * x, atol=1e-3)


def test_a_table_with_too_many_features_keeps_those_that_matter(random):
    x = random.normal(size=(600, 90))
    fit = fitted(sample_of(x, 3 * x[577] + random.normal(size=90)), pairs=())
    strongest = max(fit.effects, key=lambda effect: np.ptp(effect.coefficients))
    assert strongest.bases[0].feature == 577


def test_many_weak_features_of_a_wide_table_predict_together(random):
    y = random.normal(size=60)
    fit = fitted(sample_of(y + 4 * random.normal(size=(200, 60)), y), pairs=())
    assert fit.validated.mean[0] < 0.4 * y.var()


def test_one_validated_fold_of_lucky_rows_does_not_flatter_the_error(random):
    x, folds = random.normal(size=2000), Folds(np.arange(2000) % 5, 5)
    sample = sample_of([x], x + random.normal(size=2000) * np.where(folds.labels, 2, 1))
    fit = fit_additive(sample, AdditiveConfig(), folds, enough=300)
    assert np.count_nonzero(~np.isnan(fit.held_out)) == 400
    assert fit.validated.mean[0] == pytest.approx(3.4, rel=0.1)


def test_a_pair_with_too_many_terms_is_refused(random):
    codes = [Feature(random.integers(90, size=900) * 1.0, "category") for _ in range(2)]
    with pytest.raises(Unsolvable, match="Name fewer"):
        fitted(sample_of(codes, random.normal(size=900)), pairs=((0, 1),))
