"""The numbers behind the plots, against scikit-learn and against theory."""

import httpx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score, train_test_split

from tests.reports.samples import csv, data_of, linear, mixed, series_of
from tests.support.calls import body, train

VALIDATION = "validation ± 1 standard error"
TEN_FOLDS = KFold(10, shuffle=True, random_state=0)


def test_the_path_is_the_lassos_on_standardised_terms(client: httpx.Client) -> None:
    x, y, table = linear(80, [3, -2, 0.5])
    lines = series_of(data_of(client, train(client, table, type="lasso", alpha=0.1), "coef-path"))
    for point in (5, 20, 40):
        peer = Lasso(lines["x0"]["x"][point], tol=1e-14).fit(x / x.std(axis=0), y)
        assert_allclose([lines[f"x{j}"]["y"][point] for j in range(3)], peer.coef_, atol=1e-9)


def test_a_tuned_models_curve_is_the_one_that_chose_it(client: httpx.Client) -> None:
    model = train(client, linear(80, [3, -2, 0, 0, 0])[2], type="lasso-cv")
    plot = data_of(client, model, "cv-error")
    curve, [mark] = series_of(plot)[VALIDATION], plot["panels"][0]["marks"]
    at = curve["x"].index(mark["x"])
    assert mark["x"] == model["alpha"]
    assert curve["y"][at] == min(curve["y"]) == model["metrics"]["cv"]["mse"]
    assert curve["se"][at] == model["metrics"]["cv"]["se"]


def test_least_squares_is_validated_beside_ridge(client: httpx.Client) -> None:
    x, y, table = linear(60, [3, -2, 1])
    model = train(client, table, type="ols", standardize=False)
    plot = data_of(client, model, "validation-curve")
    lines, [mark] = series_of(plot), plot["panels"][0]["marks"]

    def error(peer: object) -> float:
        return -cross_val_score(peer, x, y, cv=TEN_FOLDS, scoring="neg_mean_squared_error").mean()

    ridge = Ridge(lines[VALIDATION]["x"][20]).fit(x, y)
    assert mark["y"] == pytest.approx(error(LinearRegression()))
    assert lines[VALIDATION]["y"][20] == pytest.approx(error(ridge))
    assert lines["training"]["y"][20] == pytest.approx(np.mean((y - ridge.predict(x)) ** 2))


def test_predictions_come_from_fits_that_did_not_see_the_row(client: httpx.Client) -> None:
    x, y, table = linear(60, [3, -2, 1])
    model = train(client, table, type="ols")
    expected = cross_val_predict(LinearRegression(), x, y, cv=TEN_FOLDS)
    dots = series_of(data_of(client, model, "predicted-actual"))["cross-validated rows"]
    assert_allclose([dots["x"], dots["y"]], [expected, y])
    dots = series_of(data_of(client, model, "residuals"))["cross-validated rows"]
    assert_allclose(dots["y"], y - expected)


def test_a_log_target_with_an_offset_is_drawn_in_its_own_units(client: httpx.Client) -> None:
    x, y, _ = linear(40, [1.0, 1.0], noise=0.1)
    table = csv(a=x[:, 0], exposure=x[:, 1], y=np.exp(y))
    spec = {"type": "ols", "target_transform": "log", "offset": "exposure", "holdout": {}}
    model = train(client, table, **spec)
    held = np.sort(train_test_split(np.arange(40), random_state=0)[1])
    rows = [{"a": a, "exposure": exposure} for a, exposure in x[held]]
    served = body(client.post(f"/models/{model['id']}/predict", json={"rows": rows}))
    dots = series_of(data_of(client, model, "predicted-actual"))["holdout rows"]
    assert_allclose([dots["x"], dots["y"]], [served["predictions"], np.exp(y[held])])


@pytest.mark.parametrize("target", ["big", "size"])
def test_a_classifiers_cells_are_its_confusion_matrix(client: httpx.Client, target: str) -> None:
    spec = {"type": "ridge-classifier", "target": target, "features": ["a", "b"], "holdout": {}}
    model = train(client, mixed(), **spec)
    counts = series_of(data_of(client, model, "predicted-actual"))["rows"]["counts"]
    assert counts == np.ravel(model["metrics"]["holdout"]["confusion_matrix"]).tolist()


