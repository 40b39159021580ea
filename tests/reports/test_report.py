"""What the pages say."""

import html
import re
from typing import Any

import httpx
import numpy as np
import pytest

from tests.reports.samples import csv, linear, mixed
from tests.support.calls import body, problem, train, upload

STRONG = linear(300, [3, 2, 2])[2]


def words_at(client: httpx.Client, path: str) -> str:
    page = client.get(path).raise_for_status().text.partition("<body>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def report_on(client: httpx.Client, table: bytes, **spec: Any) -> str:
    return words_at(client, f"/models/{train(client, table, **spec)['id']}/report")


def curved() -> bytes:
    x, y, _ = linear(300, [3.0], noise=0.5)
    return csv(x=x[:, 0], y=y + x[:, 0] ** 2)


@pytest.mark.parametrize(
    ("table", "spec", "verdict", "reason"),
    [
        (linear(300, [3, 2])[2], {"type": "ols"}, "No clear overfitting", "No ridge penalty"),
        (linear(50, [2] + [0] * 39)[2], {"type": "ols"}, "It overfits", "41 free coefficients"),
        (linear(300, [3, 2])[2], {"alpha": 1000}, "It underfits", "A weaker penalty"),
        (linear(300, [0, 0])[2], {"type": "ols"}, "It underfits", "no better than a constant"),
        (STRONG, {"type": "lasso-cv", "max_features": 1}, "It underfits", "A weaker penalty"),
        (STRONG, {"type": "forward-selection", "max_features": 1}, "may underfit", "go further"),
        (curved(), {"type": "ols"}, "It underfits", "residuals bend"),
        (curved(), {"type": "ols", "polynomial": {}}, "No clear overfitting", "(2 terms)"),
        (csv(a=range(9), y=[3] * 9), {"type": "lasso-cv"}, "cannot be judged", "constant_target"),
        (csv(a=[1], y=[3]), {}, "cannot be judged", "There is no learning-curve plot"),
    ],
    ids=[
        "sound",
        "crowded",
        "shrunk",
        "noise",
        "capped",
        "stopped",
        "bent",
        "straightened",
        "constant",
        "one-row",
    ],
)
def test_the_verdict_fits_the_model(
    client: httpx.Client, table: bytes, spec: dict[str, Any], verdict: str, reason: str
) -> None:
    words = report_on(client, table, **spec)
    assert verdict in words
    assert reason in words


def test_a_holdout_unlike_the_training_rows_is_not_called_overfitting(client: httpx.Client) -> None:
    x, y, _ = linear(300, [3.0])
    early = np.arange(300) < 200
    table = csv(x=x[:, 0], y=y + 3 * ~early, early=early)
    words = report_on(client, table, holdout={"train_column": "early"})
    assert "It does worse on the holdout" in words


def test_least_squares_is_reported_with_its_holdout_and_intervals(client: httpx.Client) -> None:
    model = train(client, linear(200, [3, 2], noise=2)[2], type="ols", holdout={})
    words = words_at(client, f"/models/{model['id']}/report")
    x0 = body(client.get(f"/models/{model['id']}/inference"))["coefficients"]["x0"]
    assert "It learnt from 150 rows, and 50 more were held out" in words
    assert f"it explains {model['metrics']['holdout']['r2']:.0%} of the variance" in words
    assert re.search(rf"x0 {x0['estimate']:.4g} \S+ {x0['lower']:.3g} to {x0['upper']:.3g}", words)


def test_a_logged_target_is_reported_on_both_scales(client: httpx.Client) -> None:
    model = train(client, mixed(), features=["a", "b"], target_transform="log", holdout={})
    words, own = words_at(client, f"/models/{model['id']}/report"), model["metrics"]["holdout"]
    assert f"held out, it explains {own['r2']:.0%} of" in words
    assert f"On the log scale it explains {own['transformed']['r2']:.0%} of" in words


def test_each_class_and_each_target_has_its_coefficients(client: httpx.Client) -> None:
    words = report_on(client, mixed(), type="ridge-classifier", target="size", features=["a", "b"])
    assert all(f"For the score for “{size}”" in words for size in ("small", "medium", "large"))
    assert "95% interval" not in words
    words = report_on(client, mixed(), type="ols", target=["y", "z"], features=["a", "shade"])
    assert all(each in words for each in ("For y", "For z", "R² of z", "shade=blue"))


def test_thousands_of_terms_make_a_page_of_bounded_size(client: httpx.Client) -> None:
    model = train(client, linear(20, np.ones(4000))[2])
    path = f"/models/{model['id']}/report"
    assert "also has 3,400 weaker terms" in words_at(client, path)
    assert len(client.get(path).content) < 600_000


def test_a_comparison_has_a_page_that_outlives_its_losers(client: httpx.Client) -> None:
    specs = [{"type": "ridge", "target": "y", "alpha": alpha} for alpha in (1000, 1, 1.01)]
    asked = {"dataset": upload(client, linear(100, [3, 2])[2]), "specs": specs}
    comparison = body(client.post("/comparisons", json=asked))
    best, second, worst = (entry["model"] for entry in comparison["models"])
    words = words_at(client, comparison["report"])
    assert f"mean squared error is {comparison['models'][0]['error']:.3g}" in words
    assert re.search(r"#3 ridge [^#]* clearly worse [^#]* 1,000", words)
    problem(client.get(f"/comparisons/{second}/report"), 404)

    client.delete(f"/models/{worst}").raise_for_status()
    assert "#3 ridge" in words_at(client, comparison["report"])
    client.delete(f"/models/{best}").raise_for_status()
    assert "#1 ridge" in words_at(client, comparison["report"])
    client.delete(f"/comparisons/{comparison['id']}").raise_for_status()
    problem(client.get(comparison["report"]), 404)


@pytest.mark.parametrize("spec", [{"type": "ridge-classifier-cv"}, {"alpha": 1e6}])
def test_a_classifier_of_a_rare_class_is_judged_by_its_log_loss(client, spec):
    classes = np.arange(2000) % 25 == 0
    x = np.random.default_rng(0).normal(1.2 * classes)
    table = csv(x=x, y=np.where(classes, "bad", "good"))
    words = report_on(client, table, **{"type": "ridge-classifier"} | spec)
    assert (
        "No clear overfitting or underfitting The baseline always predicts the base rate" in words
    )
    assert re.search(r"with an AUC of 0\.[78]\d*\. It finds [\d.]+% of the “bad” rows", words)
