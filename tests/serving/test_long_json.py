"""Long JSON is read a run at a time: the answers are the same, and memory stays bounded."""

import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import msgspec
import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from api_schemas.datasets import ReadOptions
from service import json_text
from service.errors import Invalid
from service.limits import Limits
from service.tables.reading.read import read_table
from tests.support.calls import body, problem, train
from tests.support.server import Server

JSON = {"Content-Type": "application/json"}
MIB = 2**20

texts = st.text(alphabet='[]{},"\\aN\n', max_size=6) | st.just("NaN")
values = st.recursive(
    st.none() | st.integers(-9, 9) | texts | st.just(float("nan")),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts, inner, max_size=4),
    max_leaves=8,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(values, max_size=8), st.integers(1, 40), st.integers(24, 60))
def test_runs_share_out_the_items_whatever_the_strings_hold(items, size, piece):
    text = json.dumps(items).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_text, "_PIECE", piece)
        runs = json_text.Runs(json_text.decode_leniently(text, msgspec.Raw), size)
    expected = json.loads(text, parse_constant=lambda _: None)
    assert [item for run in runs for item in json.loads(run)] == expected
    assert runs.items == len(items)


@pytest.fixture(scope="module")
def frame():
    rng, rows = np.random.default_rng(0), 45_000
    notes = rng.choice(['a "b", [c]', "d\\", "{NaN}"], rows) + "." * 80
    frame = pd.DataFrame({"x": rng.integers(0, 999, rows) / 4, "note": notes})
    return frame.assign(x=frame.x.where(frame.x > 5))


@pytest.mark.parametrize("layout", ["records", "split", "columns", "index", "table", "lists"])
def test_each_layout_of_a_long_document_gives_its_table(frame, layout):
    lists = layout == "lists"  # Python's own writer spells a gap as NaN.
    text = json.dumps(frame.to_dict("list")) if lists else frame.to_json(orient=layout)
    assert len(text) > 4 * MIB
    table = read_table(text.encode(), ReadOptions(format="json"), Limits())
    parts = [part.load(["x", "note"]) for part in table.parts]
    assert_allclose(np.concatenate([part["x"].to_numpy() for part in parts]), frame.x)
    assert [note for part in parts for note in part["note"]] == frame.note.tolist()


def test_long_columns_of_unequal_length_are_refused(frame):
    text = json.dumps({"x": [1] * (len(frame) - 1), "note": frame.note.tolist(), "y": [2] * 99_999})
    with pytest.raises(Invalid, match="differ in their rows"):
        read_table(text.encode(), ReadOptions(format="json"), Limits())


def test_rows_are_numbered_through_a_long_body(client):
    model, rows = train(client)["id"], [[0.12345678901234] * 3] * 90_000
    answer = body(client.post(f"/models/{model}/predict", json={"rows": [*rows, [1e6, 0, 0]]}))
    assert len(answer["predictions"]) == 90_001
    assert "row 90001" in answer["warnings"][0]["message"]
    refusal = client.post(f"/models/{model}/predict", json={"rows": [*rows, [1, "many", 3]]})
    assert problem(refusal, 422)["row"] == 90_001
    for last, message in (("NaN", None), ("-Infinity", "row 90001"), ('"many"', "row 90001")):
        data = json.dumps(rows)[:-1] + f",[1,{last},3]]"
        datatype = "BYTES" if '"' in last else "FP64"
        text = f'{{"inputs":[{{"name":"x","shape":[-1,3],"datatype":"{datatype}","data":{data}}}]}}'
        answer = client.post(f"/v2/models/{model}/infer", content=text).json()
        assert message in answer["error"] if message else answer["outputs"][0]["shape"][0] == 90_001


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("measured")).start()
    train(server.client, name="m")
    yield server
    server.close()


@contextmanager
def growth_at_most(server, most):
    processes, done = [psutil.Process(server.process.pid), *server.job_workers()], threading.Event()

    def held():  # Pages of mapped files are left out, because the kernel can drop them.
        return sum(use.rss - use.shared for use in (p.memory_info() for p in processes))

    def peak():
        return max(held() for _ in iter(lambda: done.wait(0.01), True))

    before = held()
    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(peak)
        try:
            yield
        finally:
            done.set()
    assert watching.result() - before < most


def repeated(item, size):
    return b"[" + b",".join([item] * (size // (len(item) + 1))) + b"]"


RECORD = b'{"x0":0.123456789,"x1":-1.23456789,"x2":1.98765432,"y":0.55555555}'
TENSOR = b'{"inputs":[{"name":"x","shape":[-1,3],"datatype":"FP64","data":%b}]}'


@pytest.mark.parametrize(
    ("path", "envelope", "item"),
    [
        ("/models/m/predict", b'{"rows":%b}', b"[0.5,1,0.25]"),
        ("/models/m/predict?explain=true", b'{"rows":%b}', RECORD),
        ("/models/m/score", b'{"rows":%b}', RECORD),
        ("/v2/models/m/infer", TENSOR, b"1,0,1"),
        ("/datasets", b"%b", RECORD),
        ("/models", b'{"spec":{"type":"ridge","target":"y"},"rows":%b}', RECORD),
    ],
    ids=["predict", "explain", "score", "infer", "dataset", "train"],
)
def test_a_long_body_takes_at_most_four_times_its_length(measured, path, envelope, item):
    text = envelope % repeated(item, 64 * MIB)
    headers = JSON | {"Content-Encoding": "gzip"}
    with growth_at_most(measured, 4 * len(text)):
        answer = measured.client.post(path, content=gzip.compress(text, 1), headers=headers)
    assert answer.is_success, answer.text[:500]


def test_a_body_that_the_memory_budget_could_never_hold_is_refused(start_server):
    client = start_server(memory_bytes=256 * MIB, job_workers=0).client
    answer = client.post("/datasets", content=repeated(RECORD, 20 * MIB), headers=JSON)
    assert "RIATA_MEMORY_BYTES" in problem(answer, 413)["detail"]
