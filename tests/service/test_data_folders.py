"""Data folders that released versions wrote."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from tests.serving import runtimes
from tests.support.calls import body, job_when, listed
from tests.support.keep_data_folder import DERIVED, KEPT, survey
from tests.support.server import Server

FULL = KEPT / "0.1.0-full"
EXPECTED = json.loads((FULL / "expected.json").read_text())


@pytest.mark.parametrize("kept", sorted(KEPT.iterdir()), ids=lambda folder: folder.name)
def test_an_earlier_data_folder_still_predicts_explains_and_trains(kept, start_server, tmp_path):
    api = start_server(data_dir=shutil.copytree(kept, tmp_path / "data")).client
    expected = json.loads((kept / "expected.json").read_text())
    for model, predictions in expected["predictions"].items():
        answer = body(api.post(f"/models/{model}/predict", json={"rows": expected["rows"]}))
        assert answer["predictions"] == pytest.approx(predictions, rel=1e-12)
    assert body(api.get("/models/prices/coef-path?alphas=5"))["terms"] == ["area", "area^2"]
    model = body(api.get("/models/prices"))
    again = body(api.post("/models", json={key: model[key] for key in ("dataset", "spec")}), 201)
    assert again["version"] == 3
    assert again["coefficients"] == pytest.approx(model["coefficients"], rel=1e-9)


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgraded")
    server = Server(folder, data_dir=shutil.copytree(FULL, folder / "data")).start()
    yield server.client
    server.close()


def answer(api, model, rows, **query):
    return body(api.post(f"/models/{model}/predict", json={"rows": rows}, params=query))


@pytest.mark.parametrize("model", EXPECTED["large"])
def test_a_large_model_gives_the_same_answers_and_so_do_its_exports(api, model):
    rows, expected = EXPECTED["large_rows"], runtimes.as_frame(EXPECTED["large"][model])
    runtimes.assert_same(runtimes.as_frame(answer(api, f"{model}:1", rows)), expected)

    def export(form, **query):
        return api.get(f"/models/{model}:1/export", params={"format": form, **query}).content

    for run in (runtimes.in_json, runtimes.in_sqlite, runtimes.in_onnx, runtimes.in_sklearn):
        runtimes.assert_same(run(export, pd.DataFrame(rows)), expected)


def test_a_classifier_keeps_its_probabilities_and_labels_by_its_scores(api):
    found = answer(api, "size", EXPECTED["rows"])["probabilities"]
    np.testing.assert_allclose(found, EXPECTED["probabilities"], rtol=1e-12)
    assert body(api.get("/models/size"))["spec"]["decision"] == "scores"


def test_a_classifier_keeps_its_rule_through_a_refresh_and_has_a_verdict(api):
    model = body(api.get("/models/size"))
    [summary] = listed(api, "models", name="size")
    refreshed = body(api.post("/models/size/refresh", json={"dataset": model["dataset"]}), 201)
    api.delete(f"/models/{refreshed['id']}").raise_for_status()  # The other tests use the old one.
    for spec in (model["spec"], summary["spec"], refreshed["spec"]):
        assert (spec["decision"], spec["positive_class"]) == ("scores", model["classes"][1])
    assert "of the baseline&#39;s log loss" in api.get(f"/models/{model['id']}/report").text


def test_a_large_model_is_refreshed_from_its_moments(api):
    model, rows = body(api.get("/models/large:1")), survey(500, 1).to_csv(index=False)
    grown = body(api.post(f"/datasets/{model['dataset']}/rows", content=rows), 201)["id"]
    refreshed = body(api.post("/models/large:1/refresh", json={"dataset": grown}), 201)
    assert "refreshed_from_moments" in [warning["code"] for warning in refreshed["warnings"]]
    afresh = body(api.post("/models", json={"dataset": grown, "spec": model["spec"]}), 201)
    assert refreshed["coefficients"] == pytest.approx(afresh["coefficients"], rel=1e-8, abs=1e-12)
    assert refreshed["metrics"]["holdout"]["rmse"] == pytest.approx(
        afresh["metrics"]["holdout"]["rmse"], rel=1e-9
    )


def test_an_earlier_model_makes_its_profile_on_first_request(api):
    batch = body(api.post("/models/size/drift", json={"rows": EXPECTED["rows"]}))
    before = body(api.get("/models/size/drift"))["rows"]
    answer(api, "size", EXPECTED["rows"])
    assert body(api.get("/models/size/drift"))["rows"] - before == batch["rows"] > 0
    assert list(batch["features"]) == body(api.get("/models/size"))["features"]


def test_all_that_was_derived_can_still_be_asked_for(api):
    for path in (*DERIVED, "prices/report", "size/report"):
        assert api.get(f"/models/{path}").status_code == 200, path
    found = answer(api, "prices@live", EXPECTED["rows"], interval=0.5)
    assert np.less(found["lower"], found["upper"]).all()


def test_a_comparison_keeps_its_ranking_and_its_link(api):
    stored = EXPECTED["comparison"]
    found = body(api.get(f"/comparisons/{stored['models'][0]['model']}"))
    assert [entry["model"] for entry in found["models"]] == [e["model"] for e in stored["models"]]
    assert api.get(stored["report"]).status_code == 200


def test_earlier_records_get_a_lineage_and_a_history(api):
    model = body(api.get("/models/prices@live"))
    assert model["lineage"]["made_by"] is None
    assert [dataset["id"] for dataset in model["lineage"]["datasets"]] == [model["dataset"]]
    [move] = body(api.get("/models/prices/aliases/live/history"))["items"]
    assert (move["model"], move["version"], move["moved_at"]) == (model["id"], 1, None)


def test_a_queued_job_runs(api):
    job = job_when(api, EXPECTED["job"], "succeeded")
    assert body(api.get("/models/queued"))["id"] == job["model"]
