"""Inference, intervals and explanations for the families, over HTTP."""

import io

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

from api_schemas.inference import ModelInference
from api_schemas.predictions import Predictions
from tests.training.support import as_file, get, predict, refusal, succeeded, train, warned
from tests.training.test_inference import assert_same_tests


def policies(count=400, seed=0):
    random = np.random.default_rng(seed)
    a, b = random.standard_normal((2, count))
    store, years = random.integers(40, size=count), random.uniform(0.2, 2, count)
    mean = np.exp(0.5 + 0.6 * a - 0.3 * b)
    return pl.DataFrame(
        {
            "a": a,
            "b": b,
            "store": [f"s{each}" for each in store],
            "years": years,
            "gaussian": a + np.sin(store) + random.standard_normal(count),
            "binomial": random.random(count) < mean / (2 + mean),
            "multinomial": np.array([*"uvw"])[
                (a + random.normal(1, 1, count)).clip(0, 2).astype(int)
            ],
            "poisson": random.poisson(6 * mean * years),
            "negative-binomial": random.poisson(8 * mean * random.gamma(2, 0.5, count)),
            "gamma": random.gamma(2, mean),
            "tweedie": random.gamma(random.poisson(mean), 40),
            "quantile": a + random.exponential(size=count),
            "huber": a + random.standard_t(2, count),
            "cox": random.exponential(1 / mean),
            "died": random.random(count) < 0.7,
        }
    )


FRAME = policies()
X = sm.add_constant(FRAME.select("a", "b").to_numpy())
STORES = FRAME["store"].rank("dense").to_numpy().astype(int)
OPTIONS = {
    "poisson": {"exposure": "years"},
    "cox": {"event": "died"},
    "quantile": {"quantile": 0.8},
}
OPTIONS |= {"negative-binomial": {"theta": 2}, "huber": {"delta": 1.5}}
RATIOS = {"binomial": "odds", "multinomial": "odds", "poisson": "rate", "cox": "hazard"}


def fitted(client, family, frame=FRAME, **spec):
    spec = {"type": "glm", "features": ["a", "b"], **OPTIONS.get(family, {}), **spec}
    return train(client, frame, target=family, family=family, **spec)


def records_of(found):
    return [found["intercept"], *found["coefficients"].values()]


def test_theta_is_estimated_named_counted_and_estimated_again_by_a_refresh(client):
    y, first = FRAME["negative-binomial"].to_numpy(), FRAME.head(200)
    peer = sm.NegativeBinomial(y, X).fit(
        method="newton", start_params=[2.5, 0.6, -0.3, 0.5], disp=0
    )
    model = fitted(client, "negative-binomial", first, theta=None)
    grown = client.post(f"/datasets/{model['dataset']}/rows", files=as_file(FRAME.tail(200)))
    order = {"dataset": succeeded(grown)["id"]}
    model = succeeded(client.post(f"/models/{model['id']}/refresh", json=order))
    assert model["theta"] == model["spec"]["theta"] == pytest.approx(1 / peer.params[-1])
    assert get(client, model, "inference")["aic"] == pytest.approx(peer.aic)


@pytest.mark.parametrize("kind", ["glm", "lasso-cv"])
def test_delta_comes_from_the_scale_of_the_residuals(client, kind):
    peer = sm.RLM(FRAME["huber"].to_numpy(), X).fit(tol=1e-13, conv="coefs")
    model = fitted(client, "huber", type=kind, delta=None)
    assert model["delta"] == model["spec"]["delta"] == pytest.approx(1.345 * peer.scale)


@pytest.mark.parametrize(
    ("kind", "target", "metric"),
    [
        ("lasso-cv", "binomial", "auc"),
        ("elastic-net-cv", "multinomial", "error"),
        ("ridge-classifier-cv", "multinomial", "auc"),
        ("ridge-cv", "gaussian", "mae"),
        ("lars", "huber", "mae"),
        ("forward-selection", "huber", "mae"),
    ],
)
def test_the_metric_chooses_the_point_and_is_reported_beside_the_loss(client, kind, target, metric):
    spec = {"type": kind, "target": target, "features": ["a", "b", "store"]}
    model = train(client, FRAME, cv={"metric": metric}, **spec)
    cv, curve = model["metrics"]["cv"], get(client, model, "coef-path")["cv"]["mean"]
    assert cv[metric] == pytest.approx(1 - min(curve) if metric == "auc" else min(curve))
    by_loss = train(client, FRAME, cv={"folds": 5}, **spec)["metrics"]["cv"]
    loss = "deviance" if "deviance" in cv else "mse"
    assert by_loss[loss] - 1e-5 <= cv[loss] < 1.5 * by_loss[loss]


