"""What a spec may say, and what a caller is told when it says something else."""

import numpy as np
import polars as pl
import pytest

from api_schemas.specs import SPEC_TYPES
from tests.training.support import made_up, post_model, refusal, succeeded, train

FRAME = made_up(30).with_columns(
    label=pl.Series(["a", "b", "c"] * 10),
    gappy=pl.Series([1.0, 2.0, None] * 10),
    signed=np.arange(30.0) % 7 - 1,
)


def least_spec(kind):
    alpha = {"alpha": 0.1} if kind in ("lasso", "elastic-net") else {}
    return {"type": kind, "target": "label" if "classifier" in kind else "y", **alpha}


@pytest.mark.parametrize("kind", SPEC_TYPES)
def test_an_echoed_spec_gives_the_same_model(client, kind):
    model = train(client, FRAME, **least_spec(kind), holdout={})
    body = {"dataset": model["dataset"], "spec": model["spec"]}
    again = succeeded(client.post("/models", json=body))
    for field in model.keys() - {"id", "created_at", "report"}:
        assert again[field] == model[field]
    assert model["spec"]["holdout"] == {"fraction": 0.25, "seed": 0}


@pytest.mark.parametrize(
    ("spec", "folds"),
    [({}, "loo"), ({"positive": True}, 5), ({"cv": {"group": "signed"}}, 5)],
)
def test_ridge_leaves_one_out_by_default_where_that_is_exact(client, spec, folds):
    assert train(client, FRAME, type="ridge-cv", **spec)["spec"]["cv"]["folds"] == folds


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"type": "lasso"}, "lasso-cv"),
        ({"type": "ols", "alpha": 1}, "`alpha` does not apply"),
        ({"type": "ridge", "l1_ratio": 0.5}, "elastic-net"),
        ({"type": "ridge", "alhpa": 1}, "alhpa"),
        ({"type": "ridge", "alpha": -1}, "alpha"),
        ({"type": "ridge", "alpha": True}, "alpha"),
        ({"type": "lasso-cv", "alphas": []}, "list of alphas"),
        ({"type": "lasso-cv", "selection": "random"}, "coordinate-descent"),
        ({"type": "lasso-cv", "cv": {"folds": 1}}, "at least 2"),
        ({"type": "lasso-cv", "cv": {"folds": 31}}, "there are 30"),
        ({"type": "lasso-cv", "cv": {"group": "label"}}, "there are 3"),
        ({"type": "lasso-cv", "cv": {"group": "gappy"}}, "row 3"),
        ({"type": "lasso-cv", "cv": {"time": "label"}}, "neither numbers nor dates"),
        ({"type": "lars", "alpha": 1, "criterion": "aic"}, "where to stop"),
        ({"type": "ols", "target": "yy"}, '"y"'),
        ({"type": "ols", "target": "label"}, "predict labels"),
        ({"type": "ols", "target": ["y", "y"]}, "again"),
        ({"type": "ols", "features": ["x0", "y"]}, '"y"'),
        ({"type": "ols", "weight": "signed"}, "negative weight in row 1"),
        ({"type": "ols", "weight": "gappy"}, "row 3"),
        ({"type": "ols", "holdout": {"fraction": 0.999}}, "no rows to train"),
        ({"type": "ols", "holdout": {"train_column": "label"}}, "row 1"),
        ({"type": "ols", "bounds": {"nowhere": [0, 1]}}, "nowhere"),
        ({"type": "ols", "bounds": {"x0": [2, 1]}}, "x0"),
        ({"type": "ols", "bounds": {"x0": [-2, -1]}, "positive": True}, "positive"),
        ({"type": "ridge-classifier", "target": "label", "class_weight": {"z": 2}}, '"z"'),
    ],
)
def test_a_refusal_names_its_cause(client, spec, words):
    assert words in refusal(client, FRAME, **spec)["detail"]


def test_too_many_fits_are_refused_before_any_is_made(client):
    response = post_model(client, FRAME, type="lasso-cv", alphas=10**12)
    assert response.status_code == 413
    assert "RIATA_MAX_FITS" in response.json()["detail"]


@pytest.mark.parametrize("kind", SPEC_TYPES)
@pytest.mark.parametrize(
    "table",
    [
        "x,y,label\n1,2,a\n",
        "x,y,label\n1,2,a\n1,3,b\n",
        "x,y,label\n" + "".join(f"{i}e300,{i % 3}e-300,{'ab'[i % 2]}\n" for i in range(12)),
        "x,y,label\n" + "".join(f"{i}e-300,{i % 3}e300,{'ab'[i % 2]}\n" for i in range(12)),
    ],
    ids=["one row", "two rows", "huge feature", "huge target"],
)
def test_a_degenerate_table_is_fitted_or_refused(client, kind, table):
    response = post_model(client, table, **least_spec(kind), features=["x"])
    assert response.status_code in (201, 422), response.text
    if response.is_success:
        for what in ("", "/coef-path", "/inference"):
            answer = client.get(f"/models/{response.json()['id']}{what}")
            assert answer.status_code in (200, 422), answer.text


def test_a_number_in_place_of_an_object_is_told_the_fields(client):
    assert "It takes degree" in refusal(client, made_up(), type="ols", polynomial=2)["detail"]
