"""What other people's HTTP clients send: offers to upgrade, compressed bodies and Accept."""

import gzip
import json
import socket
import subprocess
import zlib

import httpx
import pytest

from tests.support.calls import ROW, body, make_csv, predict, problem, train, upload
from tests.support.processes import LOOPBACK
from tests.support.programs import require

JSON = {"Content-Type": "application/json"}
ROWS = [{"x0": i, "x1": i * i, "x2": i % 3, "y": i % 5} for i in range(12)]
SPEC = {"type": "ridge", "target": "y"}


@pytest.fixture(scope="module")
def model(client):
    return train(client, name="over-http")["id"]


@pytest.mark.parametrize("more", [[], ["-H", "Transfer-Encoding: chunked"]])
@pytest.mark.parametrize("rows", [1, 40_000])
def test_curl_may_offer_http_2(server, model, more, rows):
    url = f"{server.url}/models/{model}/predict"
    command = [require("curl"), "-s", "--noproxy", "*", "--http2", *more, "--json", "@-", url]
    sent = json.dumps({"rows": [ROW] * rows}).encode()
    answer = json.loads(subprocess.run(command, input=sent, capture_output=True, timeout=60).stdout)
    assert answer["predictions"] == pytest.approx([predict(server.client, model)] * rows)


def test_a_connection_goes_on_after_an_offer_to_upgrade(server, model):
    text = json.dumps({"rows": [ROW]})
    offer = "Host: localhost\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\n"
    post = f"POST /models/{model}/predict HTTP/1.1\r\n{offer}Content-Type: application/json\r\n"
    requests = [f"{post}Content-Length: {len(text)}\r\n\r\n{text}"] * 2
    requests += [f"GET /health/live HTTP/1.1\r\n{offer}\r\n"]
    requests += ["GET /health/live HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"]
    with socket.create_connection((LOOPBACK, server.port), 60) as connection:
        connection.sendall("".join(requests).encode())
        with connection.makefile("rb") as stream:
            assert stream.read().count(b"HTTP/1.1 200 OK") == 4


def in_two_members(text):
    return gzip.compress(text[:9]) + gzip.compress(text[9:])


@pytest.mark.parametrize(
    ("pack", "encoding"),
    [(gzip.compress, "gzip"), (zlib.compress, "deflate"), (in_two_members, "identity")],
)
def test_every_route_takes_compressed_json(client, model, pack, encoding):
    dataset = client.get(f"/models/{model}").json()["dataset"]
    tensor = {"name": "x", "shape": [1, 3], "datatype": "FP64", "data": [1, 2, 3]}
    for method, path, document in [
        ("POST", "/models", {"rows": ROWS, "spec": SPEC}),
        ("POST", "/models", {"dataset": upload(client), "spec": SPEC}),
        ("POST", "/datasets", ROWS),
        ("POST", f"/models/{model}/predict", {"rows": ROWS}),
        ("POST", f"/models/{model}/score", {"dataset": dataset}),
        ("POST", f"/models/{model}/refresh", {"dataset": dataset}),
        ("POST", f"/v2/models/{model}/infer", {"inputs": [tensor]}),
        ("POST", "/comparisons", {"model": model, "specs": [SPEC, SPEC | {"type": "ols"}]}),
        ("PUT", "/models/over-http/aliases/packed", {"version": 1}),
    ]:
        content, headers = pack(json.dumps(document).encode()), {"Content-Encoding": encoding}
        answer = client.request(method, path, content=content, headers=JSON | headers)
        assert answer.is_success, (path, answer.text)


def test_a_compressed_form_trains_the_same_model(client):
    csv = make_csv(rows=40_000)
    form = httpx.Request("POST", "/", files={"file": csv}, data={"spec": json.dumps(SPEC)})
    headers = {"Content-Type": form.headers["content-type"], "Content-Encoding": "gzip"}
    packed = client.post("/models", content=gzip.compress(form.read(), 1), headers=headers)
    assert body(packed, 201)["coefficients"] == train(client, csv)["coefficients"]


@pytest.mark.parametrize(
    ("content", "encoding", "code"),
    [
        (gzip.compress(make_csv())[:-9], "gzip", "damaged_file"),
        (make_csv(), "gzip", "damaged_file"),
        (b"anything", "br", "unsupported_content_encoding"),
    ],
    ids=["cut short", "not packed", "brotli"],
)
def test_a_body_that_cannot_be_unpacked_is_refused(client, content, encoding, code):
    answer = client.post("/datasets", content=content, headers={"Content-Encoding": encoding})
    assert problem(answer, 422)["code"] == code


@pytest.mark.parametrize(
    ("accept", "chosen"),
    [
        ("text/csv;q=0.5, application/json", "json"),
        ("text/csv; q=0.1, */*", "json"),
        ("text/csv;q=0", "json"),
        ("text/html, *; q=.2, */*; q=.2", "json"),
        ("*/*, text/csv", "csv"),
        ("text/csv, application/json", "csv"),
        ("application/json;q=0, */*", "csv"),
        ("text/*, application/json;q=0.9", "csv"),
        ("application/x-parquet;q=0.9, text/csv;q=0.8", "parquet"),
    ],
)
def test_accept_is_weighed_and_the_answer_says_that_it_varies(client, model, accept, chosen):
    path, headers = f"/models/{model}/predict", {"Accept": accept}
    answer = client.post(path, json={"rows": [ROW]}, headers=headers)
    assert answer.headers["content-type"].partition(";")[0].endswith(chosen)
    assert answer.headers["vary"] == "Accept"
