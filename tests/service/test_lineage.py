"""Datasets' names, models' lineage, aliases' history, and pruning."""

import json

import pytest

from tests.support.calls import ASYNC, body, job_when, listed, make_csv, predict, problem, train


def upload(client, **params):
    return body(client.post("/datasets", params=params, content=make_csv()), 201)


def append(client, dataset, seed):
    file = {"file": (f"week {seed}.csv", make_csv(seed))}
    return body(client.post(f"/datasets/{dataset}/rows", files=file), 201)


def train_on(client, dataset, **spec):
    spec = {"type": "ridge", "target": "y"} | spec
    return body(client.post("/models", json={"dataset": dataset, "spec": spec}), 201)


def refreshed(client, name, weeks):
    """A name whose first version is on an uploaded dataset, and each later one on a longer."""
    versions = [train_on(client, upload(client, name="sales")["id"], name=name)]
    for week in range(1, weeks + 1):
        longer = append(client, versions[-1]["dataset"], week)["id"]
        versions.append(body(client.post(f"/models/{name}/refresh", json={"dataset": longer}), 201))
    return versions


def test_a_dataset_keeps_its_name_and_its_files_name(client):
    file = {"file": ("C:\\Users\\zoë\\März 売上.csv", make_csv())}
    first = body(client.post("/datasets", files=file, data={"name": "Q1 <sales>"}), 201)
    assert (first["name"], first["filename"]) == ("Q1 <sales>", "März 売上.csv")
    assert body(client.get(f"/datasets/{first['id']}")) == first
    append(client, first["id"], 1)
    assert [
        (d["filename"], d["parent"]) for d in listed(client, "datasets", name="Q1 <sales>")
    ] == [
        ("week 1.csv", first["id"]),
        ("März 売上.csv", None),
    ]
    assert upload(client, filename="/tmp/a\0.csv")["filename"] == "a.csv"
    assert "filename" not in upload(client)
    refused = client.post("/datasets", params={"name": "a\0"}, content=make_csv())
    assert "`name`" in problem(refused, 422)["detail"]


def test_a_file_sent_with_a_queued_job_keeps_its_name(client):
    spec = {"spec": json.dumps({"type": "ols", "target": "y"})}
    sent = client.post("/models", files={"file": ("a.csv", make_csv())}, data=spec, headers=ASYNC)
    model = body(client.get(f"/models/{job_when(client, body(sent, 202)['id'])['model']}"))
    assert model["lineage"] == {
        "made_by": "training",
        "parent": None,
        "models": [],
        "datasets": [{"id": model["dataset"], "name": None, "filename": "a.csv", "rows": 40}],
    }
    assert client.get(model["report"]).headers["content-type"].startswith("text/html")


def test_a_retry_may_send_its_file_under_another_name(client):
    options = {
        "data": {"spec": '{"type": "ols", "target": "y"}'},
        "headers": {"Idempotency-Key": "renamed"},
    }
    first, second = (
        client.post("/models", files={"file": (name, make_csv())}, **options) for name in "ab"
    )
    assert body(first, 201)["id"] == body(second, 201)["id"]


def test_a_lineage_outlives_what_it_names(client):
    first, second, third = refreshed(client, "descent", 2)
    body(client.delete("/models/descent/versions?keep=1"))
    point = body(client.post("/models", json={"model": "descent", "alpha": 2}), 201)
    assert body(client.get("/models/descent"))["lineage"] == third["lineage"]
    assert (third["lineage"]["made_by"], third["lineage"]["parent"]) == ("refresh", second["id"])
    lineage = point["lineage"]
    assert lineage["made_by"] == "path"
    assert [each["id"] for each in lineage["models"]] == [third["id"], second["id"], first["id"]]
    assert [(d["name"], d["filename"], d["rows"]) for d in lineage["datasets"]] == [
        ("sales", "week 2.csv", 120),
        ("sales", "week 1.csv", 80),
        ("sales", None, 40),
    ]


def test_latest_is_the_newest_dataset_that_grew_from_the_models(client):
    model = train(client)
    longest = append(client, append(client, model["dataset"], 1)["id"], 2)
    append(client, upload(client)["id"], 3)
    new = client.post(f"/models/{model['id']}/refresh", json={"dataset": "latest"})
    assert body(new, 201)["dataset"] == longest["id"]


def test_pruning_frees_only_the_appended_datasets_that_nothing_else_uses(client):
    versions = refreshed(client, "pruned", 4)
    datasets = [version["dataset"] for version in versions]
    body(client.put("/models/pruned/aliases/live", json={"version": 3}))
    train_on(client, datasets[3])
    expected = {"name": "pruned", "deleted": [4, 2, 1], "kept": [5, 3], "datasets": [datasets[1]]}

    preview = client.delete("/models/pruned/versions?keep=1&dry_run=true")
    assert body(preview) == expected | {"dry_run": True}
    assert len(listed(client, "models", name="pruned")) == 5
    assert predict(client, "pruned:2")

    assert body(client.delete("/models/pruned/versions?keep=1")) == expected | {"dry_run": False}
    assert [each["version"] for each in listed(client, "models", name="pruned")] == [5, 3]
    statuses = [client.get(f"/datasets/{each}").status_code for each in datasets]
    assert statuses == [200, 404, 200, 200, 200]
    assert train_on(client, datasets[4])["coefficients"] == pytest.approx(
        versions[4]["coefficients"]
    )


@pytest.mark.parametrize("query", ["", "keep=0", "keep=1&dryrun=true"])
def test_a_doubtful_request_to_prune_deletes_nothing(client, query):
    before = [train(client, name="unpruned")["id"] for _ in range(2)]
    problem(client.delete(f"/models/unpruned/versions?{query}"), 422)
    assert set(before) <= {each["id"] for each in listed(client, "models", name="unpruned")}


def test_an_alias_keeps_its_moves_after_it_is_deleted(client):
    models = [train(client, name="moved") for _ in range(2)]
    path = "/models/moved/aliases/live"
    assert problem(client.get(f"{path}/history"), 404)["code"] == "alias_not_found"
    for version in (1, 2, 2, 1):
        body(client.put(path, json={"version": version}))
    client.delete(path).raise_for_status()
    client.delete("/models/moved:2").raise_for_status()
    moves = listed(client, f"{path[1:]}/history", limit=3)
    steps = [(move["previous_version"], move["version"]) for move in moves]
    assert steps == [(1, None), (2, 1), (1, 2), (None, 1)]
    assert moves[2]["model"] == models[1]["id"]
    assert moves[0]["moved_at"] > moves[-1]["moved_at"]


def test_a_list_shows_a_validated_figure_and_never_the_training_fit(client):
    train(client, name="judged")
    tuned = train(client, name="judged", type="ridge-cv")
    held = train(client, name="judged", type="ridge-cv", holdout=0.25)
    assert (held["spec"]["holdout"]["fraction"], held["rows"]["holdout"]) == (0.25, 10)
    by_holdout, by_cv, unjudged = (m["validated"] for m in listed(client, "models", name="judged"))
    assert (by_holdout["source"], by_holdout["value"]) == (
        "holdout",
        held["metrics"]["holdout"]["r2"],
    )
    assert (by_cv["source"], by_cv["value"]) == ("cv", tuned["metrics"]["cv"][by_cv["metric"]])
    assert unjudged is None
