"""The reference fits of every family, over HTTP."""

import numpy as np
import pytest

from tests.training.support import REFERENCE, get, post_model, predict, reference_json, succeeded

CASES = [
    *reference_json("families/families.json"),
    *reference_json("families/hard_family_cases.json"),
]


def near(expected):
    if isinstance(expected, dict):
        return {name: near(value) for name, value in expected.items()}
    return pytest.approx(expected, rel=1e-6, abs=0 if expected else 1e-9)


def standard_errors(found):
    if "outputs" in found:
        return {"outputs": {name: standard_errors(each) for name, each in found["outputs"].items()}}
    errors = {term: record["standard_error"] for term, record in found["coefficients"].items()}
    intercept = found["intercept"] and {"intercept": found["intercept"]["standard_error"]}
    return {"coefficients": errors, **(intercept or {})}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_family_gives_its_reference_answer(client, case):
    data, expect = case.get("csv") or REFERENCE / "families" / case["file"], case["expect"]
    response = post_model(client, data, **case["spec"])
    if "status" in expect:
        assert response.status_code == expect["status"]
        problem = response.json()
        assert all(f'"{name}"' in problem["detail"] for name in expect["columns"])
        assert not any(name in problem["detail"] for name in expect.get("not_columns", ()))
        assert problem.get("row") == expect.get("row")
        return
    model = succeeded(response)
    assert model["certificate"]["converged"]
    for field in ("classes", "nonzero", "alpha"):
        assert model.get(field) == expect.get(field, model.get(field))
    for field in ("intercept", "coefficients", "outputs"):
        assert model.get(field) == (near(expect[field]) if field in expect else None)
    if "train_deviance" in expect:
        assert model["metrics"]["train"]["deviance"] == near(expect["train_deviance"])
    if "standard_errors" in expect:
        assert standard_errors(get(client, model, "inference")) == near(expect["standard_errors"])
    for field, key in (("fitted", "predictions"), ("probabilities", "probabilities")):
        if field in expect:
            np.testing.assert_allclose(predict(client, model, data)[key], expect[field], rtol=1e-6)
