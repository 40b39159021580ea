import numpy as np
import polars as pl
import pytest
from sklearn import model_selection as sk
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier, RidgeCV

from tests.training.support import arrays, made_up, succeeded, train, upload

FRAME = made_up().with_columns(y=(pl.col("y") / 4).exp())
X, Y = arrays(FRAME)
SHUFFLED = {"shuffle": True, "random_state": 0}


def compare(client, frame, specs, **options):
    body = {"dataset": upload(client, frame), "specs": [{"target": "y"} | s for s in specs]}
    return client.post("/comparisons", json=body | options)


def squared_errors(peer, folds, groups=None):
    return -sk.cross_val_score(
        peer, X, Y, groups=groups, cv=folds, scoring="neg_mean_squared_error"
    )


def test_specs_are_ranked_on_the_same_folds_in_the_targets_units(client):
    specs = [
        {"type": "ridge", "alpha": 5000, "standardize": False},
        {"type": "ols", "target_transform": "log"},
        {"type": "ridge-cv", "alphas": [1, 30, 100], "standardize": False},
    ]
    logged = TransformedTargetRegressor(LinearRegression(), func=np.log, inverse_func=np.exp)
    peers = [Ridge(5000), logged, RidgeCV([1, 30, 100])]
    errors = np.array([squared_errors(peer, sk.KFold(5, **SHUFFLED)) for peer in peers])
    entries = succeeded(compare(client, FRAME, specs))["models"]
    assert [(entry["rank"], entry["index"]) for entry in entries] == [(1, 1), (2, 2), (3, 0)]
    for entry in entries:
        own = errors[entry["index"]]
        assert entry["fold_errors"] == pytest.approx(own)
        assert entry["se"] == pytest.approx(own.std(ddof=1) / 5**0.5)
        assert entry["gap_se"] == pytest.approx((own - errors[1]).std(ddof=1) / 5**0.5, abs=1e-12)
        assert succeeded(client.get(f"/models/{entry['model']}"))["spec"] == entry["spec"]


def test_one_specs_groups_split_all_and_are_a_feature_of_none(client):
    groups = np.arange(80) % 5
    specs = [{"type": "ols"}, {"type": "lasso-cv", "cv": {"group": "site"}}, {"type": "ridge-cv"}]
    found = succeeded(compare(client, FRAME.with_columns(site=groups), specs))
    ols, _, ridge = sorted(found["models"], key=lambda entry: entry["index"])
    expected = squared_errors(LinearRegression(), sk.GroupKFold(5, **SHUFFLED), groups)
    assert ols["fold_errors"] == pytest.approx(expected)
    assert ridge["spec"]["cv"]["group"] == "site"


def test_classifiers_are_ranked_by_their_misses_on_stratified_folds(client):
    labels = (np.median(Y) < Y).astype(int)
    specs = [
        {"type": "ridge-classifier", "alpha": a, "standardize": False, "decision": "scores"}
        for a in (1e5, 1)
    ]
    found = succeeded(compare(client, FRAME.with_columns(y=labels), specs, cv={"folds": 4}))
    hits = sk.cross_val_score(RidgeClassifier(), X, labels, cv=sk.StratifiedKFold(4, **SHUFFLED))
    assert (found["metric"], found["models"][0]["index"]) == ("error_rate", 1)
    assert found["models"][0]["fold_errors"] == pytest.approx(1 - hits)


def test_a_model_can_stand_for_its_dataset(client):
    model = train(client, FRAME, type="ols")
    body = {"model": model["id"], "specs": [model["spec"], {"type": "ridge", "target": "y"}]}
    assert succeeded(client.post("/comparisons", json=body))["dataset"] == model["dataset"]


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({"target": "x0"}, "`target`"),
        ({"holdout": {}}, "`holdout`"),
        ({"exclude": ["z"]}, "specs[1]"),
    ],
)
def test_specs_that_cannot_be_compared_are_refused(client, other, words):
    response = compare(client, FRAME, [{"type": "ols"}, {"type": "ridge"} | other])
    assert response.status_code == 422
    assert words in response.json()["detail"]
