"""How a spec's family is chosen, checked, measured and predicted with."""

import io
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from sklearn import metrics
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import KFold

from tests.support.calls import body
from tests.training.support import (
    as_file,
    coefficients,
    get,
    predict,
    refusal,
    train,
    upload,
    warned,
)

X = ["a", "b"]


def policies(rows=400, seed=0):
    random = np.random.default_rng(seed)
    a, b, years = random.normal(size=rows), random.normal(size=rows), random.uniform(0.2, 3, rows)
    score = 0.8 * a - 0.5 * b
    claims = random.poisson(years * np.exp(score))
    columns = {
        "a": a,
        "b": b,
        "years": years,
        "w": random.integers(1, 4, rows),
        "shift": random.normal(0, 0.3, rows),
        "claims": claims,
        "cost": random.gamma(2 * claims, 50),
        "size": random.gamma(3, np.exp(score)),
        "lapsed": np.where(2 * score + random.logistic(size=rows) > 1.5, "Yes", "No"),
        "plan": np.array(["gold", "silver", "tin"])[
            np.digitize(score + random.normal(size=rows), [-1, 0.5])
        ],
        "weeks": np.ceil(random.exponential(20 * np.exp(-score))),
        "died": random.integers(0, 4, rows).clip(0, 1),
        "site": random.integers(0, 20, rows),
    }
    return pl.DataFrame(columns)


ROWS = policies()
FAMILIES = {
    "binomial": {"target": "lapsed"},
    "multinomial": {"target": "plan"},
    "poisson": {"target": "claims", "exposure": "years"},
    "gamma": {"target": "size"},
    "tweedie": {"target": "cost", "exposure": "years", "offset": "shift"},
    "negative-binomial": {"target": "claims", "theta": 2},
    "quantile": {"target": "size", "quantile": 0.8},
    "huber": {"target": "size", "delta": 2},
    "cox": {"target": "weeks", "event": "died"},
}


def spec_of(family, **fields):
    return {"type": "glm", "features": X, "family": family} | FAMILIES[family] | fields


def score(client, model, rows, status=200):
    return body(client.post(f"/models/{model['id']}/score", files=as_file(rows)), status)


def changed(column, row, value):
    return ROWS.with_columns(ROWS[column].clone().scatter(row - 1, value))


@pytest.mark.parametrize(
    ("target", "family", "folds"),
    [("lapsed", "binomial", 5), ("plan", "multinomial", 5), ("size", "gaussian", "loo")],
)
def test_the_target_settles_the_family_and_the_folds(client, target, family, folds):
    model = train(client, ROWS, type="ridge-cv", target=target, features=X)
    assert (model["spec"]["family"], model["spec"]["cv"]["folds"]) == (family, folds)
    again = train(client, ROWS, **model["spec"])
    assert (again["spec"], again["metrics"]) == (model["spec"], model["metrics"])


def test_numbers_mixed_with_words_need_a_family(client):
    rows = ROWS.with_columns(y=pl.Series(["1", "2", "few", "many"] * 100))
    assert refusal(client, rows, type="glm", features=X)["column"] == "y"
    assert len(train(client, rows, type="glm", features=X, family="multinomial")["classes"]) == 4


@pytest.mark.parametrize(("target", "family"), [("died", "binomial"), ("claims", "poisson")])
def test_a_binary_or_count_target_left_as_gaussian_gets_a_pointer(client, target, family):
    spec = {"type": "lasso-cv", "target": target, "features": X}
    [warning] = warned(train(client, ROWS, **spec), "consider_family")
    assert f"family: {family}" in warning["message"]
    assert not warned(train(client, ROWS, **spec, family="gaussian"), "consider_family")


