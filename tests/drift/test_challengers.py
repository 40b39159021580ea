"""Stored models on new rows, and how a refreshed model did on the appended ones."""

import numpy as np
import polars as pl
import pytest

from tests.support.calls import body, listed, problem, train, upload
from tests.support.shops import as_csv, shops


def table(seed, rows):
    noise = np.random.default_rng(seed + 100).normal(0, 15, rows)
    noisy = pl.col("y") + noise
    return shops(seed, rows).with_columns(
        big=noisy > 140, visits=(noisy / 20).round().clip(1), event=noise < 8
    )


OLD, NEW = table(0, 300), table(1, 200)


def fit(client, features=("area", "age", "town"), **spec):
    return train(client, as_csv(OLD), features=list(features), **spec)


def compare(client, models, dataset):
    return client.post("/comparisons", json={"models": models, "dataset": dataset})


def apply(client, model, route):
    return body(client.post(f"/models/{model}/{route}", content=as_csv(NEW)))


@pytest.fixture(scope="module")
def new_rows(client):
    return upload(client, as_csv(NEW))


def test_the_gap_and_its_standard_error_come_from_paired_rows(client, new_rows):
    champion, challenger = (
        fit(client, ["area"], name="paired")["id"],
        fit(client, name="paired")["id"],
    )
    found = body(compare(client, ["paired:1", "paired"], new_rows))
    worse, better = (
        (NEW["y"].to_numpy() - apply(client, model, "predict")["predictions"]) ** 2
        for model in (champion, challenger)
    )
    first, second = found["models"]
    assert (first["model"], first["name"], first["index"]) == (challenger, "paired:2", 1)
    assert (found["metric"], found["rows"], first["gap"]) == ("mse", 200, 0)
    assert second["error"] == pytest.approx(worse.mean()) == second["score"]["mse"]
    assert second["gap"] == pytest.approx((worse - better).mean())
    assert second["gap_se"] == pytest.approx((worse - better).std(ddof=1) / 200**0.5)
    assert found["id"] in [each["id"] for each in listed(client, "comparisons")]
    page = client.get(found["report"]).text
    assert all(text in page for text in ("One model is best", "paired:2", "same 200 rows"))


@pytest.mark.parametrize(
    ("spec", "metric"),
    [
        ({"target": "big"}, "log_loss"),
        ({"target": "visits", "family": "poisson"}, "deviance"),
        ({"target": "visits", "family": "cox", "event": "event"}, "deviance"),
    ],
    ids=str,
)
def test_a_family_is_ranked_by_the_error_that_score_gives(client, new_rows, spec, metric):
    models = [fit(client, features, alpha=0.01, **spec)["id"] for features in (["age"], ["area"])]
    found = body(compare(client, models, new_rows))
    assert (found["metric"], found["models"][0]["model"]) == (metric, models[1])
    for entry in found["models"]:
        score = apply(client, entry["model"], "score")[metric]
        assert entry["error"] == pytest.approx(score / 200 if metric == "deviance" else score)
    assert 0 < 2 * entry["gap_se"] < entry["gap"]


def test_a_model_that_has_seen_the_rows_is_not_called_a_sound_winner(client, new_rows):
    models = [
        fit(client, ["area"])["id"],
        train(client, as_csv(NEW), features=["area", "age"])["id"],
    ]
    found = body(compare(client, models, new_rows))
    seen = ["rows_seen_in_training" in str(entry["warnings"]) for entry in found["models"]]
    assert seen == [True, False]
    assert "has seen these rows before" in client.get(found["report"]).text


def test_models_that_cannot_be_compared_are_refused(client, new_rows):
    model, other = fit(client)["id"], fit(client, target="visits")["id"]
    assert "`target`" in problem(compare(client, [model, other], new_rows), 422)["detail"]
    problem(compare(client, [model], new_rows), 422)
    problem(compare(client, [model, "absent"], new_rows), 404)
    lacking = problem(compare(client, [model, model], upload(client, as_csv(NEW.drop("age")))), 422)
    assert (lacking["column"], "models[0]" in lacking["detail"]) == ("age", True)


@pytest.mark.parametrize("target", ["y", "big"])
def test_a_refresh_reports_how_the_old_model_did_on_the_new_rows(client, target):
    old = fit(client, target=target)
    longer = body(client.post(f"/datasets/{old['dataset']}/rows", content=as_csv(NEW)), 201)
    new = body(client.post(f"/models/{old['id']}/refresh", json={"dataset": longer["id"]}), 201)
    expected = apply(client, old["id"], "score")
    assert (new["previous"]["model"], "previous" in old) == (old["id"], False)
    for name in ("rows", "mse", "log_loss"):
        assert new["previous"]["metrics"].get(name) == pytest.approx(expected.get(name))


def test_a_row_with_no_exposure_is_left_out_whichever_model_comes_first(client):
    def weighted(frame):
        return frame.with_columns(years=pl.lit(1.0), w=1 + pl.col("area") % 2)

    spec = {"type": "glm", "target": "visits", "family": "poisson", "weight": "w"}
    models = [
        train(client, as_csv(weighted(OLD)), features=["area"], **spec, **more)["id"]
        for more in ({"exposure": "years"}, {})
    ]
    lapsed = weighted(NEW.head(20)).with_columns(years=0.0, visits=0.0)
    dataset = upload(client, as_csv(pl.concat([weighted(NEW), lapsed])))
    for order in (models, models[::-1]):
        assert body(compare(client, order, dataset))["rows"] == len(NEW)
