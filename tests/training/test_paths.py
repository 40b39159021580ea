import numpy as np
import pytest

from api_schemas.paths import CoefficientPath
from tests.training.support import coefficients, get, made_up, succeeded, train

FRAME = made_up()
SPECS = [
    {"type": "ols"},
    {"type": "ols", "polynomial": {"degree": 2}},
    {"type": "ols", "positive": True},
    {"type": "ridge", "alpha": 3},
    {"type": "ridge-cv"},
    {"type": "lasso", "alpha": 0.07},
    {"type": "lasso", "alpha": 0},
    {"type": "lasso", "alpha": 1e6},
    {"type": "lasso", "alpha": 0.001, "max_features": 2},
    {"type": "lasso-cv", "relax": [0, 0.5, 1]},
    {"type": "elastic-net-cv", "l1_ratio": [0.2, 0.9]},
    {"type": "lars"},
    {"type": "lars", "alpha": 0.3, "lasso_modification": False},
    {"type": "lars", "cv": {}},
    {"type": "forward-selection", "criterion": "aic"},
    {"type": "forward-stagewise", "step": 0.05},
]


def at(path, point):
    return {
        t: value
        for t, value in zip(path["terms"], path["coefficients"][point], strict=True)
        if value
    }


def kept(model):
    return {term: value for term, value in model["coefficients"].items() if value}


def moved(client, model, **point):
    return client.post("/models", json={"model": model["id"], **point})


@pytest.mark.parametrize("spec", SPECS, ids=str)
def test_every_model_lies_on_its_path(client, spec):
    model = train(client, FRAME, **spec)
    path = get(client, model, "coef-path")
    CoefficientPath.model_validate(path)
    assert at(path, path["selected"]) == pytest.approx(kept(model), rel=1e-7)
    assert path["intercepts"][path["selected"]] == pytest.approx(model["intercept"], rel=1e-7)
    assert path["selected_alpha"] == path["alphas"][path["selected"]]
    assert path["nonzero"] == np.count_nonzero(path["coefficients"], axis=1).tolist()


def test_a_path_too_long_to_store_is_the_one_that_training_walked(client):
    model = train(client, made_up(20, 1200), type="ridge-cv")
    path = get(client, model, "coef-path")
    assert at(path, path["selected"]) == pytest.approx(kept(model))
    assert path["cv"]["mean"][path["selected"]] == model["metrics"]["cv"]["mse"]


@pytest.mark.parametrize("kind", ["lasso-cv", "lars"])
@pytest.mark.parametrize("alphas", ["0.05,1,0.3", "0.3"])
def test_listed_alphas_are_solved_exactly_and_descend(client, kind, alphas):
    path = get(client, train(client, FRAME, type=kind), "coef-path", alphas=alphas)
    assert path["alphas"] == sorted(map(float, alphas.split(",")), reverse=True)
    fixed = train(client, FRAME, type="lasso", alpha=0.3)
    assert at(path, path["alphas"].index(0.3)) == pytest.approx(kept(fixed))


@pytest.mark.parametrize("kind", ["ols", "ridge", "lasso-cv", "lars"])
def test_a_count_and_a_range_give_a_geometric_grid(client, kind):
    model = train(client, FRAME, type=kind)
    path = get(client, model, "coef-path", alphas=5, alpha_min=0.001, alpha_max=10)
    assert path["alphas"] == pytest.approx([10, 1, 0.1, 0.01, 0.001])
    assert len(get(client, model, "coef-path", alphas=7)["alphas"]) == 7


def test_several_outputs_have_a_path_each(client):
    model = train(client, FRAME, type="lasso-cv", target=["y", "x5"])
    path = get(client, model, "coef-path")
    for name, output in model["outputs"].items():
        assert at(path | path["outputs"][name], path["selected"]) == pytest.approx(kept(output))


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ({"alphas": "many"}, 422),
        ({"alphas": "1,-1"}, 422),
        ({"alphas": "nan"}, 422),
        ({"alphas": "1,2", "alpha_min": 1}, 422),
        ({"alpha_min": 2, "alpha_max": 1}, 422),
        ({"alphas": 10**9}, 413),
    ],
)
def test_an_unsound_query_is_refused(client, query, status):
    model = train(client, FRAME, type="ridge")
    assert client.get(f"/models/{model['id']}/coef-path", params=query).status_code == status


@pytest.mark.parametrize(
    "spec", [{"type": "ols"}, {"type": "elastic-net-cv", "l1_ratio": [0.2, 0.9]}, {"type": "lars"}]
)
def test_a_point_of_the_path_becomes_a_model_with_no_upload(client, spec):
    model = train(client, FRAME, **spec)
    path = get(client, model, "coef-path")
    new = succeeded(moved(client, model, alpha=path["alphas"][3]))
    assert kept(new) == pytest.approx(at(path, 3))
    assert new["dataset"] == model["dataset"]


@pytest.mark.parametrize("kind", ["lasso-cv", "lars", "forward-selection"])
def test_a_model_can_be_cut_down_to_a_few_features(client, kind):
    model = train(client, FRAME, type=kind)
    assert np.count_nonzero(coefficients(succeeded(moved(client, model, max_features=2)))) == 2


def test_ridge_has_no_point_with_few_features(client):
    response = moved(client, train(client, FRAME, type="ridge"), max_features=2)
    assert response.status_code == 422
    assert "lasso" in response.json()["detail"]
