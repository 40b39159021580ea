import numpy as np
import polars as pl
import pytest
from sklearn import model_selection as sk
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV
from sklearn.metrics import log_loss, roc_auc_score

from tests.training.support import arrays, made_up, predict, succeeded, train, upload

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


def test_classifiers_are_ranked_by_their_log_loss_on_stratified_folds(client):
    labels = (np.quantile(Y, 0.75) < Y).astype(int)
    frame = FRAME.with_columns(y=labels)
    specs = [{"type": "ridge-classifier", "features": [name]} for name in ("x5", "x0")]
    found = succeeded(compare(client, frame, specs, cv={"folds": 4}))
    best, baseline = found["models"][0], found["baseline"]
    assert (found["metric"], best["index"]) == ("log_loss", 1)
    losses, aucs = [], []
    for fitted, judged in sk.StratifiedKFold(4, **SHUFFLED).split(X, labels):
        answer = predict(client, train(client, frame[fitted], **specs[1]), frame[judged])
        losses.append(log_loss(labels[judged], answer["probabilities"]))
        aucs.append(roc_auc_score(labels[judged], answer["scores"]))
    assert best["fold_errors"] == pytest.approx(losses)
    assert best["auc"] == pytest.approx(np.mean(aucs))
    assert baseline["error"] == pytest.approx(log_loss(labels, np.full(80, 0.25)))


def test_a_fold_of_unseen_classes_alone_is_passed_over(client):
    labels = ["odd", *np.where(np.median(Y) < Y, "high", "low")[1:20]]
    specs = [{"type": "ridge-classifier", "alpha": alpha} for alpha in (1, 10)]
    frame = FRAME[:20].with_columns(y=pl.Series(labels))
    best = succeeded(compare(client, frame, specs, cv={"folds": "loo"}))["models"][0]
    assert len(best["fold_errors"]) == 19
    assert best["error"] > 0


def test_the_baseline_is_the_mean_of_each_folds_training_rows(client):
    found = succeeded(compare(client, FRAME, [{"type": "ols"}, {"type": "ridge"}]))
    expected = squared_errors(DummyRegressor(), sk.KFold(5, **SHUFFLED))
    assert found["baseline"]["fold_errors"] == pytest.approx(expected)
    assert found["baseline"]["gap"] == pytest.approx(expected.mean() - found["models"][0]["error"])


def test_the_time_of_the_folds_stays_a_feature_unless_a_spec_excludes_it(client):
    frame = FRAME.with_columns(day=np.arange(80) * 1.5, y=Y + 10 * np.arange(80))
    specs = [{"type": "ols"}, {"type": "lasso-cv"}, {"type": "ols", "exclude": ["day"]}]
    entries = succeeded(compare(client, frame, specs, cv={"time": "day"}))["models"]
    stored = {e["index"]: succeeded(client.get(f"/models/{e['model']}")) for e in entries}
    assert ["day" in stored[index]["features"] for index in range(3)] == [True, True, False]
    assert entries[-1]["index"] == 2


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
