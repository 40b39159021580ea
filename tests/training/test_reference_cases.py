"""Converged answers on published tables, hard small tables, and NIST's certified ones."""

import numpy as np
import polars as pl
import pytest

from tests.training.support import (
    coefficients,
    get,
    post_model,
    predict,
    reference_json,
    train,
    warned,
)

NIST = dict(reference_json("nist/certified.json"))


def close(expected):
    """To 1e-6 relative, or to 1e-9 where the answer is zero."""
    if isinstance(expected, dict):
        return {key: close(value) for key, value in expected.items()}
    if isinstance(expected, list):
        return [close(value) for value in expected]
    if isinstance(expected, str):
        return expected
    return pytest.approx(expected, rel=1e-6, abs=0 if expected else 1e-9)


def observe(client, model, data, key):
    if key == "fitted":
        return predict(client, model, data)["predictions"]
    if key == "entry_order":
        return get(client, model, "coef-path")["entry_order"]
    if key == "cv_mse":
        path = get(client, model, "coef-path")
        by_alpha = dict(zip(path["alphas"], path["cv"]["mean"], strict=True))
        return [by_alpha[alpha] for alpha in model["spec"]["alphas"]]
    if key == "nonzero_coefficients":
        return {term: value for term, value in model["coefficients"].items() if value}
    rows, _, metric = key.partition("_")
    return model["metrics"][rows][metric] if metric else model[key]


def check(client, data, case):
    # The reference labels are scikit-learn's, which follow the scores.
    rule = {"decision": "scores"} if "classifier" in case["spec"]["type"] else {}
    model = train(client, data, **case["spec"] | rule)
    assert {key: observe(client, model, data, key) for key in case["expect"]} == close(
        case["expect"]
    )
    assert model["certificate"]["kkt_residual"] <= 1e-9


@pytest.mark.parametrize("case", reference_json("expected.json"), ids=lambda case: case["name"])
def test_published_tables_give_their_converged_answers(client, shared_data, case):
    check(client, shared_data / case["file"], case)


@pytest.mark.parametrize("case", reference_json("hard_cases.json"), ids=lambda case: case["name"])
def test_hard_tables_give_their_exact_answers(client, case):
    if "status" in case["expect"]:
        response = post_model(client, case["csv"], **case["spec"])
        assert response.status_code == case["expect"]["status"]
    else:
        check(client, case["csv"], case)


def worst_error(found, certified):
    certified = np.array(certified)
    return np.max(np.abs(np.array(found) - certified) / np.where(certified, np.abs(certified), 1))


@pytest.mark.parametrize("powers", ["columns", "polynomial"])
@pytest.mark.parametrize("name", NIST)
def test_nist_estimates_and_standard_errors_have_their_digits(client, shared_data, name, powers):
    case = NIST[name]
    data, spec = shared_data / case["file"], {"fit_intercept": case["fit_intercept"]}
    degree = case.get("degree") or 1
    if degree > 1 and powers == "polynomial":
        spec["polynomial"] = {"degree": degree}
    elif degree > 1:
        frame = pl.read_csv(data, infer_schema=False).cast(pl.Float64)
        x = frame["x"].to_numpy()
        data = frame.with_columns(**{f"x{k}": x**k for k in range(2, degree + 1)})
    model = train(client, data, type="ols", **spec)
    inference = get(client, model, "inference")

    first = 0 if case["fit_intercept"] else 1
    estimates = [model["intercept"], *coefficients(model)][first:]
    terms = [inference["intercept"], *inference["coefficients"].values()][first:]
    assert worst_error(estimates, case["coefficients"]) <= 10 ** -(7 if name == "Filip" else 9.5)
    assert worst_error([t["standard_error"] for t in terms], case["standard_errors"]) <= 1e-7
    assert inference["r2"] == pytest.approx(case["r2"], rel=1e-7)


def test_ames_as_published_scores_what_a_careful_script_does(client, shared_data):
    model = train(
        client,
        shared_data / "tables/ames.csv",
        type="lasso-cv",
        target="SalePrice",
        target_transform="log",
        holdout={"fraction": 0.25, "seed": 0},
    )
    assert model["metrics"]["holdout"]["transformed"]["r2"] >= 0.85
    assert not {"Order", "PID"} & set(model["features"])
    assert not warned(model, "target_leak")


@pytest.mark.parametrize("kind", ["ols", "ridge-cv", "lasso-cv", "lars"])
@pytest.mark.parametrize(
    ("name", "target", "rows", "r2"),
    [
        ("hitters", "Salary", 263, 0.45),
        ("penguins", "body_mass_g", 342, 0.85),
        ("auto_mpg", "mpg", 398, 0.8),
        ("bike_day", "cnt", 731, 0.99),
    ],
)
def test_real_tables_train_from_type_and_target(client, shared_data, kind, name, target, rows, r2):
    model = train(client, shared_data / f"tables/{name}.csv", type=kind, target=target)
    assert model["metrics"]["train"]["rows"] == rows
    assert model["metrics"]["train"]["r2"] > r2
    leaks = {warning["column"] for warning in warned(model, "target_leak")}
    assert leaks == ({"casual", "registered"} if name == "bike_day" else set())


def test_penguins_are_classified_by_their_names(client, shared_data):
    data = shared_data / "tables/penguins.csv"
    model = train(client, data, type="ridge-classifier-cv", target="species")
    assert model["classes"] == list(model["outputs"]) == ["Adelie", "Chinstrap", "Gentoo"]
    assert model["metrics"]["train"]["accuracy"] > 0.98
