import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

from api_schemas.inference import ModelInference
from tests.training.support import arrays, coefficients, get, made_up, predict, train, warned

WEIGHTS = 0.5 + np.arange(80) % 4
FRAME = made_up()
X, Y = arrays(FRAME)


def assert_same_tests(records, peer, level):
    lower, upper = peer.conf_int(1 - level).T
    expected = {"standard_error": peer.bse, "t": peer.tvalues, "p": peer.pvalues}
    for field, values in (expected | {"lower": lower, "upper": upper}).items():
        assert [record[field] for record in records] == pytest.approx(values, rel=1e-7, abs=0)


@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
def test_ols_inference_agrees_with_statsmodels(client, intercept, weighted, degree):
    a, b = X[:, 0], X[:, 1]
    design = [a**0] * intercept + [a, b] + [a * a, a * b, b * b] * (degree - 1)
    peer = sm.WLS(Y, np.column_stack(design), WEIGHTS if weighted else 1.0).fit()
    model = train(
        client,
        FRAME.with_columns(w=WEIGHTS),
        type="ols",
        features=["x0", "x1"],
        polynomial={"degree": degree},
        fit_intercept=intercept,
        weight="w" if weighted else None,
    )
    found = get(client, model, "inference", level=0.9)
    ModelInference.model_validate(found)
    records = [found["intercept"]] * intercept + list(found["coefficients"].values())
    assert [record["estimate"] for record in records] == pytest.approx(peer.params)
    assert_same_tests(records, peer, 0.9)
    assert_same_tests([r["hc3"] for r in records], peer.get_robustcov_results("HC3"), 0.9)
    figures = {
        "r2": peer.rsquared,
        "adjusted_r2": peer.rsquared_adj,
        "f": peer.fvalue,
        "f_p": peer.f_pvalue,
        "aic": peer.aic,
        "bic": peer.bic,
        "residual_degrees_of_freedom": peer.df_resid,
    }
    assert {name: found[name] for name in figures} == pytest.approx(figures, rel=1e-7, abs=0)


def test_inflation_and_condition_are_those_of_the_correlations(client):
    found = get(client, train(client, FRAME, type="ols"), "inference")
    correlations = np.corrcoef(X.T)
    vif = [record["vif"] for record in found["coefficients"].values()]
    assert vif == pytest.approx(np.diag(np.linalg.inv(correlations)))
    assert found["condition_number"] == pytest.approx(np.linalg.cond(correlations) ** 0.5)


def test_levels_are_measured_from_the_reported_reference(client):
    shade = np.arange(80) % 3
    model = train(client, FRAME.with_columns(shade=shade), type="ols", categorical=["shade"])
    assert model["reference_levels"] == {"shade": "0"}
    peer = sm.OLS(Y, sm.add_constant(np.column_stack([X, shade == 1, shade == 2]))).fit()
    found = get(client, model, "inference")
    assert_same_tests([found["intercept"], *found["coefficients"].values()], peer, 0.95)


@pytest.mark.parametrize("intercept", [True, False])
def test_inference_on_hundreds_of_levels_agrees_with_statsmodels(client, intercept):
    frame, shops, weights = made_up(900), np.arange(900) % 150, 0.5 + np.arange(900) % 7
    x, y = arrays(frame)
    spec = {"features": ["x0", "shop"], "categorical": ["shop"], "polynomial": {"degree": 2}}
    frame = frame.with_columns(shop=shops, w=weights)
    model = train(client, frame, type="ols", weight="w", fit_intercept=intercept, **spec)
    levels = shops[:, None] == np.arange(intercept, 150)
    design = np.column_stack([y**0] * intercept + [x[:, 0], x[:, 0] ** 2, levels])
    peer, found = sm.WLS(y, design, weights).fit(), get(client, model, "inference")
    records = [found["intercept"]] * intercept + list(found["coefficients"].values())
    assert_same_tests(records, peer, 0.95)
    assert_same_tests([r["hc3"] for r in records], peer.get_robustcov_results("HC3"), 0.95)


