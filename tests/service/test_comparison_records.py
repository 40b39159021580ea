"""Comparisons as records of their own."""

import json
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor

from tests.operations.test_backup import riata
from tests.support.calls import body, listed, problem, train, upload
from tests.support.keep_data_folder import KEPT

SPECS = [{"type": "ols", "target": "y"}, {"type": "ridge", "target": "y", "alpha": 1000}]


def compare(client, dataset, specs=SPECS, key=None):
    headers = {"Idempotency-Key": key} if key else {}
    return client.post("/comparisons", json={"dataset": dataset, "specs": specs}, headers=headers)


def test_a_comparison_publishes_no_name(client):
    live = train(client, name="compared")
    specs = [spec | {"name": "compared"} for spec in SPECS]
    entries = body(compare(client, live["dataset"], specs))["models"]
    assert body(client.get("/models/compared"))["id"] == live["id"]
    assert [entry["name"] for entry in entries] == ["compared"] * 2
    assert [body(client.get(f"/models/{entry['model']}"))["name"] for entry in entries] == [
        None
    ] * 2


def test_comparisons_are_listed_read_and_deleted(client):
    dataset = upload(client)
    response = compare(client, dataset)
    first, second = body(response), body(compare(client, dataset))
    assert body(client.get(response.headers["location"])) == first
    newest, oldest = listed(client, "comparisons", dataset=dataset, limit=1)
    assert (newest["id"], oldest["id"], oldest["target"]) == (second["id"], first["id"], "y")
    assert oldest["models"] == [entry["model"] for entry in first["models"]]

    assert client.delete(f"/comparisons/{first['id']}").status_code == 204
    for method in ("GET", "DELETE"):
        response = client.request(method, f"/comparisons/{first['id']}")
        assert problem(response, 404)["code"] == "comparison_not_found"
    assert len(listed(client, "models", dataset=dataset)) == 4


def test_a_comparison_outlives_its_winners_paths_its_models_and_its_dataset(client):
    comparison = body(compare(client, upload(client)))
    for count in range(2, 36):
        body(client.get(f"/models/{comparison['models'][0]['model']}/coef-path?alphas={count}"))
    for entry in comparison["models"]:
        client.delete(f"/models/{entry['model']}").raise_for_status()
    client.delete(f"/datasets/{comparison['dataset']}").raise_for_status()
    assert body(client.get(f"/comparisons/{comparison['id']}")) == comparison
    assert "#1 ols" in client.get(comparison["report"]).text


def test_tries_with_one_key_make_one_comparison_and_one_model_a_spec(client):
    dataset, key = upload(client), uuid.uuid4().hex
    with ThreadPoolExecutor(3) as threads:
        answers = list(threads.map(lambda _: body(compare(client, dataset, key=key)), range(3)))
    assert answers == [body(compare(client, dataset, key=key))] * 3
    assert len(listed(client, "comparisons", dataset=dataset)) == 1
    assert len(listed(client, "models", dataset=dataset)) == 2
    reused = problem(compare(client, dataset, SPECS[::-1], key), 409)
    assert reused["code"] == "idempotency_key_reused"


def test_a_deleted_comparisons_key_starts_afresh(client):
    dataset, key = upload(client), uuid.uuid4().hex
    first = body(compare(client, dataset, key=key))
    client.delete(f"/comparisons/{first['id']}").raise_for_status()
    client.delete(f"/models/{first['models'][0]['model']}").raise_for_status()
    again = body(compare(client, dataset, key=key))
    assert body(client.get(f"/models/{again['models'][0]['model']}"))["dataset"] == dataset


def test_a_migrated_comparison_comes_through_a_backup_and_a_restore(start_server, tmp_path):
    old = shutil.copytree(KEPT / "0.1.0-full", tmp_path / "old")
    stored = json.loads((old / "expected.json").read_text())["comparison"]
    # The first restore migrates the folder, and the second copies the new table.
    assert riata("restore", old, data_dir=tmp_path / "first").returncode == 0
    assert riata("backup", tmp_path / "copy", data_dir=tmp_path / "first").returncode == 0
    assert riata("restore", tmp_path / "copy", data_dir=tmp_path / "second").returncode == 0
    api = start_server(data_dir=tmp_path / "second").client
    [summary] = listed(api, "comparisons")
    assert summary["id"] == stored["models"][0]["model"]
    found = body(api.get(f"/comparisons/{summary['id']}"))
    assert found["report"] == stored["report"]
    assert [each["error"] for each in found["models"]] == [
        each["error"] for each in stored["models"]
    ]
