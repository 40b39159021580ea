"""A classifier's curves agree with scikit-learn's, on the probabilities that it serves."""

import numpy as np
import pytest
from sklearn import metrics

from api_schemas.plots import CLASSIFIER_PLOTS
from tests.reports.samples import csv, data_of, get_plot, mixed, series_of
from tests.reports.test_report import words_at
from tests.support.calls import body, problem, train

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=600).round(1)  # with ties
BAD = RANDOM.random(600) < 1 / (1 + np.exp(1.5 - 2 * X))
WEIGHTS = RANDOM.uniform(0.2, 3, 600)
TYPES = ["ridge-classifier", "ridge"]


@pytest.fixture(scope="module", params=TYPES)
def model(client, request):
    table = csv(x=X, w=WEIGHTS, y=np.where(BAD, "bad", "good"))
    return train(client, table, type=request.param, weight="w")


@pytest.fixture(scope="module")
def chances(client, model):
    answer = body(client.post(f"/models/{model['id']}/predict", json={"rows": X[:, None].tolist()}))
    return np.array(answer["probabilities"])[:, model["classes"].index("bad")]


def lines(client, model, plot, **params):
    return data_of(client, model, plot, rows="train", **params)["panels"][0]["series"]


def test_the_roc_curve_is_that_of_the_positive_class(client, model, chances):
    curve, labels, _ = lines(client, model, "roc")
    x, y, _ = metrics.roc_curve(BAD, chances, sample_weight=WEIGHTS, drop_intermediate=False)
    assert (curve["x"], curve["y"]) == (pytest.approx(x), pytest.approx(y))
    assert curve["name"] == f"bad (AUC {model['metrics']['train']['auc']:.3g})"
    assert labels["y"] == pytest.approx([model["metrics"]["train"]["recall"]])


def test_precision_and_recall_have_the_average_precision(client, model, chances):
    curve, labels = lines(client, model, "precision-recall")
    precision, recall, _ = metrics.precision_recall_curve(BAD, chances, sample_weight=WEIGHTS)
    assert curve["x"] == pytest.approx(recall[::-1])
    assert curve["y"][1:] == pytest.approx(precision[-2::-1])
    average = metrics.average_precision_score(BAD, chances, sample_weight=WEIGHTS)
    assert curve["name"] == f"bad (AP {average:.3g})"
    assert labels["y"] == pytest.approx([model["metrics"]["train"]["precision"]])


def test_calibration_follows_the_diagonal_for_either_class(client, model):
    for name in ("bad", "good"):
        curve = lines(client, model, "calibration", output=name)[0]
        assert len(curve["x"]) == 10
        assert (abs(np.subtract(curve["x"], curve["y"])) < 3.5 * np.array(curve["se"])).all()


def test_lift_is_the_rate_among_the_top_rows_over_the_base_rate(client, model):
    [curve], top = lines(client, model, "lift"), X > 1
    lift = np.average(BAD[top], weights=WEIGHTS[top]) / np.average(BAD, weights=WEIGHTS)
    taken = np.average(top, weights=WEIGHTS)
    assert np.interp(taken, curve["x"], curve["y"]) == pytest.approx(lift, rel=0.01)
    assert curve["y"][-1] == pytest.approx(1)


def test_the_report_has_the_four_curves(client, model):
    words = words_at(client, f"/models/{model['id']}/report")
    assert all(title in words for title in ("ROC curve", "and recall", "Calibration", "Lift"))


@pytest.mark.parametrize("kind", TYPES)
def test_each_of_three_classes_has_a_curve_with_its_auc(client, kind):
    model = train(client, mixed(), type=kind, target="size", features=["a", "b"], holdout={})
    classes = model["metrics"]["holdout"]["per_class"]
    names = [f"{each['label']} (AUC {each['auc']:.3g})" for each in classes]
    assert list(series_of(data_of(client, model, "roc"))) == [*names, "chance"]
    assert list(series_of(data_of(client, model, "lift", output="small"))) == ["small"]


@pytest.mark.parametrize("name", CLASSIFIER_PLOTS)
def test_a_regression_has_no_classifier_plots(client, name):
    assert "for classifiers" in problem(get_plot(client, train(client), name), 422)["detail"]
