"""Clients that other tools generate from the OpenAPI document train, predict and export."""

import importlib
import io
import json
import subprocess

import onnx

from tests.support.calls import ROW, make_csv, predict, upload
from tests.support.programs import require

SPECS = [
    {"type": "lasso-cv", "target": "y", "cv": {"folds": 5}},
    {"type": "ridge-cv", "target": ["y", "x2"], "holdout": {"fraction": 0.25}},
    {"type": "ols", "target": "y"},
    {"type": "ridge-classifier-cv", "target": "kind", "class_weight": "balanced"},
]
ROWS = [
    {"x0": i / 4, "x1": i * i % 7, "x2": i % 5 / 2, "kind": "ab"[i % 3 > 0], "y": i % 11 + 0.5}
    for i in range(40)
]


def generate(client, folder, *command):
    (folder / "openapi.json").write_bytes(client.get("/openapi.json").content)
    ended = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert ended.returncode == 0, ended.stdout + ended.stderr


def asked(client, model, **query):
    return client.post(f"/models/{model}/predict", json={"rows": ROWS[:2]}, params=query).json()


def test_a_client_made_by_openapi_python_client_works(server, client, tmp_path, monkeypatch):
    (tmp_path / "config.yml").write_text("post_hooks: []")
    options = "--path=openapi.json", "--config=config.yml", "--meta=none", "--output-path=made_a"
    generate(client, tmp_path, require("openapi-python-client"), "generate", *options)
    monkeypatch.syspath_prepend(tmp_path)
    models, types = (
        importlib.import_module("made_a.models"),
        importlib.import_module("made_a.types"),
    )
    caller = importlib.import_module("made_a").Client(server.url, httpx_args={"trust_env": False})

    def call(name, *args, **options):
        answer = importlib.import_module(f"made_a.api.{name}").sync(*args, client=caller, **options)
        assert not isinstance(answer, models.Problem), answer
        return answer

    for spec in SPECS:
        request = models.TrainOnRows.from_dict({"rows": ROWS, "spec": spec})
        model = call("models.train_model", body=request).id
        rows = models.InlineRows.from_dict({"rows": ROWS[:2]})
        answer = call("predictions.predict", model, body=rows, explain=True)
        assert answer.to_dict() == asked(client, model, explain=True)
        assert call("predictions.score", model, body=rows).rows == 2
        exported = call("models.export_model", model, format_=models.ExportModelFormat.ONNX)
        assert onnx.load(exported.payload).graph.node

    # Made by its constructor, a spec sends every default that the document states.
    spec = models.LassoCv(type_=models.LassoCvType.LASSO_CV, target="y")
    form = models.TrainModelFilesBody(file=types.File(io.BytesIO(make_csv()), "a.csv"), spec=spec)
    model = call("models.train_model", body=form).id
    assert json.load(call("models.export_model", model).payload)["features"] == [*ROW]
    assert call("understanding.read_inference", model).to_dict()
    assert call("understanding.read_path", model).to_dict()
    picture = call("understanding.read_plot", model, models.ReadPlotPlot.COEFFICIENTS)
    assert b"<svg" in picture.payload.read()
    assert call("datasets.upload_dataset", body=types.File(io.BytesIO(make_csv()))).rows == 40
    assert call("models.list_models").items


def test_a_client_made_by_openapi_generator_works(server, client, tmp_path, monkeypatch):
    options = "-g", "python", "-i", "openapi.json", "--package-name", "made_b"
    only = "--additional-properties", "generateSourceCodeOnly=true"
    generate(client, tmp_path, require("openapi-generator-cli"), "generate", *options, *only)
    monkeypatch.syspath_prepend(tmp_path)
    made = importlib.import_module("made_b")
    caller = made.ApiClient(made.Configuration(host=server.url))
    models, predictions = made.ModelsApi(caller), made.PredictionsApi(caller)

    for spec in SPECS:
        request = made.TrainModelRequest.from_dict({"rows": ROWS, "spec": spec})
        model = models.train_model(request).id
        rows = made.PredictRequest.from_dict({"rows": ROWS[:2]})
        answer = caller.sanitize_for_serialization(predictions.predict(model, rows, explain=True))
        given = {key: value for key, value in answer.items() if value is not None}
        assert given == asked(client, model, explain=True)
        assert predictions.score(model, rows).to_dict()["rows"] == 2
        assert onnx.load_from_string(bytes(models.export_model(model, format="onnx"))).graph.node

    request = made.TrainModelRequest.from_dict({"dataset": upload(client), "spec": SPECS[0]})
    model = models.train_model(request).id
    rows = made.PredictRequest.from_dict({"rows": [list(ROW.values())]})
    assert predictions.predict(model, rows).to_dict()["predictions"] == [predict(client, model)]
    assert json.loads(models.export_model(model))["features"] == [*ROW]
    understanding = made.UnderstandingApi(caller)
    assert understanding.read_inference(model).to_dict()
    assert understanding.read_path(model).to_dict()
    assert b"<svg" in understanding.read_plot(model, "coefficients")
    assert models.list_models().items