@pytest.mark.parametrize(("family", "metric"), [("poisson", "auc"), ("cox", "mae")])
def test_a_metric_that_has_no_meaning_is_refused(client, family, metric):
    spec = {"type": "lasso-cv", "target": family, "family": family, **OPTIONS[family]}
    assert "cv.metric" in refusal(client, FRAME, cv={"metric": metric}, **spec)["detail"]


def test_a_glm_has_the_tests_and_likelihood_of_statsmodels(client):
    y, years = FRAME["poisson"].to_numpy(), FRAME["years"].to_numpy()
    model = sm.GLM(y, X, sm.families.Poisson(), exposure=years)
    peer = model.fit(tol=1e-13, tol_criterion="params")
    found = get(client, fitted(client, "poisson"), "inference", level=0.9, cluster="store")
    ModelInference.model_validate(found)
    assert_same_tests(records_of(found), peer, 0.9)
    clustered = model.fit(peer.params, cov_type="cluster", cov_kwds={"groups": STORES}, use_t=True)
    assert_same_tests([record["clustered"] for record in records_of(found)], clustered, 0.9)
    figures = {
        "log_likelihood": peer.llf,
        "aic": peer.aic,
        "bic": peer.bic_llf,
        "deviance": peer.deviance,
        "null_deviance": peer.null_deviance,
        "likelihood_ratio": 2 * (peer.llf - peer.llnull),
        "clusters": 40,
    }
    assert {name: found[name] for name in figures} == pytest.approx(figures)
    ratios = [
        found["coefficients"]["a"][key] for key in ("rate_ratio", "ratio_lower", "ratio_upper")
    ]
    assert ratios == pytest.approx(np.exp([peer.params[1], *peer.conf_int(0.1)[1]]))
    assert found["warnings"] == []


@pytest.mark.parametrize("weight", [None, "years"])
def test_clustered_errors_of_ols_are_those_of_statsmodels(client, weight):
    frame = FRAME.with_columns(gaussian=pl.when(pl.col("b") < 1.5).then("gaussian"))
    kept, weights = FRAME["b"].to_numpy() < 1.5, FRAME["years"].to_numpy() ** bool(weight)
    peer = sm.WLS(FRAME["gaussian"].to_numpy()[kept], X[kept], weights[kept]).fit()
    model = train(client, frame, type="ols", target="gaussian", features=["a", "b"], weight=weight)
    records = records_of(get(client, model, "inference", cluster="Store"))
    peer = peer.get_robustcov_results("cluster", groups=STORES[kept])
    assert_same_tests([record["clustered"] for record in records], peer, 0.95)


def test_a_column_that_cannot_cluster_is_refused(client):
    frame = FRAME.with_columns(one=1, gappy=pl.when(pl.int_range(400) != 6).then("store"))
    model, penalised = fitted(client, "gamma", frame), fitted(client, "gamma", type="ridge")
    for asked, column, code in [
        (model, "shop", "unknown_column"),
        (model, "one", "too_few_rows"),
        (model, "gappy", "missing_value"),
        (penalised, "store", "invalid_request"),
    ]:
        response = client.get(f"/models/{asked['id']}/inference", params={"cluster": column})
        assert (response.status_code, response.json()["code"]) == (422, code)
    assert warned(get(client, model, "inference", cluster="multinomial"), "few_clusters")


def test_overdispersed_counts_under_poisson_are_pointed_out(client):
    spec = {"target": "negative-binomial", "family": "poisson", "features": ["a", "b"]}
    assert warned(
        get(client, train(client, FRAME, type="glm", **spec), "inference"), "overdispersed"
    )


@pytest.mark.parametrize("family", [*RATIOS, "tweedie", "huber", "quantile"])
def test_every_family_has_errors_of_each_kind_and_a_stable_selection(client, family):
    found = get(client, fitted(client, family), "inference", cluster="store")
    ModelInference.model_validate(found)
    record = found.get("outputs", {"w": found})["w"]["coefficients"]["a"]
    errors = [each["standard_error"] for each in (record["hc3"], record["clustered"])]
    assert errors == pytest.approx([record["standard_error"]] * 2, rel=0.4)
    assert (found["aic"] is None) == (family in ("huber", "quantile"))
    lasso = fitted(
        client,
        family,
        FRAME.with_columns(b=pl.col("b").reverse()),
        type="lasso",
        alpha={"tweedie": 2, "poisson": 1.5}.get(family, 0.07),
    )
    found = get(client, lasso, "inference", subsamples=10)
    terms = found.get("outputs", {"w": found})["w"]["coefficients"]
    assert terms["a"]["selection_frequency"] == 1 > terms["b"]["selection_frequency"]
    assert terms["a"]["p"] is None


