"""Training on a Dask cluster, with each kind of storage."""

import signal
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import pytest

from tests.scale.cluster import Dask
from tests.scale.support import assert_same_model, awkward, spec_of, stored, trained, with_gaps
from tests.support.calls import ASYNC, body, job_when, problem
from tests.support.processes import wait_for
from tests.support.s3 import S3
from tests.support.server import Server

ROWS = with_gaps(awkward(6000, 0), x0=11, shop=40, y=70).sort("shop")
SPECS = [
    spec_of(holdout={"fraction": 0.2}, weight="w"),
    spec_of(type="ols"),
    spec_of(splines=["x0"], interactions=[["x0", "shop"]], missing_indicators=True),
    spec_of(type="ridge-cv", target_transform="log"),
    spec_of(type="ridge-classifier-cv", target="big", cv={"folds": 3}),
    spec_of(features=["x2", "x3", "shop"], polynomial={"degree": 2}, cv={"group": "site"}),
]


class Site(NamedTuple):
    server: Server
    dask: Dask
    workers: list[Any]
    dataset: str
    secret: str | None


def in_parts(client: httpx.Client, folder: Path, cuts: list[int]) -> str:
    folder.mkdir()
    for start, stop in pairwise([0, *cuts, len(ROWS)]):
        ROWS[start:stop].write_parquet(folder / f"{start:05}.parquet")
    return body(client.post("/datasets", json={"uri": str(folder)}), 201)["id"]


def started(site: Site) -> str:
    order = {"dataset": site.dataset, "spec": SPECS[0]}
    return body(site.server.client.post("/models", json=order, headers=ASYNC), 202)["id"]


@pytest.fixture(scope="module")
def in_memory(client: httpx.Client) -> list[dict[str, Any]]:
    dataset = stored(client, ROWS)
    return [trained(client, dataset, spec) for spec in SPECS]


@pytest.fixture(scope="module")
def site(
    new_backend: Callable[[], dict[str, Any]], tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Site]:
    folder, backend = tmp_path_factory.mktemp("cluster"), new_backend()
    environment = backend.get("environment", {})
    dask = Dask(folder, environment)
    settings = {"dask_scheduler": dask.address, "dask_min_cells": 50_000, "dataset_roots": folder}
    server = Server(folder, **backend | settings).start(wait=False)
    try:
        workers = dask.add_workers(2)
        dataset = in_parts(
            server.wait_until_ready().client, folder / "rows", [1, 3, 900, 2500, 5000]
        )
        yield Site(server, dask, workers, dataset, environment.get("AWS_SECRET_ACCESS_KEY"))
    finally:
        server.close()
        dask.close()


def test_streamed_fits_equal_those_in_memory_whatever_the_parts(
    start_server: Callable[..., Server], in_memory: list[Any], tmp_path: Path
) -> None:
    client = start_server(dataset_roots=tmp_path).client
    for number, cuts in enumerate([[5999], [1, 2, 170, 4000], [*range(500, 6000, 500)]]):
        dataset = in_parts(client, tmp_path / str(number), cuts)
        for spec, wanted in zip(SPECS, in_memory, strict=True):
            assert_same_model(trained(client, dataset, spec), wanted)


def test_distributed_fits_equal_those_in_memory(site: Site, in_memory: list[Any]) -> None:
    for spec, wanted in zip(SPECS, in_memory, strict=True):
        before = site.dask.tasks_ever()
        assert_same_model(trained(site.server.client, site.dataset, spec), wanted)
        assert site.dask.tasks_ever() > before
    if site.secret:
        assert site.secret not in site.dask.log.read_text() + site.server.log.read_text()


def test_a_distributed_family_equals_that_in_memory(site: Site, client: httpx.Client) -> None:
    # The gaps of x0 are filled with a mean near 1.7e9, whose last bit alone is 2e-7 of its spread.
    spec = spec_of(target="big", alphas=12, weight="w", exclude=["x0", "site", "y"])
    before, wanted = site.dask.tasks_ever(), trained(client, stored(client, ROWS), spec)
    found = trained(site.server.client, site.dataset, spec)
    assert site.dask.tasks_ever() > before
    assert found["alpha"] == pytest.approx(wanted["alpha"], rel=1e-9)
    assert found["coefficients"] == pytest.approx(wanted["coefficients"], rel=1e-7)
    for figure in ("deviance", "d2", "auc"):
        assert found["metrics"]["train"][figure] == pytest.approx(
            wanted["metrics"]["train"][figure], rel=1e-7
        )


def test_a_small_table_skips_the_cluster(site: Site) -> None:
    client, before = site.server.client, site.dask.tasks_ever()
    trained(client, stored(client, ROWS[300:600], after=stored(client, ROWS[:300])), SPECS[0])
    assert site.dask.tasks_ever() == before


