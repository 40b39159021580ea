"""Every family has its path, plots, report and comparisons."""

import re

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import PoissonRegressor
from sklearn.model_selection import KFold

from api_schemas.plots import CLASSIFIER_PLOTS, Plot
from tests.reports.samples import PLOTS, csv, data_of, get_plot, series_of
from tests.reports.test_report import words_at
from tests.support.calls import body, problem, train, upload

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 2))
ETA, YEARS = X @ [0.7, -0.4], RANDOM.uniform(0.5, 3, 300)
COUNTS = RANDOM.poisson(YEARS * np.exp(ETA))
LIVES, WATCHED = RANDOM.exponential(np.exp(-ETA)), RANDOM.exponential(2, 300)
TIMES, DIED = np.minimum(LIVES, WATCHED), LIVES < WATCHED
TABLE = csv(
    a=X[:, 0] + 2000,  # far from 0, like a year
    b=X[:, 1],
    years=YEARS,
    count=COUNTS,
    cost=RANDOM.gamma(3, np.exp(ETA)),
    y=ETA + RANDOM.standard_t(4, 300) / 2,
    yes=ETA + RANDOM.logistic(size=300) > 0,
    size=np.array(["low", "mid", "top"])[np.digitize(2 * ETA + RANDOM.logistic(size=300), [-1, 1])],
    time=TIMES,
    died=DIED,
)
COUNTED = {"target": "count", "exposure": "years"}
SPECS = {
    "binomial": {"target": "yes"},
    "multinomial": {"target": "size"},
    "poisson": COUNTED,
    "gamma": {"target": "cost"},
    "tweedie": COUNTED,
    "negative-binomial": COUNTED,
    "quantile": {"quantile": 0.8},
    "huber": {},
    "cox": {"target": "time", "event": "died"},
}
RATIOS = {"binomial": "Odds", "poisson": "Rate", "gamma": "Mean", "cox": "Hazard"}


def spec_of(family, kind="glm", **more):
    spec = {"type": kind, "target": "y", "features": ["a", "b"], "family": family}
    return spec | SPECS.get(family, {}) | more


def fitted(client, family, kind="glm", **more):
    return train(client, TABLE, **spec_of(family, kind, **more))


def compare(client, *specs):
    return client.post("/comparisons", json={"dataset": upload(client, TABLE), "specs": specs})


@pytest.mark.parametrize("kind", ["glm", "lasso-cv"])
@pytest.mark.parametrize("family", SPECS)
def test_a_family_has_each_plot_that_has_a_meaning(client, family, kind):
    model = fitted(client, family, kind)
    wanted = {*PLOTS, *CLASSIFIER_PLOTS * ("classes" in model), *["survival"] * (family == "cox")}
    for name in [*PLOTS, *CLASSIFIER_PLOTS, "survival"]:
        if name not in wanted - {"contours"}:
            assert problem(get_plot(client, model, name), 422)["code"] == "plot_not_applicable"
            continue
        for panel in Plot(**data_of(client, model, name)).panels:
            assert all(each.x and None not in each.x + each.y for each in panel.series), name


@pytest.mark.parametrize("family", SPECS)
def test_a_point_of_the_path_is_the_model_at_that_alpha(client, family):
    model = fitted(client, family, "lasso-cv")
    path = body(client.get(f"/models/{model['id']}/coef-path"))
    assert max(path["kkt_residuals"]) < 1e-9
    assert path["cv"]["mean"][path["selected"]] == model["metrics"]["cv"]["deviance"]
    other = body(
        client.post("/models", json={"model": model["id"], "alpha": path["alphas"][20]}), 201
    )
    assert other["spec"]["family"] == family
    assert other["metrics"]["train"]["deviance"] / 300 == pytest.approx(path["train_deviance"][20])


def test_the_path_of_a_glm_is_the_ridge_path_that_ends_at_it(client):
    model = fitted(client, "poisson")
    path = body(client.get(f"/models/{model['id']}/coef-path"))
    assert path["coefficients"][path["selected"]] == pytest.approx(
        [*model["coefficients"].values()]
    )
    ridge = body(
        client.post("/models", json={"model": model["id"], "alpha": path["alphas"][30]}), 201
    )
    assert [*ridge["coefficients"].values()] == pytest.approx(path["coefficients"][30])


@pytest.mark.parametrize("family", RATIOS)
def test_the_report_gives_ratios_with_their_intervals(client, family):
    model = fitted(client, family)
    words = words_at(client, f"/models/{model['id']}/report")
    b = body(client.get(f"/models/{model['id']}/inference"))["coefficients"]["b"]
    assert f"{RATIOS[family]} ratio" in words
    row = re.search(r" b \S+ (\S+) \S+ (\S+) to (\S+) ", words).groups()
    ratios = np.exp([b["estimate"], b["lower"], b["upper"]])
    assert [*map(float, row)] == pytest.approx(ratios, rel=2e-3)
    assert "No clear overfitting or underfitting" in words
    assert "There is no" not in words