def test_a_half_that_lacks_a_rare_class_does_not_stop_the_subsamples(client):
    rare = pl.when(pl.int_range(400) < 2).then(pl.lit("rare")).otherwise("multinomial")
    model = fitted(
        client, "multinomial", FRAME.with_columns(multinomial=rare), type="lasso", alpha=0.05
    )
    found = get(client, model, "inference", subsamples=12)["outputs"]["w"]["coefficients"]
    assert found["a"]["selection_frequency"] == 1


@pytest.mark.parametrize("family", RATIOS)
def test_contributions_add_up_on_the_link_and_multiply_as_ratios(client, family):
    model, rows, name = fitted(client, family), FRAME.head(3), f"{RATIOS[family]}_ratio"
    answer = predict(client, model, rows, explain=True)
    Predictions.model_validate(answer)
    added, ratios, baseline = answer["contributions"][1], answer[f"{name}s"][1], answer["baseline"]
    score = answer["scores"][1] if "scores" in answer else np.log(answer["predictions"][1])
    if family == "multinomial":
        added, ratios, baseline, score = added["v"], ratios["v"], baseline["v"], score[1]
    assert baseline + sum(added.values()) == pytest.approx(score)
    assert ratios == pytest.approx({feature: np.exp(value) for feature, value in added.items()})
    url, csv = f"/models/{model['id']}/predict?explain=true", {"Accept": "text/csv"}
    table = pl.read_csv(io.BytesIO(client.post(url, files=as_file(rows), headers=csv).content))
    assert table[name + "_v" * (family == "multinomial") + "_a"][1] == pytest.approx(ratios["a"])


@pytest.mark.parametrize(
    "family", ["poisson", "negative-binomial", "gamma", "tweedie", "quantile", "huber"]
)
def test_intervals_cover_new_rows_with_high_or_low_predictions_or_gaps(client, family):
    model, new = fitted(client, family, policies(4000, 1)), policies(6000, 2)
    y, gappy = new[family].to_numpy(), new.with_columns(a=None)
    for rows in (new, gappy):
        answer = predict(client, model, rows, interval=0.9)
        lower, centre, upper = (np.array(answer[key]) for key in ("lower", "predictions", "upper"))
        assert ((lower <= centre) & (centre <= upper)).all()
        assert family in ("quantile", "huber") or lower.min() >= 0
        for covered in np.array_split(((lower <= y) & (y <= upper))[centre.argsort()], 3):
            # A count's interval holds whole values, so it covers more than it must.
            assert 0.87 < covered.mean() < (0.97 if y.dtype == int else 0.93)


def test_intervals_cover_counts_whose_rows_lack_many_features(client):
    random = np.random.default_rng(0)
    x = random.standard_normal((5000, 12))
    frame = pl.DataFrame(x).with_columns(y=random.poisson(np.exp(3 + x.sum(axis=1) / 5)))
    model, new = train(client, frame.head(2000), type="glm", family="poisson"), frame.tail(3000)
    lacking = new.with_columns(**dict.fromkeys(new.columns[:5]))
    answer, y = predict(client, model, lacking, interval=0.9), new["y"].to_numpy()
    assert 0.87 < np.mean((answer["lower"] <= y) & (y <= answer["upper"])) < 0.95


def test_a_row_with_no_exposure_has_an_interval_of_zero_and_a_wild_one_is_answered(client):
    rows = pl.DataFrame({"a": [0.0, 1e5, -1e5], "b": 0.0, "years": [0.0, 1, 1]})
    answer = predict(client, fitted(client, "poisson"), rows, interval=0.9, explain=True)
    assert answer["lower"][::2] == answer["upper"][::2] == [0, 0]
    assert answer["upper"][1] > 1e300
    assert answer["rate_ratios"][0]["years"] == 0


@pytest.mark.parametrize("family", ["binomial", "cox"])
def test_a_class_or_a_hazard_has_no_interval(client, family):
    url = f"/models/{fitted(client, family)['id']}/predict?interval=0.9"
    assert client.post(url, files=as_file(FRAME)).status_code == 422


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_gams_intervals_cover_new_rows(client, family):
    model, new = fitted(client, family, policies(2000, 1), type="gam"), policies(4000, 2)
    y = new[family].to_numpy()
    for rows in (new, new.with_columns(a=None)):
        answer = predict(client, model, rows, interval=0.9)
        assert 0.87 < np.mean((answer["lower"] <= y) & (y <= answer["upper"])) < 0.96