@pytest.mark.parametrize(
    ("family", "fields"),
    [
        ("poisson", {"relax": 0.5}),
        ("poisson", {"solver": "lars"}),
        ("poisson", {"tol": 0.1}),
        ("poisson", {"max_iter": 5}),
        ("poisson", {"power": 1.5}),
        ("poisson", {"threshold": 0.5}),
        ("poisson", {"event": "died"}),
        ("gamma", {"target_transform": "log"}),
        ("gamma", {"target": ["size", "years"]}),
        ("binomial", {"exposure": "years"}),
        ("multinomial", {"offset": "shift"}),
        ("multinomial", {"threshold": 0.5}),
        ("cox", {"exposure": "years"}),
        ("cox", {"event": None}),
        ("cox", {"cv": {"folds": "loo"}}),
        ("poisson", {"offset": "years"}),
        ("tweedie", {"power": 2}),
    ],
    ids=str,
)
def test_an_option_with_no_meaning_is_refused_by_name(client, family, fields):
    problem = refusal(client, ROWS, **spec_of(family, type="lasso-cv", **fields))
    assert problem["code"] == "invalid_spec"
    assert next(iter(fields)) in problem["detail"]


@pytest.mark.parametrize(
    ("family", "column", "value"),
    [
        ("poisson", "claims", -1),
        ("poisson", "years", -0.5),
        ("poisson", "years", None),
        ("gamma", "size", 0),
        ("cox", "weeks", -3),
        ("cox", "died", 2),
        ("cox", "died", None),
    ],
)
def test_a_value_outside_the_domain_is_refused_with_its_row(client, family, column, value):
    rows, model = changed(column, 37, value), train(client, ROWS, **spec_of(family))
    for problem in refusal(client, rows, **spec_of(family)), score(client, model, rows, 422):
        assert (problem["column"], problem["row"]) == (column, 37)


def test_a_third_class_of_a_binomial_is_refused_with_its_row(client):
    problem = refusal(client, changed("died", 9, 2), **spec_of("binomial", target="died"))
    assert (problem["code"], problem["row"]) == ("invalid_target", 9)


