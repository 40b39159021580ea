"""Requests that the tests of storage and jobs keep making."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx
import numpy as np
import psutil

from tests.support.processes import wait_for
from tests.support.server import Server

ASYNC = {"Prefer": "respond-async"}
ROW = {"x0": 1.0, "x1": 2.0, "x2": 3.0}


def make_csv(seed: int = 0, rows: int = 40, features: int = 3) -> bytes:
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, features))
    y = x @ random.normal(size=features) + random.normal(size=rows)
    header, text = ",".join([*(f"x{i}" for i in range(features)), "y"]), io.BytesIO()
    np.savetxt(text, np.column_stack([x, y]), "%.6f", ",", header=header, comments="")
    return text.getvalue()


def post_model(
    client: httpx.Client, csv: bytes | None = None, headers: Any = None, **spec: Any
) -> httpx.Response:
    fields = {"spec": json.dumps({"type": "ridge", "target": "y"} | spec)}
    return client.post("/models", files={"file": csv or make_csv()}, data=fields, headers=headers)


def body(response: httpx.Response, status: int = 200) -> Any:
    assert response.status_code == status, response.text
    return response.json()


def train(client: httpx.Client, csv: bytes | None = None, **spec: Any) -> dict[str, Any]:
    return body(post_model(client, csv, **spec), 201)


def submit(client: httpx.Client, csv: bytes | None = None, **spec: Any) -> str:
    return body(post_model(client, csv, ASYNC, **spec), 202)["id"]


def upload(client: httpx.Client, csv: bytes | None = None) -> str:
    return body(client.post("/datasets", content=csv or make_csv()), 201)["id"]


def post_row(client: httpx.Client, model: str) -> httpx.Response:
    return client.post(f"/models/{model}/predict", json={"rows": [ROW]})


def predict(client: httpx.Client, model: str) -> float:
    return body(post_row(client, model))["predictions"][0]


def listed(client: httpx.Client, collection: str, **query: Any) -> list[dict[str, Any]]:
    page = body(client.get(f"/{collection}", params=query))
    rest = listed(client, collection, **query | {"cursor": page["next"]}) if page["next"] else []
    return page["items"] + rest


def problem(response: httpx.Response, status: int) -> dict[str, Any]:
    fields = body(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert fields["status"] == status
    return fields


def job_when(client: httpx.Client, job: str, *states: str) -> dict[str, Any]:
    """The job once it is in one of the states; by default, once it has ended."""

    def reached() -> dict[str, Any] | None:
        current = body(client.get(f"/jobs/{job}"))
        return current if current["finished_at"] or current["state"] in states else None

    current = wait_for(reached)
    assert not states or current["state"] in states, current
    return current


@contextmanager
def frozen_workers(server: Server) -> Iterator[list[psutil.Process]]:
    """Holds every job at `running` for as long as a test needs, whatever the machine's speed."""
    train(server.client)  # so that a worker is idle, and not still starting
    workers = server.job_workers()
    for worker in workers:
        worker.suspend()
    try:
        yield workers
    finally:
        for worker in workers:
            with suppress(psutil.NoSuchProcess):
                worker.resume()


def is_gone(process: psutil.Process) -> bool:
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
