"""The options of the penalised models, against their optimality conditions or a peer."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import RidgeClassifier

from tests.training.support import arrays, coefficients, get, made_up, predict, train, warned

FRAME = made_up()
X, Y = arrays(FRAME)


def violation(model, y=Y, ratio=1.0, factors=1.0, low=-np.inf, high=np.inf):
    """How far a proximal gradient step moves the standardised coefficients: 0 at the optimum."""
    scale = X.std(axis=0)
    residuals = y - model["intercept"] - X @ coefficients(model)
    b, penalty = coefficients(model) * scale, model["alpha"] * np.asarray(factors)
    step = b + X.T @ residuals / len(y) / scale - penalty * (1 - ratio) * b
    step = np.sign(step) * np.maximum(np.abs(step) - penalty * ratio, 0)
    return max(np.abs(np.clip(step, low * scale, high * scale) - b).max(), abs(residuals.mean()))


@pytest.mark.parametrize(
    "solver",
    [
        {"solver": "auto"},
        {"solver": "lars"},
        {"solver": "coordinate-descent", "max_iter": 1e6},
        {"solver": "coordinate-descent", "selection": "random", "seed": 4},
    ],
)
def test_every_solver_reaches_the_optimum(client, solver):
    model = train(client, FRAME, type="elastic-net", alpha=0.1, l1_ratio=0.7, **solver)
    assert violation(model, ratio=0.7) < 1e-8
    assert model["certificate"]["converged"]


def test_a_solver_stopped_short_says_so(client):
    model = train(client, FRAME, type="lasso", alpha=0.01, solver="coordinate-descent", max_iter=1)
    assert not model["certificate"]["converged"]
    assert model["certificate"]["kkt_residual"] > 1e-9
    assert warned(model, "not_converged")


@pytest.mark.parametrize("choice", [{"type": "lasso", "alpha": 0.2}, {"type": "lasso-cv"}])
def test_penalty_factors_and_bounds_hold_at_the_optimum(client, choice):
    model = train(
        client,
        FRAME,
        penalty_factors={"x4": 0, "x2": 3},
        bounds={"x0": [None, 1.0], "x1": [-0.2, 5], "x5": [0.1, None]},
        **choice,
    )
    low = np.array([-np.inf, -0.2, -np.inf, -np.inf, -np.inf, 0.1])
    high = np.array([1, 5, *[np.inf] * 4])
    assert violation(model, factors=[1, 1, 3, 1, 0, 1], low=low, high=high) < 1e-9
    assert model["coefficients"]["x0"] == pytest.approx(1.0)


def test_a_factor_for_a_category_covers_its_levels_unless_a_level_has_its_own(client):
    frame = FRAME.with_columns(shade=pl.Series(list("abcd") * 20))
    factors = {"shade=a": 1, "shade": 0}
    model = train(client, frame, type="lasso", alpha=100, penalty_factors=factors)
    kept = {term for term, value in model["coefficients"].items() if value}
    assert kept == {"shade=b", "shade=c", "shade=d"}


def test_an_offset_has_the_coefficient_one_in_training_and_prediction(client):
    base = np.random.default_rng(1).normal(size=80)
    frame = FRAME.with_columns(base=base)
    model = train(client, frame, type="lasso", alpha=0.1, offset="base")
    assert violation(model, y=Y - base) < 1e-9
    expected = model["intercept"] + X @ coefficients(model) + base
    assert predict(client, model, frame)["predictions"] == pytest.approx(expected)


@pytest.mark.parametrize("relax", [0, 0.4])
def test_the_relaxed_lasso_blends_in_least_squares_on_its_terms(client, relax):
    lasso = coefficients(train(client, FRAME, type="lasso", alpha=0.3))
    refit = np.zeros(6)
    refit[lasso != 0] = np.linalg.lstsq((X - X.mean(axis=0))[:, lasso != 0], Y)[0]
    model = train(client, FRAME, type="lasso", alpha=0.3, relax=relax)
    assert coefficients(model) == pytest.approx(relax * lasso + (1 - relax) * refit)


@pytest.mark.parametrize("field", ["l1_ratio", "relax"])
def test_a_list_of_candidates_gives_the_best_of_them(client, field):
    spec, values = {"type": "elastic-net-cv", "alphas": [1, 0.3, 0.1, 0.01]}, [0.1, 0.5, 1.0]
    singles = [train(client, FRAME, **spec, **{field: value}) for value in values]
    best = min(singles, key=lambda model: model["metrics"]["cv"]["mse"])
    model = train(client, FRAME, **spec, **{field: values})
    assert (model[field], model["alpha"]) == (best[field], best["alpha"])


@pytest.mark.parametrize("spec", [{"type": "ols"}, {"type": "lasso", "alpha": 0.1}])
def test_several_targets_equal_one_model_each(client, spec):
    model = train(client, FRAME, target=["y", "x5"], **spec)
    assert "coefficients" not in model
    for target, other in [("y", "x5"), ("x5", "y")]:
        alone = train(client, FRAME, target=target, exclude=[other], **spec)
        assert model["outputs"][target]["coefficients"] == pytest.approx(alone["coefficients"])


@pytest.mark.parametrize("kind", ["lasso-cv", "lars", "forward-selection", "forward-stagewise"])
def test_max_features_caps_the_terms(client, kind):
    assert train(client, FRAME, type=kind, max_features=2)["nonzero"] == 2


@pytest.mark.parametrize("stop", [{"cv": {"rule": "1se"}}, {"criterion": "bic"}, {"max_iter": 3}])
def test_forward_selection_stops_at_the_true_terms(client, stop):
    model = train(client, made_up(400), type="forward-selection", **stop)
    assert [term for term, value in model["coefficients"].items() if value] == ["x0", "x1", "x2"]
    assert model["steps"] == get(client, model, "coef-path")["selected"] == 3


@pytest.mark.parametrize("class_weight", ["balanced", {"1": 4.0}])
def test_class_weights_are_those_of_scikit_learn(client, class_weight):
    labels = (Y > 6).astype(int)
    frame = FRAME.with_columns(y=labels)
    model = train(
        client, frame, type="ridge-classifier", class_weight=class_weight, standardize=False
    )
    peer = RidgeClassifier(class_weight=class_weight if class_weight == "balanced" else {1: 4.0})
    assert coefficients(model) == pytest.approx(peer.fit(X, labels).coef_.ravel())


@pytest.mark.parametrize("size", [1e-300, 1e-30, 1e30, 1e300])
@pytest.mark.parametrize("kind", ["ols", "lasso-cv", "ridge-cv", "lars"])
def test_the_size_of_the_weights_does_not_matter(client, kind, size):
    weights = 1.0 + np.arange(80) % 3
    plain = train(client, FRAME.with_columns(w=weights), type=kind, weight="w")
    scaled = train(client, FRAME.with_columns(w=weights * size), type=kind, weight="w")
    assert coefficients(scaled) == pytest.approx(coefficients(plain), rel=1e-8)
    assert scaled["metrics"]["train"]["r2"] == pytest.approx(plain["metrics"]["train"]["r2"])


def test_a_sparse_table_too_large_to_leave_one_out_is_tuned_on_folds(client):
    levels = np.arange(15_000) % 3000
    frame = pl.DataFrame({"shop": [f"s{level}" for level in levels], "y": levels % 7})
    model = train(client, frame, type="ridge-cv", alphas=[1e3, 1e4], features=["shop"])
    assert model["metrics"]["cv"]["folds"] == 5
    assert warned(model, "loo_replaced")
