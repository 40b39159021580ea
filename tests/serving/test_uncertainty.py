import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit


@pytest.mark.parametrize("intercept", [True, False])
def test_ols_intervals_on_gaussian_noise_are_those_of_statsmodels(train, houses, intercept):
    frame = houses[["area", "roof", "price"]].dropna()
    frame = frame.assign(w=1.0 + np.arange(len(frame)) % 3)
    noise = np.random.default_rng(0).normal(size=len(frame)) / np.sqrt(frame.w)
    frame = frame.assign(price=frame.area / 10 + (frame.roof == "tin") + noise)
    spec = {"weight": "w", "polynomial": {"degree": 2}, "fit_intercept": intercept}
    answer = train(frame, type="ols", target="price", **spec).predict(frame, interval=0.9)
    fit = smf.wls(f"price ~ {intercept:d} + area + I(area**2) + roof", frame, weights=frame.w).fit()
    expected = fit.get_prediction().conf_int(obs=True, alpha=0.1)
    assert_allclose(np.transpose([answer["lower"], answer["upper"]]), expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("spec", "tail"),
    [({"type": "ols"}, 1e9), ({"type": "ridge-cv"}, 2), ({"type": "lasso", "alpha": 0.05}, 2)],
)
def test_ninety_percent_intervals_cover_that_share_of_new_rows(train, spec, tail):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(12_000, 4))
    y = x @ [2, -1, 0, 0.5] + rng.standard_t(tail, len(x))
    frame = pd.DataFrame(x[:4000], columns=list("abcd")).assign(y=y[:4000])
    answer = train(frame, target="y", **spec).predict(x[4000:].tolist(), interval=0.9)
    assert 0.88 < np.mean((answer["lower"] < y[4000:]) & (y[4000:] < answer["upper"])) < 0.92


def test_an_interval_that_the_rows_cannot_support_is_refused(train, houses):
    model = train(houses.head(10), type="ridge", target="price", features=["area"])
    assert model.post("predict", [[90]], interval=0.99).json()["code"] == "too_few_rows"
    for level in ("0", "1", "90", "nan", "wide"):
        assert model.post("predict", [[90]], interval=level).status_code == 422


def test_probabilities_match_the_true_chances(train):
    rng = np.random.default_rng(0)
    x = rng.normal(size=6000)
    frame = pd.DataFrame({"x": x, "y": rng.random(6000) < expit(2 * x - 1)})
    grid = np.linspace(-2, 2, 9)
    answer = train(frame, type="ridge-classifier-cv", target="y").predict(grid[:, None].tolist())
    assert_allclose(np.array(answer["probabilities"])[:, 1], expit(2 * grid - 1), atol=0.03)
