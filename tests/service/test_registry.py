"""Names, versions, aliases, paging, deletion and damage, on both kinds of storage."""

import io
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest

from tests.support.calls import (
    body,
    listed,
    make_csv,
    post_model,
    post_row,
    predict,
    problem,
    train,
    upload,
)

SPEC = {"type": "ridge", "target": "y"}


def train_on(api, dataset, **spec):
    return api.post("/models", json={"dataset": dataset, "spec": SPEC | spec})


def test_a_name_means_its_newest_version_and_an_alias_the_one_chosen(api):
    first = train(api, make_csv(1), name="prices")
    assert predict(api, "prices") == predict(api, first["id"])
    second = train(api, make_csv(2), name="prices")
    assert predict(api, "prices") == predict(api, second["id"]) != predict(api, "prices:1")
    for version, model in ((2, second), (1, first)):
        body(api.put("/models/prices/aliases/live", json={"version": version}))
        assert body(api.get("/models/prices@live")) == model
    assert [each["version"] for each in body(api.get("/models/prices/aliases"))["items"]] == [1]
    problem(api.put("/models/prices/aliases/live", json={"version": 3}), 404)


def test_a_version_number_is_never_used_twice(api):
    train(api, name="reused")
    assert api.delete("/models/reused").status_code == 204
    with ThreadPoolExecutor(3) as threads:
        versions = threads.map(lambda _: train(api, name="reused")["version"], range(6))
    assert sorted(versions) == [2, 3, 4, 5, 6, 7]


def test_pages_hold_each_model_once_newest_first_and_without_coefficients(api):
    made = [train(api, name="paged")["id"] for _ in range(5)]
    items = listed(api, "models", name="paged", limit=2)
    assert [item["id"] for item in items] == made[::-1]
    assert "coefficients" not in items[0]
    assert items[0]["metrics"]["train"]["rows"] == 40


@pytest.mark.parametrize(
    "path",
    ["models/a%00", "models/a:99999999999999999999", "models/a@", "datasets/%00", "jobs/%C3%A9"],
)
def test_an_odd_reference_is_simply_not_found(api, path):
    assert problem(api.get(f"/{path}"), 404)["code"].endswith("_not_found")
    problem(api.delete(f"/{path}"), 404)


def test_deletion_refuses_what_is_in_use_and_then_frees_every_file(api, stored_keys):
    before, dataset = stored_keys(), upload(api)
    model = body(train_on(api, dataset, name="used"), 201)["id"]
    body(api.get(f"/models/{model}/coef-path"))
    body(api.put("/models/used/aliases/live", json={"version": 1}))
    assert len(stored_keys() - before) == 3
    assert problem(api.delete(f"/datasets/{dataset}"), 409)["code"] == "dataset_in_use"
    assert problem(api.delete(f"/models/{model}"), 409)["code"] == "model_in_use"
    for path in ("models/used/aliases/live", f"models/{model}", f"datasets/{dataset}"):
        assert api.delete(f"/{path}").status_code == 204
    problem(post_row(api, model), 404)
    assert stored_keys() == before


def test_a_file_sent_with_a_spec_goes_with_its_last_model(api, stored_keys):
    before, first = stored_keys(), train(api)
    second = body(api.post("/models", json={"model": first["id"], "alpha": 2}), 201)
    api.delete(f"/models/{first['id']}")
    body(api.get(f"/datasets/{first['dataset']}"))
    api.delete(f"/models/{second['id']}")
    assert stored_keys() == before


def test_such_a_file_stays_once_a_caller_has_used_its_id(api):
    dataset = train(api)["dataset"]
    body(train_on(api, dataset), 201)
    for model in listed(api, "models", dataset=dataset):
        assert api.delete(f"/models/{model['id']}").status_code == 204
    body(api.get(f"/datasets/{dataset}"))


def test_failed_training_leaves_no_file_and_no_dataset(api, stored_keys):
    before = stored_keys(), listed(api, "datasets")
    problem(post_model(api, target="absent"), 422)
    assert (stored_keys(), listed(api, "datasets")) == before


def test_a_retried_upload_gives_the_first_dataset(api, stored_keys):
    key = {"Idempotency-Key": "upload"}
    first, files = body(api.post("/datasets", content=make_csv(), headers=key), 201), stored_keys()
    assert body(api.post("/datasets", content=make_csv(), headers=key), 201) == first
    assert stored_keys() == files
    problem(api.post("/datasets", content=make_csv(1), headers=key), 409)


def test_a_model_s_file_is_joblib_and_names_no_class_of_the_service(api, artefacts, stored_keys):
    before = stored_keys()
    train(api, type="lasso-cv")
    [key] = [key for key in stored_keys() - before if key.endswith(".joblib")]
    content = bytes(artefacts.get(key).bytes())
    assert joblib.load(io.BytesIO(content))["format"] == 2
    assert not any(package in content for package in (b"service.", b"solvers.", b"api_schemas."))


@pytest.mark.parametrize("damage", ["flipped", "missing"])
def test_a_damaged_model_fails_alone_and_can_be_deleted(api, artefacts, stored_keys, damage):
    sound, before = train(api)["id"], stored_keys()
    damaged = train(api)["id"]
    [key] = [key for key in stored_keys() - before if key.endswith(".joblib")]
    content = bytearray(artefacts.get(key).bytes())
    content[-20] ^= 1
    artefacts.delete(key)
    if damage == "flipped":
        artefacts.put(key, bytes(content))
    assert problem(post_row(api, damaged), 503)["code"] == "corrupt_artefact"
    body(post_row(api, sound))
    assert damaged in {model["id"] for model in listed(api, "models")}
    assert api.delete(f"/models/{damaged}").status_code == 204


def test_a_damaged_dataset_is_never_trained_on(api, artefacts, stored_keys):
    before, dataset = stored_keys(), upload(api)
    body(train_on(api, dataset), 201)
    [key] = [key for key in stored_keys() - before if key.endswith(".arrow")]
    content = bytearray(artefacts.get(key).bytes())
    content[len(content) // 2] ^= 1
    artefacts.put(key, bytes(content))
    assert problem(train_on(api, dataset), 503)["code"] == "corrupt_artefact"


def test_a_restart_changes_nothing_and_keeps_what_was_derived(service, stored_keys):
    api, model = service.client, train(service.client)["id"]

    def answers():
        paths = (f"/models/{model}", f"/models/{model}/coef-path")
        return [body(api.get(path)) for path in paths], predict(api, model), stored_keys()

    before = answers()
    service.restart()
    assert answers() == before