def test_a_term_that_cannot_be_estimated_has_null_inference(client):
    model = train(client, FRAME.with_columns(copy=pl.col("x0"), flat=1.5), type="ols")
    found = get(client, model, "inference")["coefficients"]
    assert {term for term, record in found.items() if record["p"] is None} == {"x0", "copy", "flat"}
    assert found["x1"]["p"] == pytest.approx(sm.OLS(Y, sm.add_constant(X)).fit().pvalues[2])


@pytest.mark.parametrize(
    "spec",
    [{"type": "lasso-cv"}, {"type": "forward-selection"}, {"type": "ols", "positive": True}],
)
def test_a_penalised_or_selected_model_gets_no_p_values(client, spec):
    model = train(client, FRAME, **spec)
    found = get(client, model, "inference")
    records = found["coefficients"].values()
    assert {record["p"] for record in records} == {None}
    assert warned(found, "no_p_values")
    assert found["degrees_of_freedom"] == pytest.approx(model["nonzero"] + 1)
    standardized = coefficients(model) * X.std(axis=0) / Y.std()
    assert [record["standardized"] for record in records] == pytest.approx(standardized)


def test_the_degrees_of_freedom_of_ridge_are_the_trace_of_its_hat_matrix(client):
    squares = np.linalg.svd((X - X.mean(axis=0)) / X.std(axis=0), compute_uv=False) ** 2
    found = get(client, train(client, FRAME, type="ridge", alpha=40), "inference")
    assert found["degrees_of_freedom"] == pytest.approx(1 + np.sum(squares / (squares + 40)))


@pytest.mark.parametrize(
    "spec", [{"type": "lasso", "alpha": 0.2}, {"type": "forward-selection", "criterion": "bic"}]
)
def test_true_terms_are_selected_in_most_subsamples_and_noise_in_few(client, spec):
    model = train(client, made_up(400, 12), **spec)
    found = get(client, model, "inference", subsamples=40)["coefficients"]
    frequencies = [record["selection_frequency"] for record in found.values()]
    assert min(frequencies[:3]) > 0.95
    assert np.mean(frequencies[3:]) < 0.2


@pytest.mark.parametrize(
    ("kind", "tails"),
    [("ols", None), ("ridge-cv", None), ("lasso-cv", None), ("ridge", 2), ("lasso", 2)],
)
def test_90_percent_intervals_cover_90_percent_of_new_rows(client, kind, tails):
    generator, covered = np.random.default_rng(0), []
    alpha = {"alpha": 0.05} if kind == "lasso" else {}
    for _ in range(12):
        x = generator.normal(size=(1300, 8))
        noise = generator.standard_t(tails, 1300) if tails else generator.normal(size=1300)
        frame = pl.DataFrame(x, orient="row").with_columns(y=x[:, 0] - 2 * x[:, 1] + noise)
        model, new = train(client, frame.head(300), type=kind, **alpha), frame.tail(1000)
        answer, y = predict(client, model, new, interval=0.9), new["y"].to_numpy()
        covered.append(np.mean((answer["lower"] <= y) & (y <= answer["upper"])))
    assert 0.88 <= np.mean(covered) <= 0.92


def test_a_classifiers_probabilities_are_calibrated_on_new_rows(client):
    frame = made_up(6000).with_columns(y=pl.col("y") > 5)
    model, new = train(client, frame.head(2000), type="ridge-classifier"), frame.tail(4000)
    answer = predict(client, model, new)["probabilities"]
    chances = np.array(answer)[:, 1]
    for low, high in [(0, 0.2), (0.2, 0.5), (0.5, 0.8), (0.8, 1)]:
        band = (low <= chances) & (chances <= high)
        assert new["y"].to_numpy()[band].mean() == pytest.approx(chances[band].mean(), abs=0.05)
