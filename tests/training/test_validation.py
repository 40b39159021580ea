"""Cross-validation equals a scikit-learn pipeline that is refitted in each fold."""

import numpy as np
import polars as pl
import pytest
from sklearn import model_selection as sk
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

from tests.training.support import arrays, coefficients, get, made_up, train, warned

ALPHAS = [1.0, 0.2, 0.03]
ESTIMATORS = {
    "ridge-cv": Ridge,
    "lasso-cv": lambda alpha: Lasso(alpha, tol=1e-13, max_iter=10**6),
}


def fold_errors(model, x, y, splits):
    return [np.mean((model.fit(x[a], y[a]).predict(x[b]) - y[b]) ** 2) for a, b in splits]


def assert_same_curve(client, model, steps, x, y, splits):
    splits, estimator = list(splits), ESTIMATORS[model["spec"]["type"].replace("-classifier", "")]
    pipelines = [make_pipeline(*steps, StandardScaler(), estimator(alpha)) for alpha in ALPHAS]
    errors = np.array([fold_errors(pipeline, x, y, splits) for pipeline in pipelines])
    curve = get(client, model, "coef-path")["cv"]
    assert curve["mean"] == pytest.approx(errors.mean(axis=1), rel=1e-7)
    assert curve["se"] == pytest.approx(errors.std(axis=1, ddof=1) / len(splits) ** 0.5, rel=1e-6)
    assert model["metrics"]["cv"]["mse"] == min(curve["mean"])


@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_gaps_categories_and_powers_are_learnt_inside_each_fold(client, kind, degree):
    generator = np.random.default_rng(3)
    x, y = arrays(made_up(120, 3))
    x = np.where(generator.random(x.shape) < 0.15, np.nan, x)
    shade = generator.integers(4, size=120)
    y = y + shade
    frame = pl.DataFrame(x, schema=["a", "b", "c"], orient="row", nan_to_null=True).with_columns(
        shade=pl.Series([["red", "green", "blue", None][i] for i in shade]), y=y
    )
    spec = {"alphas": ALPHAS, "cv": {"folds": 4}, "polynomial": {"degree": degree}}
    numbers = make_pipeline(SimpleImputer(), PolynomialFeatures(degree, include_bias=False))
    encode = make_column_transformer(
        (numbers, [0, 1, 2]), (OneHotEncoder(sparse_output=False), [3])
    )
    splits = sk.KFold(4, shuffle=True, random_state=0).split(x)
    model = train(client, frame, type=kind, **spec)
    assert_same_curve(client, model, [encode], np.column_stack([x, shade]), y, splits)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_group_is_never_split_and_is_no_feature(client, kind):
    groups = np.random.default_rng(0).choice(list("abcdefghijk"), 80)
    frame = made_up().with_columns(site=pl.Series(groups))
    model = train(client, frame, type=kind, alphas=ALPHAS, cv={"group": "site"})
    x, y = arrays(frame)
    splits = sk.GroupKFold(5, shuffle=True, random_state=0).split(x, groups=groups)
    assert_same_curve(client, model, [], x, y, splits)
    assert "site" not in model["features"]


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_folds_by_time_train_on_earlier_dates_whatever_the_file_order(client, kind):
    days = np.datetime64("2024-01-01") + np.arange(80)
    frame = made_up().with_columns(day=pl.Series(days))
    shuffled = frame.sample(fraction=1, shuffle=True, seed=0)
    model = train(client, shuffled, type=kind, alphas=ALPHAS, cv={"time": "day"})
    x, y = arrays(frame)
    x = np.column_stack([x, np.arange(80)])
    assert_same_curve(client, model, [], x, y, sk.TimeSeriesSplit(5).split(x))


@pytest.mark.parametrize("grouped", [False, True])
def test_a_classifiers_folds_are_stratified(client, grouped):
    frame = made_up(90)
    x, y = arrays(frame)
    labels, groups = np.digitize(y, [3, 6]), np.arange(90) % 17
    frame = frame.with_columns(y=labels, site=groups)
    roles = {"cv": {"group": "site"}} if grouped else {"cv": {"folds": 5}, "exclude": ["site"]}
    model = train(client, frame, type="ridge-classifier-cv", alphas=ALPHAS, **roles)
    splitter = sk.StratifiedGroupKFold if grouped else sk.StratifiedKFold
    splits = splitter(5, shuffle=True, random_state=0).split(x, labels, groups if grouped else None)
    assert_same_curve(client, model, [], x, 2 * np.eye(3)[labels] - 1, splits)


def test_the_one_standard_error_rule_takes_the_largest_alpha_in_the_band(client):
    model = train(client, made_up(), type="lasso-cv", cv={"rule": "1se"})
    path = get(client, model, "coef-path")
    mean, se = np.array(path["cv"]["mean"]), np.array(path["cv"]["se"])
    first = np.argmax(mean <= mean.min() + se[mean.argmin()])
    assert model["alpha"] == path["selected_alpha"] == path["alphas"][first]
    assert first < mean.argmin()


@pytest.mark.parametrize("kind", ["ols", "ridge-cv", "lasso-cv", "forward-selection"])
def test_rows_without_weight_or_target_are_as_if_absent(client, kind):
    frame = made_up().with_columns(w=1.0 + np.arange(80) % 3)
    wild = frame.head(6).with_columns(pl.col("x0") * 1e9)
    padded = pl.concat(
        [wild.with_columns(w=0.0), frame, wild.with_columns(y=None, w=None)], how="vertical_relaxed"
    )
    spec = {"type": kind, "weight": "w", "holdout": {"fraction": 0.25}}
    clean, model = train(client, frame, **spec), train(client, padded, **spec)
    assert coefficients(model) == pytest.approx(coefficients(clean), rel=1e-9)
    assert model["metrics"]["holdout"] == pytest.approx(clean["metrics"]["holdout"])
    assert model["rows"] == {"train": 60, "holdout": 20, "no_target": 6, "zero_weight": 6}
    assert "6 rows" in warned(model, "missing_target")[0]["message"]


def test_held_out_rows_teach_the_model_nothing(client):
    frame = made_up().with_columns(part=pl.Series(["train"] * 60 + ["test"] * 20))
    frame[3, "x1"] = None
    frame[70, "x1"] = 1e6
    model = train(client, frame, type="lasso-cv", holdout={"train_column": "part"})
    alone = train(client, frame.head(60).drop("part"), type="lasso-cv")
    assert model["coefficients"] == pytest.approx(alone["coefficients"], rel=1e-9)
