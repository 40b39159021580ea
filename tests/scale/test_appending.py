"""Appending and refreshing over HTTP."""

from collections.abc import Callable
from typing import Any

import httpx
import numpy as np
import pytest

from tests.scale.support import assert_same_model, awkward, spec_of, stored, trained, with_gaps
from tests.support.calls import ASYNC, body, job_when, problem, upload
from tests.support.server import Server

OLD = "code,when,price,y\nA1,25/01/2024,1.5,1\n7,26/01/2024,2.5,3\nB2,27/01/2024,,4\n"


def test_a_large_model_is_refreshed_from_stored_moments_and_outlives_its_ancestors(
    start_server: Callable[..., Server], backend: dict[str, Any]
) -> None:
    client = start_server(**backend).client
    spec = spec_of(name="sales", holdout={"fraction": 0.1})
    first = stored(client, awkward(100_000, 0))
    old = trained(client, first, spec)
    second = stored(client, with_gaps(awkward(500, 1, "cx", 100_000), x2=4), after=first)
    third = stored(client, awkward(300, 2, "y", 100_500), after=second)

    job = body(client.post("/models/sales/refresh", json={"dataset": third}, headers=ASYNC), 202)
    new = body(client.get(f"/models/{job_when(client, job['id'], 'succeeded')['model']}"))
    assert (new["version"], new["metrics"]["train"]["mae"]) == (2, None)
    assert body(client.get("/models/sales:1")) == old
    assert body(client.get(f"/datasets/{first}"))["rows"] == 100_000

    for gone in ("/models/sales:1", f"/datasets/{first}", f"/datasets/{second}"):
        assert client.delete(gone).status_code == 204
    refit = trained(client, third, spec | {"name": None})
    assert_same_model(new, refit, but=("mae",))
    rows = {"rows": awkward(5, 9, "bxq").to_dicts()}
    predictions = [
        body(client.post(f"/models/{model['id']}/predict?interval=0.9", json=rows))
        for model in (new, refit)
    ]
    for field in predictions[0].keys() & {"predictions", "lower", "upper"}:
        np.testing.assert_allclose(predictions[0][field], predictions[1][field], rtol=1e-12)


def test_appended_rows_are_read_as_the_dataset_was(client: httpx.Client) -> None:
    first = upload(client, OLD.encode())
    new = "y,Code,when,price\n5,7,01/02/2024,9\n"
    dataset = body(client.post(f"/datasets/{first}/rows", content=new), 201)
    code, when, price, _ = dataset["columns"]
    assert (dataset["rows"], dataset["parent"], code["top"]["7"]) == (4, first, 2)
    assert (when["max"] - when["min"], price["max"], price["missing"]) == (7 * 86_400, 9, 1)


@pytest.mark.parametrize(
    ("rows", "code"),
    [
        ("code,when,y\nA1,01/02/2024,3\n", "columns_differ"),
        ("code,when,price,y,z\nA1,01/02/2024,3,4,5\n", "columns_differ"),
        ("code,when,price,y\nA1,01/02/2024,dear,4\n", "not_a_number"),
        ("code,when,price,y\n", "no_rows"),
    ],
)
def test_rows_that_do_not_fit_are_refused(client: httpx.Client, rows: str, code: str) -> None:
    response = client.post(f"/datasets/{upload(client, OLD.encode())}/rows", content=rows)
    assert problem(response, 422)["code"] == code


def test_a_retry_appends_and_refreshes_once(client: httpx.Client) -> None:
    first = stored(client, awkward(200, 0))
    trained(client, first, spec_of(name="retried"))
    rows, key = awkward(20, 1).write_csv(), "Idempotency-Key"
    [second] = {
        body(client.post(f"/datasets/{first}/rows", content=rows, headers={key: first}), 201)["id"]
        for _ in range(2)
    }
    again = {"json": {"dataset": second}, "headers": {key: second}}
    models = [body(client.post("/models/retried/refresh", **again), 201) for _ in range(2)]
    assert [model["version"] for model in models] == [2, 2]


def test_a_refresh_needs_a_dataset_that_grew_from_the_models(client: httpx.Client) -> None:
    model = trained(client, stored(client, awkward(200, 0)), spec_of())
    other = {"dataset": stored(client, awkward(300, 0))}
    response = client.post(f"/models/{model['id']}/refresh", json=other)
    assert problem(response, 422)["code"] == "unrelated_dataset"
    problem(client.post("/datasets/nothing/rows", content=OLD), 404)


def test_an_empty_column_takes_the_type_of_appended_values(client: httpx.Client) -> None:
    first = upload(client, b"x,note,y\n1,,2\n2,,3\n3,,5\n")
    rows = "x,note,y\n4,red,6\n5,blue,9\n6,red,9\n7,blue,12\n"
    second = body(client.post(f"/datasets/{first}/rows", content=rows), 201)["id"]
    assert "note=red" in trained(client, second, {"type": "ridge", "target": "y"})["coefficients"]


def test_svmlight_rows_may_bring_new_columns(client: httpx.Client) -> None:
    first = upload(client, b"1 1:1 2:3\n2 1:2\n4 2:1\n")
    second = body(client.post(f"/datasets/{first}/rows", content=b"3 1:1 5:2\n"), 201)["id"]
    model = trained(client, second, {"type": "ridge", "target": "label"})
    assert model["coefficients"]["x5"] != 0