@pytest.mark.parametrize(
    ("family", "peer"),
    [
        ("poisson", sm.families.Poisson()),
        ("gamma", sm.families.Gamma(sm.families.links.Log())),
        ("tweedie", sm.families.Tweedie(var_power=1.5)),
        ("negative-binomial", sm.families.NegativeBinomial(alpha=0.5)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("offsets", [{}, {"offset": "shift", "exposure": "years"}], ids=len)
def test_predictions_and_deviances_are_those_of_statsmodels(client, family, peer, offsets):
    spec = spec_of(family, weight="w", offset=None, exposure=None) | offsets
    y, x = ROWS[spec["target"]].to_numpy(), sm.add_constant(ROWS[X].to_numpy())
    given = {field: ROWS[name].to_numpy() for field, name in offsets.items()}
    full, null = (
        sm.GLM(y, terms, peer, var_weights=ROWS["w"].to_numpy(), **given).fit(
            tol=1e-13, tol_criterion="params"
        )
        for terms in (x, x[:, :1])
    )
    model = train(client, ROWS, **spec)
    for found in model["metrics"]["train"], score(client, model, ROWS):
        assert found["deviance"] == pytest.approx(full.deviance, rel=1e-9)
        assert found["d2"] == pytest.approx(1 - full.deviance / null.deviance, rel=1e-8)
    rows = ROWS[[*X, *offsets.values()]]
    for sent in rows.to_dicts(), rows.rows():
        answer = body(client.post(f"/models/{model['id']}/predict", json={"rows": sent}))
        assert answer["predictions"] == pytest.approx(full.mu, rel=1e-8)


def test_d2_of_a_quantile_is_scikit_learns(client):
    model = train(client, ROWS, **spec_of("quantile"))
    predictions = predict(client, model, ROWS)["predictions"]
    wanted = metrics.d2_pinball_score(ROWS["size"], predictions, alpha=0.8)
    assert model["metrics"]["train"]["d2"] == pytest.approx(wanted, rel=1e-9)


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_a_classifiers_metrics_are_those_of_its_probabilities(client, family):
    model = train(client, ROWS, **spec_of(family))
    found, y = model["metrics"]["train"], ROWS[FAMILIES[family]["target"]].to_numpy()
    answer = predict(client, model, ROWS)
    chances = np.array(answer["probabilities"])
    ranked = chances[:, 1] if family == "binomial" else chances
    assert found["deviance"] == pytest.approx(2 * metrics.log_loss(y, chances, normalize=False))
    assert found["d2"] == pytest.approx(metrics.d2_log_loss_score(y, chances))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, ranked, multi_class="ovr"))
    assert found["accuracy"] == pytest.approx(np.mean(y == answer["predictions"]))


def test_a_multinomial_of_two_classes_has_the_binomials_probabilities(client):
    models = [
        train(client, ROWS, **spec_of(name, target="lapsed"))
        for name in ("binomial", "multinomial")
    ]
    assert list(models[1]["outputs"]) == ["No", "Yes"]
    np.testing.assert_allclose(*(predict(client, m, ROWS)["probabilities"] for m in models), 1e-9)
    assert models[0]["metrics"]["train"]["auc"] == pytest.approx(
        models[1]["metrics"]["train"]["auc"]
    )


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_class_weights_move_the_labels_and_keep_the_base_rates(client, family):
    model = train(client, ROWS, **spec_of(family, class_weight="balanced"))
    answer = predict(client, model, ROWS)
    shares = np.unique(ROWS[FAMILIES[family]["target"]], return_counts=True)[1] / len(ROWS)
    chances = np.array(answer["probabilities"])
    assert chances.mean(axis=0) == pytest.approx(shares)
    assert answer["predictions"] == [
        answer["classes"][i] for i in (chances / shares).argmax(axis=1)
    ]


def test_a_threshold_refers_to_the_positive_class(client):
    model = train(client, ROWS, **spec_of("binomial", positive_class="No", threshold=0.9))
    assert model["coefficients"]["a"] > 0
    for query, threshold in ({}, 0.9), ({"threshold": 0.2}, 0.2):
        answer = predict(client, model, ROWS, **query)
        wanted = ["No" if no >= threshold else "Yes" for no, _ in answer["probabilities"]]
        assert answer["predictions"] == wanted


def test_a_row_with_no_exposure_is_left_out_and_predicted_zero(client):
    place = ROWS["claims"].arg_min()
    rows = changed("years", place + 1, 0)
    model = train(client, rows, **spec_of("poisson"))
    assert model["rows"]["zero_weight"] == 1
    assert score(client, model, rows)["deviance"] == pytest.approx(
        model["metrics"]["train"]["deviance"]
    )
    answer = predict(client, model, rows)
    assert (answer["predictions"][place], answer["warnings"]) == (0, [])


@pytest.mark.parametrize("family", ["poisson", "tweedie", "huber", "quantile"])
def test_the_cv_deviance_is_that_of_refitting_each_fold(client, family):
    spec = spec_of(family, type="elastic-net", alpha=0.02)
    model, deviances = train(client, ROWS, **spec, cv={"folds": 3, "shuffle": False}), []
    for training, held_out in KFold(3).split(ROWS):
        found = score(client, train(client, ROWS[training], **spec), ROWS[held_out])
        deviances.append(found["deviance"] / found["rows"])
    assert model["metrics"]["cv"]["deviance"] == pytest.approx(np.mean(deviances), rel=1e-5)
    assert coefficients(model) == pytest.approx(coefficients(train(client, ROWS, **spec)))


@pytest.mark.parametrize("kind", ["ols", "glm", "ridge", "lasso"])
def test_cv_only_measures_a_type_that_tunes_nothing(client, kind):
    spec = {"type": kind, "target": "size", "features": X} | (
        {"alpha": 0.1} if kind == "lasso" else {}
    )
    plain, measured = train(client, ROWS, **spec), train(client, ROWS, **spec, cv={})
    assert coefficients(measured) == pytest.approx(coefficients(plain), rel=1e-9)
    assert 1 < measured["metrics"]["cv"]["mse"] / plain["metrics"]["train"]["mse"] < 1.2
    assert 0 < measured["metrics"]["cv"]["d2"] < plain["metrics"]["train"]["r2"]
    assert len(get(client, measured, "coef-path")["alphas"]) == 100


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("cv", [{}, {"group": "site"}, {"time": "site"}], ids=str)
def test_a_sound_tuned_model_has_no_warning_on_any_kind_of_fold(client, family, cv):
    spec = spec_of(family, type="lasso-cv", alphas=20, cv=cv, weight="w", holdout={})
    model = train(client, ROWS, **spec, bounds={"a": [None, 0.4]}, penalty_factors={"b": 0})
    assert {warning["code"] for warning in model["warnings"]} <= {"few_rows_dominate"}
    assert model["certificate"]["kkt_residual"] < 1e-9
    assert max(
        each["coefficients"]["a"] for each in model.get("outputs", {"": model}).values()
    ) == pytest.approx(0.4)
    assert model["metrics"]["cv"]["deviance"] > 0
    assert model["metrics"]["holdout"]["d2"] > 0


@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
def test_a_model_of_noise_is_no_better_than_a_constant(client, family):
    rows = ROWS.with_columns(policies(seed=4)[X])
    assert warned(train(client, rows, **spec_of(family, cv={})), "no_better_than_mean")


def test_a_copy_of_the_label_is_a_leak(client):
    rows = ROWS.with_columns(letter=(pl.col("lapsed") == "Yes") * 3.0)
    model = train(client, rows, **spec_of("binomial", type="ridge", features=[*X, "letter"]))
    assert [warning["column"] for warning in warned(model, "target_leak")] == ["letter"]


def test_a_relative_hazard_does_not_overflow_on_a_year(client):
    rows = ROWS.with_columns(a=pl.col("a") + 2020)
    model, plain = (train(client, each, **spec_of("cox")) for each in (rows, ROWS))
    assert "intercept" not in model
    x = ROWS[X].to_numpy()
    wanted = np.exp((x - x.mean(axis=0)) @ coefficients(plain))
    assert predict(client, model, rows)["predictions"] == pytest.approx(wanted, rel=1e-9)


def test_concordance_counts_every_comparable_pair(client):
    rows = ROWS.with_columns(pl.col(X).round(), died=pl.col("died") == 1)
    model = train(client, rows, **spec_of("cox", weight="w"))
    risks = np.array(predict(client, model, rows)["predictions"]).round(9)
    times, events, weights = (rows[name].to_numpy() for name in ("weeks", "died", "w"))
    outlasts = (times[:, None] < times) | ((times[:, None] == times) & ~events)
    pairs = np.outer(weights * events, weights) * outlasts
    wanted = np.average((1 + np.sign(risks[:, None] - risks)) / 2, weights=pairs)
    for found in model["metrics"]["train"], score(client, model, rows):
        assert found["concordance"] == pytest.approx(wanted, rel=1e-12)
        assert found["r2"] is None


def test_survival_follows_breslows_baseline_hazard(client):
    model = train(client, ROWS, **spec_of("cox"))
    answer = predict(client, model, ROWS, times="0,5,12.5")
    risks, times = np.array(answer["predictions"]), ROWS["weeks"].to_numpy()
    jumps = ROWS["died"].to_numpy() / ((times >= times[:, None]) @ risks)
    hazards = [jumps[times <= time].sum() for time in answer["times"]]
    np.testing.assert_allclose(answer["survival"], np.exp(-np.outer(risks, hazards)), 1e-9)
    assert not warned(answer, "beyond_follow_up")
    assert warned(predict(client, model, ROWS, times=1e6), "beyond_follow_up")
    url = f"/models/{model['id']}/predict?times=5&times=12.5"
    text = client.post(url, files=as_file(ROWS), headers={"Accept": "text/csv"}).text
    assert text.splitlines()[0] == '"prediction","survival_5","survival_12.5"'


def test_times_are_refused_for_another_family(client):
    model = train(client, ROWS, **spec_of("gamma"))
    body(client.post(f"/models/{model['id']}/predict?times=5", files=as_file(ROWS)), 422)


def test_a_refresh_equals_a_refit_and_warns_of_rows_that_disagree(client):
    dataset, new = upload(client, ROWS), policies(100, 1).with_columns(pl.col("claims") * 20)
    model = body(client.post("/models", json={"dataset": dataset, "spec": spec_of("poisson")}), 201)
    grown = body(client.post(f"/datasets/{dataset}/rows", files=as_file(new)), 201)["id"]
    found = body(client.post(f"/models/{model['id']}/refresh", json={"dataset": grown}), 201)
    wanted = train(client, pl.concat([ROWS, new]), **spec_of("poisson"))
    assert coefficients(found) == pytest.approx(coefficients(wanted), rel=1e-9)
    assert warned(found, "new_rows_disagree")


def test_a_new_version_that_answers_with_a_hazard_says_so(client):
    train(client, ROWS, type="ols", target="weeks", features=X, name="weeks-to-event")
    model = train(client, ROWS, **spec_of("cox", name="weeks-to-event"))
    assert "relative hazard" in warned(model, "answer_changed")[0]["message"]


@pytest.mark.parametrize("columns", [300, 3000], ids=["wide", "sparse"])
def test_a_table_with_more_terms_than_rows_meets_the_optimality_conditions(client, columns):
    random = np.random.default_rng(0)
    x = random.normal(size=(120, columns)) * (random.random((120, columns)) < 100 / columns)
    y = (x.sum(axis=1) > 0).astype(int)
    spec = {"type": "lasso", "alpha": 0.01, "family": "binomial", "standardize": False}
    if columns == 300:
        data = pl.DataFrame(x).with_columns(y=y)
    else:
        dump_svmlight_file(x, y, file := io.BytesIO(), zero_based=False)
        data, spec = file.getvalue().decode(), spec | {"target": "label"}
    model = train(client, data, **spec)
    residuals = y - np.array(predict(client, model, data)["probabilities"])[:, 1]
    gradients = np.abs(x.T @ residuals) / len(y)
    assert gradients.max() == pytest.approx(0.01, rel=1e-8)
    assert np.count_nonzero(gradients > 0.01 * (1 - 1e-8)) == model["nonzero"] > 5


@pytest.mark.parametrize("family", ["binomial", "multinomial", "tweedie", "cox"])
def test_the_open_inference_protocol_answers_as_predict_does(client, family):
    model = train(client, ROWS, **spec_of(family))
    url, wanted = f"/v2/models/{model['id']}", predict(client, model, ROWS)
    rows = ROWS[[each["name"] for each in body(client.get(url))["inputs"]]].to_numpy()
    tensor = {"name": "x", "datatype": "FP64", "shape": rows.shape, "data": rows.ravel().tolist()}
    name, key = (
        ("predict_proba", "probabilities") if "classes" in model else ("predict", "predictions")
    )
    request = {"inputs": [tensor], "outputs": [{"name": name}]}
    [output] = body(client.post(f"{url}/infer", json=request))["outputs"]
    assert output["data"] == pytest.approx(np.ravel(wanted[key]), rel=1e-12)


def test_the_http_process_does_not_load_numba():
    check = "import sys, service.app; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_a_group_enters_or_leaves_whole(client):
    spec = spec_of(
        "poisson", type="lasso", alpha=0.03, features=[*X, "site", "plan"], categorical=["site"]
    )
    found = train(client, ROWS, **spec, groups="columns")["coefficients"]
    for column in ("site", "plan"):
        assert len({value != 0 for term, value in found.items() if term.startswith(column)}) == 1
    assert refusal(client, ROWS, **spec, groups={"one": X, "two": ["b"]})["column"] == "b"