def test_the_learning_curve_of_least_squares_follows_theory(client: httpx.Client) -> None:
    terms = 40
    model = train(client, linear(2000, np.ones(terms))[2], type="ols")
    lines = series_of(data_of(client, model, "learning-curve"))
    rows = np.array(lines["training"]["x"])
    assert rows[-1] == 1600
    assert_allclose(lines["training"]["y"], 1 - (terms + 1) / rows, rtol=0.15)
    assert_allclose(lines[VALIDATION]["y"], 1 + (terms + 1) / (rows - terms - 2), rtol=0.15)


def test_a_penalty_trades_variance_for_bias(client: httpx.Client) -> None:
    _, y, table = linear(1000, np.ones(20))
    lines = series_of(data_of(client, train(client, table, type="ridge"), "bias-variance"))
    total, variance, bias = (
        np.array(lines[name]["y"]) for name in ("total", "variance", "bias² + noise")
    )
    assert_allclose(total, variance + bias)
    # All but unpenalised, the variance is σ²p/n. Fully penalised, all that is left is the mean.
    assert variance[-1] == pytest.approx(21 / 800, rel=0.2)
    assert bias[-1] == pytest.approx(1, rel=0.15)
    assert variance[0] == pytest.approx(y.var() / 800, rel=0.5)
    assert bias[0] == pytest.approx(y.var(), rel=0.02)


def test_refits_keep_a_groups_rows_together(client: httpx.Client) -> None:
    """Each group has a term of its own, which predicts nothing once the group is left out."""
    group = np.repeat(np.arange(10), 10)
    y = np.random.default_rng(0).normal(size=10)[group]
    table = csv(**{f"g{k}": 1.0 * (group == k) for k in range(10)}, group=group, y=y)
    model = train(client, table, type="ridge-cv", alphas=[0.01], cv={"group": "group"})
    lines = series_of(data_of(client, model, "learning-curve"))
    assert lines["training"]["y"][-1] < 0.01 * y.var()
    assert lines[VALIDATION]["y"][-1] > 0.8 * y.var()


@pytest.mark.parametrize(("panel", "name", "order"), [(0, "lasso", 1), (1, "ridge", 2)])
def test_the_contour_touches_the_region_where_the_loss_is_least(
    client: httpx.Client, panel: int, name: str, order: int
) -> None:
    x, y, table = linear(100, [3, 1, 0.8])
    plot = data_of(client, train(client, table), "contours", features=["x0", "x2"], budget=0.4)
    shapes = {key: np.array([own["x"], own["y"]]) for key, own in series_of(plot, panel).items()}
    x, y = ((own - own.mean(axis=0)) / own.std(axis=0) for own in (x[:, [0, 2]], y))

    def loss(points: np.ndarray) -> np.ndarray:
        return np.mean((y[:, None] - x @ points) ** 2, axis=0)

    free, touch = np.linalg.lstsq(x, y)[0], shapes[name]
    angles = np.linspace(0, 2 * np.pi, 2001)
    rim = np.array([np.cos(angles), np.sin(angles)])
    rim *= 0.4 * np.linalg.norm(free, order) / np.linalg.norm(rim, order, axis=0)
    assert_allclose(shapes["least squares"][:, 0], free)
    assert_allclose(touch[:, 0], rim[:, loss(rim).argmin()], atol=2e-3)
    assert_allclose(loss(shapes["equal error"]), loss(touch)[0])
    assert (touch[1, 0] == 0) == (name == "lasso")


def test_powers_are_compared_as_they_are_reported(client: httpx.Client) -> None:
    x, y, _ = linear(50, [2.0])
    a = x[:, 0] + 3
    models = [
        train(client, csv(a=a, y=y + a**2), type=kind, polynomial={}) for kind in ("ols", "ridge")
    ]
    [panel] = data_of(client, models[0], "coefficients", models=models[1]["id"])["panels"]
    spreads = {"a": a.std(), "a^2": (a**2).std()}
    for model, bars in zip(models, panel["series"], strict=True):
        terms = panel["y"]["categories"]
        assert_allclose(bars["x"], [model["coefficients"][term] * spreads[term] for term in terms])


def test_many_rows_are_sampled_and_the_plot_says_so(client: httpx.Client) -> None:
    model = train(client, linear(21_000, [1, 2])[2])
    scatter, curve = (data_of(client, model, plot) for plot in ("residuals", "learning-curve"))
    assert len(series_of(scatter)["cross-validated rows"]["x"]) == 2000
    assert (
        "This uses a random sample of 2,000 of the 21,000 cross-validated rows." in scatter["notes"]
    )
    assert "This uses a random sample of 20,000 of the 21,000 training rows." in curve["notes"]
