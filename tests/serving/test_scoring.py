import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from service.model.metrics import Errors, RocArea


def test_regression_metrics_are_scikit_learns_on_both_scales(train, houses):
    houses = houses.assign(w=np.arange(len(houses)) % 4)
    model = train(houses, type="ridge", target="price", target_transform="log", weight="w")
    score, predicted = model.score(houses), model.predict(houses)["predictions"]
    for scale, found in ((np.array, score), (np.log, score["transformed"])):
        pair = scale(houses.price), scale(predicted)
        assert found["r2"] == pytest.approx(metrics.r2_score(*pair, sample_weight=houses.w))
        assert found["mae"] == pytest.approx(
            metrics.mean_absolute_error(*pair, sample_weight=houses.w)
        )
        assert found["rss"] == pytest.approx(houses.w @ np.square(pair[0] - pair[1]))
    assert score["rows"] == 180
    assert score["rse"] == pytest.approx(model.model["metrics"]["train"]["rse"])


@pytest.mark.parametrize("count", [2, 4])
def test_classifier_metrics_are_scikit_learns(train, houses, count):
    frame = houses[["area", "age"]].assign(band=pd.qcut(houses.price, count, labels=False))
    model = train(frame, type="ridge-classifier", target="band")
    score, answer = model.score(frame), model.predict(frame)
    y, chosen = frame.band, answer["predictions"]
    average = "binary" if count == 2 else "macro"
    rates = metrics.precision_recall_fscore_support(y, chosen, average=average, zero_division=0)
    assert [score[name] for name in ("precision", "recall", "f1")] == pytest.approx(rates[:3])
    assert score["accuracy"] == pytest.approx(metrics.accuracy_score(y, chosen))
    assert score["confusion_matrix"] == metrics.confusion_matrix(y, chosen).tolist()
    assert score["log_loss"] == pytest.approx(metrics.log_loss(y, answer["probabilities"]))
    truth = y if count == 2 else pd.get_dummies(y)
    assert score["auc"] == pytest.approx(metrics.roc_auc_score(truth, answer["scores"]))


def test_an_unknown_label_counts_as_wrong_and_a_missing_one_is_dropped(train):
    frame = pd.DataFrame({"x": np.arange(20) + 0.5, "y": np.repeat(["a", "b"], 10)})
    model = train(frame, type="ridge-classifier", target="y")
    score = model.score([[0, "a"], [19, "c"], [19, None]])
    assert (score["rows"], score["accuracy"], score["auc"]) == (2, 0.5, None)
    assert {w["code"] for w in score["warnings"]} == {"unknown_class", "missing_target"}


def test_an_undefined_metric_is_null_and_a_missing_target_is_named(train, houses):
    model = train(houses, type="ols", target="price", target_transform="log")
    score = model.score(houses.head(3).assign(price=0.0))
    assert (score["r2"], score["rse"], score["transformed"]["mse"]) == (None, None, None)
    assert score["mse"] > 0
    assert model.post("score", houses.drop(columns="price")).json()["column"] == "price"


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e9), (1e200, 0), (1e-200, 0)])
def test_r2_in_batches_holds_at_any_scale_and_offset(scale, shift):
    rng, errors = np.random.default_rng(0), Errors()
    y = rng.integers(0, 99, (100, 1)).astype(float)
    predicted = y + rng.integers(-9, 9, (100, 1))
    with np.errstate(all="ignore"):
        for rows in np.array_split(np.arange(100), 7):
            errors.add(y[rows] * scale + shift, predicted[rows] * scale + shift, np.ones(len(rows)))
        assert errors.metrics(1).r2 == pytest.approx(metrics.r2_score(y, predicted), rel=1e-12)


def test_auc_stays_close_once_its_scores_no_longer_fit():
    rng, ranking = np.random.default_rng(0), RocArea(room=1000)
    positive = rng.random(20_000) < 0.3
    scores = rng.normal(positive * 0.5, 0.5)
    for rows in np.array_split(np.arange(20_000), 30):
        ranking.add(scores[rows], positive[rows], np.ones(len(rows)))
    assert ranking.auc() == pytest.approx(metrics.roc_auc_score(positive, scores), abs=1e-5)


def test_a_perfect_ranking_never_scores_above_one():
    for rows in range(4, 200):
        ranking = RocArea(room=1000)
        ranking.add(np.arange(rows, dtype=float), np.arange(rows) > rows // 3, np.ones(rows))
        assert 1 - 1e-12 < ranking.auc() <= 1