def test_cancelling_a_job_takes_its_tasks_off_the_cluster(site: Site) -> None:
    wait_for(lambda: not site.dask.tasks())
    for worker in site.workers:
        worker.send_signal(signal.SIGSTOP)
    try:
        job = started(site)
        site.dask.wait_for_tasks()
        assert body(site.server.client.delete(f"/jobs/{job}"))["state"] == "cancelled"
        wait_for(lambda: not site.dask.tasks())
    finally:
        for worker in site.workers:
            worker.send_signal(signal.SIGCONT)


def test_a_worker_killed_with_work_in_hand_costs_only_time(
    site: Site, in_memory: list[Any]
) -> None:
    client, (victim, other) = site.server.client, site.workers
    for worker in site.workers:
        worker.send_signal(signal.SIGSTOP)
    job = started(site)
    wait_for(lambda: all(site.dask.client.processing().values()))
    victim.kill()
    other.send_signal(signal.SIGCONT)
    ended = job_when(client, job, "succeeded")
    assert ended["attempts"] == 1
    assert_same_model(body(client.get(f"/models/{ended['model']}")), in_memory[0])


def test_a_cluster_that_is_absent_unstaffed_or_lost_gives_a_clear_error(
    start_server: Callable[..., Server], tmp_path: Path
) -> None:
    dask = Dask(tmp_path, {})
    try:
        settings = {"dask_min_cells": 0, "dask_timeout_seconds": 2}
        client = start_server(dask_scheduler=dask.address, **settings).client
        order = {
            "dataset": stored(client, ROWS[3000:], after=stored(client, ROWS[:3000])),
            "spec": SPECS[0],
        }
        assert "no workers" in problem(client.post("/models", json=order), 503)["detail"]
        wait_for(lambda: not dask.tasks())
        job = body(client.post("/models", json=order, headers=ASYNC), 202)["id"]
        dask.wait_for_tasks()
    finally:
        dask.close()
    assert job_when(client, job, "failed")["error"]["code"] == "cluster_unavailable"
    assert "cannot be reached" in problem(client.post("/models", json=order), 503)["detail"]


def test_a_paused_or_frozen_worker_is_passed_over_and_a_frozen_cluster_times_out(
    start_server: Callable[..., Server], tmp_path: Path
) -> None:
    def set_status(status: str, dask_worker: Any) -> None:
        dask_worker.memory_manager.memory_pause_fraction = False  # or its monitor would resume it
        dask_worker.status = type(dask_worker.status)[status]

    dask = Dask(tmp_path, {})
    try:
        settings = {"dask_min_cells": 0, "dask_timeout_seconds": 4}
        server = start_server(wait=False, dask_scheduler=dask.address, **settings)
        first, second = dask.add_workers(2)
        client = server.wait_until_ready().client
        client.timeout = httpx.Timeout(60)
        dataset = stored(client, ROWS[3000:], after=stored(client, ROWS[:3000]))
        order = {"dataset": dataset, "spec": spec_of(type="ols")}
        wanted = trained(client, dataset, order["spec"])

        dask.client.run(set_status, "paused")
        assert "paused" in problem(client.post("/models", json=order), 503)["detail"]
        dask.client.run(set_status, "running")
        first.send_signal(signal.SIGSTOP)
        assert_same_model(trained(client, dataset, order["spec"]), wanted)
        for frozen in (second, dask.scheduler):
            frozen.send_signal(signal.SIGSTOP)
            assert problem(client.post("/models", json=order), 503)["code"] == "cluster_unavailable"
        for frozen in (dask.scheduler, first, second):
            frozen.send_signal(signal.SIGCONT)
        assert_same_model(trained(client, dataset, order["spec"]), wanted)
    finally:
        dask.close()


def test_workers_open_the_bucket_with_their_own_credentials(
    start_server: Callable[..., Server], s3: S3, tmp_path: Path
) -> None:
    dask = Dask(tmp_path, s3.environment | {"AWS_SECRET_ACCESS_KEY": "not-the-secret"})
    try:
        storage = {"artefacts_url": s3.new_url(), "environment": s3.environment}
        server = start_server(wait=False, dask_scheduler=dask.address, dask_min_cells=0, **storage)
        dask.add_workers(1)
        client = server.wait_until_ready().client
        order = {
            "dataset": stored(client, ROWS[3000:], after=stored(client, ROWS[:3000])),
            "spec": SPECS[0],
        }
        assert problem(client.post("/models", json=order), 503)["code"] == "cluster_cannot_read"
        assert "not-the-secret" not in dask.log.read_text() + server.log.read_text()
    finally:
        dask.close()
