"""The drift of served rows, and the header that names the model."""

import time
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families

from service.drift import history
from service.drift.profile import PROFILE, RowCounter
from service.serving.cache import LoadedModel
from service.settings import Settings
from service.storage import backup, models, schema, traffic
from service.storage.store import Store
from tests.support.calls import body, make_csv, post_row, problem, train
from tests.support.processes import wait_for
from tests.support.shops import as_csv, shops

TRAINING = as_csv(shops(0, 1000))
MOVED = shops(1, 600).with_columns(pl.col("area") + 8).drop("y")


def served(client, model, **query):
    return body(client.get(f"/models/{model}/drift", params=query))


def serve(client, model, frame):
    return body(client.post(f"/models/{model}/predict", json={"rows": frame.rows()}))


def by_every_route(client, model, frame):
    """Sends each sixth of the rows another way."""
    parts, path = list(frame.iter_slices(len(frame) // 6)), f"/models/{model}/predict"
    inputs = [
        {"name": c.name, "shape": [len(c)], "datatype": "FP64" if c.dtype.is_float() else "BYTES"}
        | {"data": c.to_list()}
        for c in parts[0]
    ]
    dataset = body(client.post("/datasets", content=as_csv(parts[1])), 201)["id"]
    return [
        client.post(f"/v2/models/{model}/infer", json={"inputs": inputs}),
        client.post(path, json={"dataset": dataset}),
        client.post(path, files={"file": as_csv(parts[2])}),
        client.post(path, content=parts[3].write_ipc_stream(None).getvalue()),
        client.post(path, json={"rows": parts[4].rows()}, headers={"Accept": "text/csv"}),
        *(client.post(path, json={"rows": [row]}) for row in parts[5].to_dicts()),
    ]


def series_of(client, model):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    return {each.name: each.value for each in samples if each.labels.get("id") == model}


@pytest.fixture
def store(server):
    with closing(Store(Settings(data_dir=server.data_dir))) as opened:
        yield opened


def test_rows_served_by_every_route_drift_as_the_same_batch_does(client):
    model = train(client, TRAINING)["id"]
    assert served(client, model)["rows"] == 0
    assert {answer.status_code for answer in by_every_route(client, model, MOVED)} == {200}
    client.post(f"/models/{model}/score", content=TRAINING)
    problem(client.post(f"/models/{model}/predict", json={"rows": [["a", 1, "York"]]}), 422)
    batch = body(client.post(f"/models/{model}/drift", content=as_csv(MOVED)))
    drift = served(client, model)
    assert drift["rows"] == 600
    for name, feature in batch["features"].items():
        for key in ("psi", "drifted", "shift"):
            assert drift["features"][name][key] == pytest.approx(feature[key])
    series = series_of(client, model)
    assert series["riata_model_rows_total"] == 600
    assert series["riata_model_drifted_features"] == series["riata_model_predictions_drifted"] == 1
    assert series["riata_model_drift_psi"] == pytest.approx(batch["features"]["area"]["psi"])


def test_every_prediction_and_score_names_the_model_that_answered(client):
    train(client, TRAINING, name="läden")
    model = train(client, TRAINING, name="läden")["id"]
    answers = by_every_route(client, "läden", MOVED.head(6))
    answers.append(client.post("/models/läden/score", content=TRAINING))
    expected = f'id="{model}", name="l%C3%A4den", version=2'
    assert {answer.headers["Riata-Model"] for answer in answers} == {expected}
    unnamed = train(client)["id"]
    assert post_row(client, unnamed).headers["Riata-Model"] == f'id="{unnamed}"'


def test_since_leaves_out_earlier_rows(client):
    model = train(client, TRAINING)["id"]
    serve(client, model, MOVED)
    time.sleep(0.15)
    moment = datetime.now(UTC)
    serve(client, model, shops(2, 300).drop("y"))
    later = served(client, model, since=moment.isoformat())
    assert (later["rows"], later["drifted"]) == (300, False)
    assert datetime.fromisoformat(later["since"]) >= moment
    assert body(client.get(f"/models/{model}/drift?since={moment.isoformat()}")) == later
    assert served(client, model, since="2001-01-01")["rows"] == 900
    assert served(client, model, since="2999-01-01")["rows"] == 0
    problem(client.get(f"/models/{model}/drift?since=monday"), 422)


def test_the_plot_leads_with_the_feature_that_drifted(client):
    path = f"/models/{(model := train(client, TRAINING)['id'])}/plots/drift"
    assert problem(client.get(path), 422)["code"] == "plot_not_applicable"
    serve(client, model, MOVED)
    panels = body(client.get(f"{path}?format=json"))["panels"]
    assert (panels[0]["y"]["categories"][0], panels[2]["title"]) == ("▲ area", "area")
    assert "▲ area" in client.get(path).text


def test_a_large_model_makes_its_profile_once_it_has_served(client, store):
    model = train(client, make_csv(rows=30, features=120))["id"]
    assert "profile" not in LoadedModel(store, store.database.ask(models.find, model)).state
    body(client.post(f"/models/{model}/predict", json={"rows": np.ones((7, 120)).tolist()}))
    assert wait_for(lambda: series_of(client, model))["riata_model_rows_total"] == 7


def test_years_of_traffic_merge_into_few_periods_and_go_with_their_model(client, store):
    model = train(client, TRAINING)["id"]
    serve(client, model, MOVED)
    before = served(client, model)
    [period] = store.database.ask(traffic.periods_of, model).values()
    ends = period.last - np.geomspace(1, 3e8, 4000)
    store.database.change(traffic.add, [period._replace(first=at, last=at) for at in ends.tolist()])
    loaded = LoadedModel(store, store.database.ask(models.find, model))
    counter = RowCounter(loaded.predictor, PROFILE.load(loaded.state["profile"]))
    store.database.change(history.review, model, counter, period.last + 60)
    assert len(store.database.ask(traffic.periods_of, model)) < 200
    after = served(client, model)
    assert after["rows"] == 4001 * before["rows"]
    assert after["features"]["area"]["shift"] == pytest.approx(before["features"]["area"]["shift"])

    serve(client, model, MOVED)
    assert client.delete(f"/models/{model}").status_code == 204
    assert not series_of(client, model)
    for table in (schema.traffic, schema.drift_verdicts):
        with store.database.read() as db:
            assert not db.execute(sa.select(table).filter_by(model=model)).first()


def test_only_fifty_models_have_series(client):
    ids = [train(client)["id"] for _ in range(52)]
    for model in ids:
        post_row(client, model)
    wait_for(lambda: series_of(client, ids[-1]))
    assert client.get("/metrics").text.count("riata_model_rows_total{") == 50


def test_replicas_pool_their_counts_which_outlive_them_and_reach_a_backup(
    start_server, postgres_url, tmp_path
):
    storage = {"database_url": postgres_url, "artefacts_url": str(tmp_path / "artefacts")}
    keys = {"admin_keys": "a" * 32, "predict_keys": "p" * 32}
    first, second = (start_server(wait=False, **storage, **keys) for _ in range(2))
    for each in (first, second):
        each.wait_until_ready().client.headers["X-API-Key"] = keys["admin_keys"]
    model = train(first.client, TRAINING)["id"]
    serve(first.client, model, MOVED.head(250))
    serve(second.client, model, MOVED.tail(350))
    assert served(first.client, model)["rows"] == 600

    as_predictor = {"X-API-Key": keys["predict_keys"]}
    for method, route in (("GET", "drift"), ("POST", "drift"), ("GET", "plots/drift")):
        problem(first.client.request(method, f"/models/{model}/{route}", headers=as_predictor), 403)

    serve(second.client, model, MOVED.head(5))
    second.stop()
    backup.back_up(Settings(data_dir=tmp_path / "unused", **storage), tmp_path / "copy")
    with closing(Store(Settings(data_dir=tmp_path / "copy"))) as copy:
        [summary] = copy.database.ask(traffic.summaries).values()
    assert (summary.rows, summary.verdict.drifted) == (605, ["area"])
