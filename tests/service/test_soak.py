"""kill -9 at random moments, under uploads, training and deletion. See `--soak-rounds`."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from tests.support.calls import (
    ASYNC,
    ROW,
    body,
    job_when,
    listed,
    make_csv,
    post_model,
    predict,
)
from tests.support.processes import wait_for

TABLES = [make_csv(seed, rows) for seed, rows in enumerate((40, 40, 2_000, 120_000))]


class Callers:
    """Remembers what the service acknowledged."""

    def __init__(self, url):
        self.api, self.random = httpx.Client(base_url=url, timeout=300), random.Random(0)
        self.models, self.datasets, self.jobs, self.deleted = {}, [], [], []

    def keep_calling(self, call):
        with suppress(httpx.TransportError):
            while True:
                call(self.random.choice(TABLES))

    def train(self, csv):
        if model := self._accepted(post_model(self.api, csv, name="soak"), 201):
            self.models[model["id"]] = model

    def submit(self, csv):
        if job := self._accepted(post_model(self.api, csv, ASYNC), 202):
            self.jobs.append(job["id"])
            job_when(self.api, job["id"])  # or it would fill the queue and crowd out the others

    def upload(self, csv):
        if dataset := self._accepted(self.api.post("/datasets", content=csv), 201):
            self.datasets.append(dataset)

    def train_and_delete(self, csv):
        if model := self._accepted(post_model(self.api, csv), 201):
            assert self.api.delete(f"/models/{model['id']}").status_code == 204
            self.deleted.append(model["id"])

    def _accepted(self, response, status):
        if response.status_code == 429:
            return time.sleep(0.02)
        return body(response, status)


def assert_predicts_as_described(api, model):
    terms = sum(ROW[name] * slope for name, slope in model["coefficients"].items())
    assert predict(api, model["id"]) == pytest.approx(model["intercept"] + terms, abs=1e-12)


def test_nothing_acknowledged_is_lost_and_nothing_half_written_shows(
    start_server, storage, stored_keys, request
):
    server = start_server(**storage, lease_seconds=3, job_workers=2, max_queued_jobs=20)
    api, callers = server.client, Callers(server.url)
    calls = (callers.train, callers.submit, callers.upload, callers.train_and_delete)
    for _ in range(request.config.getoption("--soak-rounds")):
        with ThreadPoolExecutor() as threads:
            wanted = len(callers.deleted) + 1
            running = [threads.submit(callers.keep_calling, call) for call in calls]
            try:
                wait_for(lambda wanted=wanted: len(callers.deleted) >= wanted)
                time.sleep(callers.random.random())
            finally:
                server.kill()
                for caller in running:
                    caller.result()
        server.start()

    for job in callers.jobs:
        ended = job_when(api, job)
        assert ended["state"] == "succeeded" or ended["attempts"] == 3, ended
    wait_for(lambda: all(job["finished_at"] for job in listed(api, "jobs")))
    models = {each["id"]: body(api.get(f"/models/{each['id']}")) for each in listed(api, "models")}
    assert callers.models.items() <= models.items()
    assert not models.keys() & callers.deleted
    assert len(models) <= len(listed(api, "jobs", state="succeeded")) - len(callers.deleted)
    assert all(body(api.get(f"/datasets/{each['id']}")) == each for each in callers.datasets)
    for model in models.values():
        assert_predicts_as_described(api, model)
        score = body(api.post(f"/models/{model['id']}/score", json={"dataset": model["dataset"]}))
        assert score["mse"] == pytest.approx(model["metrics"]["train"]["mse"], rel=1e-9)

    for collection in ("models", "datasets"):
        for each in listed(api, collection):
            assert api.delete(f"/{collection}/{each['id']}").status_code == 204
    wait_for(lambda: not stored_keys() and not any((server.data_dir / "scratch").iterdir()))
    assert not any((server.data_dir / "artefacts").glob("*"))
