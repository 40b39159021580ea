"""The ways to send a table and a spec, and the refusal of each malformed one."""

import hashlib
import json
from importlib.metadata import version

import polars as pl
import pytest

from api_schemas import examples
from api_schemas.datasets import Dataset
from tests.support.calls import body, make_csv, post_model, problem, train, upload
from tests.support.processes import wait_for

SPEC = {"type": "ols", "target": "price"}
FORM = {"Content-Type": "multipart/form-data; boundary=b"}
JSON = {"Content-Type": "application/json"}
FILE_PART = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\na,b\n1,2\n3,'


def test_every_way_to_send_a_table_gives_the_same_model(client):
    csv, spec = examples.CSV.encode(), json.dumps(SPEC)
    requests = [
        {"files": {"file": csv}, "data": {"spec": spec}},
        {"files": [("spec", ("spec.json", b"\xef\xbb\xbf" + spec.encode())), ("file", csv)]},
        {"json": {"rows": examples.ROWS, "spec": SPEC}},
        {"json": {"dataset": upload(client, csv), "spec": SPEC}},
    ]
    first, *others = (body(client.post("/models", **request), 201) for request in requests)
    assert list(first["coefficients"]) == ["area", "rooms", "age"]
    assert all(model["coefficients"] == first["coefficients"] for model in others)


def test_a_model_reads_back_as_created_and_records_what_made_it(client):
    response = post_model(client)
    model = body(response, 201)
    assert body(client.get(response.headers["location"])) == model
    assert model["provenance"]["data_sha256"] == hashlib.sha256(make_csv()).hexdigest()
    assert model["provenance"]["versions"]["numpy"] == version("numpy")
    assert body(client.get(f"/datasets/{model['dataset']}"))["rows"] == 40


def test_an_upload_too_large_for_memory_arrives_whole_and_leaves_no_scratch(server):
    header, _, rows = make_csv(rows=1000).partition(b"\n")
    csv = header + b"\n" + rows * 300
    model = train(server.client, csv)
    assert model["metrics"]["train"]["rows"] == 300_000
    assert model["provenance"]["data_sha256"] == hashlib.sha256(csv).hexdigest()
    wait_for(lambda: not any((server.data_dir / "scratch").iterdir()))


def test_a_body_sent_in_long_and_short_pieces_keeps_its_order_and_its_hash(server):
    header, _, rows = make_csv(rows=1000).partition(b"\n")
    pieces = [header, b"\n", *[rows * 20, rows[:1], rows[1:9], rows[9:]] * 15]
    dataset = body(server.client.post("/datasets", content=iter(pieces)), 201)
    assert dataset["rows"] == 315_000
    assert dataset["sha256"] == hashlib.sha256(b"".join(pieces)).hexdigest()


def test_a_dataset_is_described_exactly_as_its_schema_would_write_it(client):
    csv = "n,,day,town,paid,stray\n" + "".join(
        f"{row}.5,{row},2024-01-{row:02},{'ab'[row % 2]},{['yes', 'no', ''][row % 3]},"
        f"{'inf' if row == 7 else row}\n"
        for row in range(1, 29)
    )
    dataset = body(client.post("/datasets", content=csv), 201)
    assert {"flaw", "top", "labels", "mean"} <= set().union(*dataset["columns"])
    assert dataset == Dataset.model_validate(dataset).model_dump(mode="json", exclude_none=True)


def test_a_long_answer_arrives_whole_and_leaves_no_scratch_file(server):
    header, _, rows = make_csv(rows=1000).partition(b"\n")
    model, order = (
        train(server.client)["id"],
        {"dataset": upload(server.client, header + b"\n" + rows * 900)},
    )
    path, headers = f"/models/{model}/predict", {"Accept": "application/vnd.apache.parquet"}
    parquet = server.client.post(path, json=order, headers=headers).content
    predictions = body(server.client.post(path, json=order))["predictions"]
    assert len(predictions) == 900_000
    assert pl.read_parquet(parquet)["prediction"].to_list() == predictions
    wait_for(lambda: not any((server.data_dir / "scratch").iterdir()))


def test_a_new_model_comes_from_a_point_on_a_stored_path(client):
    source = train(client, type="lasso-cv")
    model = body(client.post("/models", json={"model": source["id"], "alpha": 0.3}), 201)
    assert model["dataset"] == source["dataset"]
    assert model["coefficients"] == train(client, type="lasso", alpha=0.3)["coefficients"]