def test_actual_against_expected_is_in_rates(client):
    plot = data_of(client, fitted(client, "poisson"), "predicted-actual", rows="train")
    actual, expected = plot["panels"][0]["series"]
    assert np.mean(actual["y"]) == pytest.approx(COUNTS.sum() / YEARS.sum(), rel=0.02)
    assert (abs(np.subtract(actual["y"], expected["y"])) < 3.5 * np.array(actual["se"])).all()


def test_survival_curves_are_kaplan_and_meiers_beside_the_served_ones(client):
    model = fitted(client, "cox")
    lines, by_folds = (
        data_of(client, model, "survival", rows=rows)["panels"][0]["series"]
        for rows in ("train", "cv")
    )
    top = np.argsort(X @ [*model["coefficients"].values()])[200:]
    curve = stats.ecdf(stats.CensoredData.right_censored(TIMES[top], ~DIED[top])).sf
    assert lines[2]["y"][2::2] == pytest.approx(curve.probabilities)
    times, rows = lines[5]["x"], {"rows": (X[top] + [2000, 0]).tolist()}
    answer = body(client.post(f"/models/{model['id']}/predict", params={"times": times}, json=rows))
    assert lines[5]["y"] == pytest.approx(np.mean(answer["survival"], axis=0))
    assert np.interp(times, by_folds[5]["x"], by_folds[5]["y"]) == pytest.approx(
        lines[5]["y"], abs=0.05
    )


def test_a_cox_models_training_and_validation_errors_are_on_one_scale(client):
    model = fitted(client, "cox")
    for name in ("validation-curve", "learning-curve"):
        validation, training = data_of(client, model, name)["panels"][0]["series"]
        assert validation["y"][-1] == pytest.approx(training["y"][-1], rel=0.4)


def test_bias_and_variance_add_up_to_the_deviance(client):
    lines = series_of(data_of(client, fitted(client, "binomial", "lasso-cv"), "bias-variance"))
    total, variance = (np.array(lines[name]["y"]) for name in ("total", "variance"))
    assert total[0] == pytest.approx(2 * np.log(2), rel=0.05)
    assert 0 < variance[-1] < 0.05 < total[0] - total[-1]


def test_only_the_cv_error_is_in_the_metric_that_chose_alpha(client):
    model = fitted(client, "binomial", "lasso-cv", cv={"metric": "auc"})
    [chose], [loss] = (
        data_of(client, model, n)["panels"] for n in ("cv-error", "validation-curve")
    )
    assert (chose["y"]["label"], loss["y"]["label"]) == ("1 − AUC", "mean deviance")
    assert 1 - min(chose["series"][0]["y"]) == pytest.approx(
        model["metrics"]["cv"]["auc"], abs=0.03
    )
    assert model["metrics"]["cv"]["deviance"] in map(pytest.approx, loss["series"][0]["y"])


def test_one_family_is_ranked_by_the_deviance_of_refits(client):
    specs = [spec_of("poisson"), spec_of("poisson", "lasso", alpha=100)]
    comparison = body(compare(client, *specs))
    assert (comparison["metric"], comparison["models"][0]["index"]) == ("deviance", 0)
    cv, errors = comparison["cv"], []
    for fit, test in KFold(
        5, shuffle=cv["shuffle"], random_state=cv["seed"] if cv["shuffle"] else None
    ).split(X):
        model = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12)
        model.fit(X[fit], COUNTS[fit] / YEARS[fit], YEARS[fit])
        expected = model.predict(X[test]) * YEARS[test]
        errors.append(metrics.mean_poisson_deviance(COUNTS[test], expected))
    assert comparison["models"][0]["fold_errors"] == pytest.approx(errors)
    empty = comparison["models"][1]["fold_errors"]
    assert comparison["baseline"]["fold_errors"] == pytest.approx(empty)
    assert "whose mean deviance is" in words_at(client, comparison["report"])


@pytest.mark.parametrize(
    ("specs", "metric"),
    [
        *(
            ([spec_of(family, holdout={}), spec_of(family, "ridge", holdout={})], "deviance")
            for family in ("cox", "quantile", "negative-binomial")
        ),
        (
            [spec_of("binomial"), {"type": "ridge-classifier", "target": "yes", "features": ["b"]}],
            "log_loss",
        ),
        ([spec_of("poisson"), spec_of("gaussian", target="count")], "mse"),
        ([spec_of("tweedie"), spec_of("tweedie", power=1.2)], "mse"),
    ],
)
def test_the_metric_suits_the_models(client, specs, metric):
    comparison = body(compare(client, *specs))
    assert comparison["metric"] == metric
    assert comparison["models"][0]["error"] < comparison["baseline"]["error"]
    assert "The best is" in words_at(client, comparison["report"])


@pytest.mark.parametrize(
    "specs",
    [
        [spec_of("quantile"), spec_of("gaussian")],
        [spec_of("quantile"), spec_of("quantile", quantile=0.5)],
        [spec_of("gamma", target="time"), spec_of("cox")],
        [spec_of("binomial"), spec_of("gaussian", target="yes")],
    ],
)
def test_models_with_no_error_in_common_are_not_ranked(client, specs):
    assert "no one error can rank them" in problem(compare(client, *specs), 422)["detail"]
