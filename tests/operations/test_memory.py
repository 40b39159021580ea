"""The service's processes together stay within RIATA_MEMORY_BYTES."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np
import polars as pl
import psutil
import pytest

from tests.support.server import Server

BUDGET = 1600 * 2**20


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("small"), memory_bytes=BUDGET, job_workers=2).start()
    yield server
    server.close()


@contextmanager
def within_budget(server):
    root, done, peaks = psutil.Process(server.process.pid), threading.Event(), []

    def sample():
        while not done.wait(0.02):
            with suppress(psutil.NoSuchProcess):
                usages = [each.memory_info() for each in (root, *root.children(recursive=True))]
                peaks.append(sum(usage.rss - usage.shared for usage in usages))

    with ThreadPoolExecutor(1) as pool:
        pool.submit(sample)
        try:
            yield
        finally:
            done.set()
    assert max(peaks) < BUDGET


def train(server, rows, columns, **spec):
    x = np.random.default_rng(0).normal(size=(rows, columns + 1))
    frame = pl.DataFrame(x[:, 1:]).with_columns(y=x[:, :3].sum(axis=1))
    return server.client.post(
        "/models",
        files={"file": frame.write_csv(float_precision=3).encode()},
        data={"spec": json.dumps({"target": "y"} | spec)},
    )


def test_a_fit_that_could_never_fit_is_refused_before_it_starts(small):
    workers = small.job_workers()
    answer = train(small, 9000, 120, type="lasso-cv", polynomial={"degree": 2})
    assert (answer.status_code, answer.json()["code"]) == (413, "out_of_memory")
    assert "RIATA_MEMORY_BYTES" in answer.json()["detail"]
    assert all(worker.is_running() for worker in workers)


def test_fits_that_fit_only_one_at_a_time_take_turns(small):
    spec = {"type": "lasso-cv", "alphas": [0.5, 0.3], "polynomial": {"degree": 2}}
    with within_budget(small), ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(lambda _: train(small, 3000, 66, **spec), range(2)))
    assert [answer.status_code for answer in answers] == [201, 201]


def test_many_folds_do_not_each_keep_a_gram_matrix(small):
    with within_budget(small):
        answer = train(small, 1000, 500, type="lasso-cv", alphas=[0.5], cv={"folds": 1000})
    assert answer.status_code == 201


def test_work_that_outgrows_the_budget_is_stopped_and_the_service_goes_on(start_server):
    server = start_server(memory_bytes=2**20)
    model = train(server, 50, 3, type="ridge").json()["id"]
    names = ",".join(f"x{column}" for column in range(900_000))
    answer = server.client.post("/datasets", content=names + "\n1" + ",1" * 899_999)
    assert (answer.status_code, answer.json()["code"]) == (413, "out_of_memory")
    predicted = server.client.post(f"/models/{model}/predict", json={"rows": [[1, 2, 3]]})
    assert predicted.status_code == 200
    assert train(server, 50, 3, type="ridge").status_code == 201