@pytest.mark.parametrize("place", ["params", "data"])
def test_reading_overrides_come_from_the_query_or_the_form(client, place):
    overrides = {place: {"na_values": ["-1", "-2"]}}
    response = client.post("/datasets", files={"file": b"a,b\n1,-1\n2,-2\n3,5\n"}, **overrides)
    assert body(response, 201)["columns"][1]["missing"] == 2


@pytest.mark.parametrize(
    ("request_", "code", "words"),
    [
        ({"content": FILE_PART, "headers": FORM}, "malformed_form", "cut short"),
        ({"content": b"--bb\r\n", "headers": FORM}, "malformed_form", "cannot be read"),
        ({"headers": {"Content-Type": "multipart/form-data"}}, "malformed_form", "boundary"),
        ({"files": [("file", b"a"), ("file", b"b")]}, "malformed_form", "more than one"),
        ({"files": {"data": b"a"}}, "invalid_request", '"data"'),
        ({"files": {"spec": b"{}"}}, "missing_file", "`file`"),
        ({"files": {"file": b"a"}}, "invalid_spec", "`spec`"),
        ({"files": {"file": b"a", "spec": b"{type"}}, "malformed_json", "spec"),
        ({"files": {"file": b"a", "spec": b'"\xff"'}}, "malformed_json", "spec"),
        ({"content": b"a,b"}, "unsupported_content_type", "multipart"),
        ({"content": b"[1]", "headers": JSON}, "malformed_json", "object"),
        ({"json": {"spec": SPEC}}, "invalid_request", "exactly one"),
        ({"json": {"rows": [], "dataset": "d", "spec": SPEC}}, "invalid_request", "exactly one"),
        ({"json": {"rows": [], "spec": {"type": "tree"}}}, "invalid_spec", "lasso-cv"),
        ({"json": {"rows": [], "spec": {"type": "ols"}}}, "invalid_spec", "`spec.target`"),
        ({"json": {"rows": [], "spec": SPEC | {"alhpa": 1}}}, "invalid_spec", "`spec.alhpa`"),
        ({"params": {"delimeter": ";"}}, "invalid_request", '"delimeter"'),
    ],
)
def test_a_malformed_request_is_refused_with_its_cause(client, request_, code, words):
    refusal = problem(client.post("/models", **request_), 422)
    assert refusal["code"] == code
    assert words in refusal["detail"]


def test_a_fault_found_by_a_worker_names_its_column(client):
    assert problem(post_model(client, target="absent"), 422)["column"] == "absent"


def test_the_framework_s_own_refusals_are_problems_too(client):
    assert problem(client.get("/nothing"), 404)["code"] == "route_not_found"
    assert "`limit`" in problem(client.get("/models?limit=0"), 422)["detail"]
    response = client.patch("/models")
    assert problem(response, 405)["code"] == "method_not_allowed"
    assert response.headers["allow"] == "GET, POST"
    assert list(body(client.get("/v2/nothing"), 404)) == ["error"]


def test_the_examples_of_the_docs_run_as_they_stand(client):
    paths = body(client.get("/openapi.json"))["paths"]
    operations = [(path, verb, paths[path][verb]) for path in paths for verb in paths[path]]
    order = {"post": 0, "put": 1, "get": 2, "delete": 3}
    ran = 0
    for path, verb, operation in sorted(operations, key=lambda o: (order[o[1]], o[0] != "/models")):
        for parameter in operation.get("parameters", []):
            for example in parameter.get("examples", {}).values():
                path = path.replace(f"{{{parameter['name']}}}", example["value"])
        if path.startswith("/datasets/{id}"):  # the service makes ids, so no example can hold one
            dataset = body(client.get(f"/models/{examples.MODEL_NAME}"))["dataset"]
            path = path.replace("{id}", dataset)
        contents = operation.get("requestBody", {}).get("content", {})
        media_type, content = next(iter(contents.items()), ("", {}))
        values = [example["value"] for example in content.get("examples", {}).values()]
        for value in values or ([content["example"]] if "example" in content else []):
            text = value if isinstance(value, str) else json.dumps(value)
            response = client.request(
                verb, path, content=text, headers={"Content-Type": media_type}
            )
            assert response.is_success, (verb, path, response.text)
            ran += 1
    assert ran >= 5


def test_every_schema_that_the_docs_refer_to_is_defined(client):
    response = client.get("/openapi.json")
    named = {piece.partition('"')[0] for piece in response.text.split("#/components/schemas/")[1:]}
    assert (
        {"Problem", "Model", "TrainOnRows"}
        <= named
        <= set(response.json()["components"]["schemas"])
    )
