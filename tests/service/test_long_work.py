"""Long work other than training: it holds up nothing small, and it can be seen and stopped."""

import asyncio
import gzip
import io
import json
import resource
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import polars as pl
import psutil
import pytest
from uvicorn.protocols.http.flow_control import HIGH_WATER_LIMIT

from service.jobs import scheduler
from tests.support.calls import (
    body,
    frozen_workers,
    is_gone,
    job_when,
    listed,
    make_csv,
    problem,
    submit,
    train,
    upload,
)
from tests.support.processes import LOOPBACK, wait_for
from tests.support.server import Server


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with closing(Server(tmp_path_factory.mktemp("long")).start()) as server:
        yield server


def job_of(api, path, method="GET"):
    def found():
        return [job for job in listed(api, "jobs") if job["request"] == f"{method} {path}"]

    return wait_for(found, 30)[0]["id"]


def ask_for(service, path):
    connection = socket.create_connection((LOOPBACK, service.port), 60)
    connection.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    return connection


def test_small_work_passes_training_and_stalled_reports(start_server):
    server = start_server()
    api = server.client
    models = [train(api, make_csv(seed))["id"] for seed in range(2)]
    with frozen_workers(server) as workers:
        training = job_when(api, submit(api), "running")["id"]
        connections = []
        for count, model in enumerate(models, 2):
            # Each spare worker is frozen in its turn, once it is warm.
            wait_for(lambda count=count: server.log.read_text().count("worker is ready") == count)
            workers[:] = server.job_workers()
            for worker in workers:
                worker.suspend()
            connections.append(ask_for(server, f"/models/{model}/report"))
            job_of(api, f"/models/{model}/report")
        with connections[0], connections[1]:
            upload(api)
            body(api.get(f"/models/{models[0]}/export"))
            assert len(listed(api, "jobs", state="running")) == 3
            assert len(server.job_workers()) == 3
            for worker in filter(lambda worker: not is_gone(worker), workers):
                worker.resume()
            assert [each.recv(12) for each in connections] == [b"HTTP/1.1 200"] * 2
    job_when(api, training, "succeeded")


def test_a_report_is_listed_and_can_be_cancelled(service):
    api = service.client
    path = f"/models/{train(api)['id']}/report"
    with frozen_workers(service) as workers, ThreadPoolExecutor() as threads:
        waiting, job = threads.submit(api.get, path), job_of(api, path)
        for command, shown in ((["jobs", "--json"], path), (["cancel", job], "cancelled")):
            line = [sys.executable, "-m", "service.cli", *command, "--url", service.url]
            assert shown in subprocess.check_output(line, text=True)
        assert problem(waiting.result(), 409)["code"] == "job_cancelled"
        assert any(map(is_gone, workers))
    assert api.get(path).status_code == 200


def test_work_stops_when_its_last_caller_hangs_up(service):
    api = service.client
    path = f"/models/{train(api)['id']}/coef-path"
    with frozen_workers(service) as workers:
        with ask_for(service, path):
            job = job_of(api, path)
        job_when(api, job, "cancelled")
        wait_for(lambda: any(map(is_gone, workers)))

    path = f"/models/{train(api)['id']}/inference"
    with frozen_workers(service):
        impatient, patient = ask_for(service, path), ask_for(service, path)
        job = job_of(api, path)
        impatient.close()
        wait_for(lambda: f'"path":"{path}","status":499' in service.log.read_text())
    with patient:
        assert patient.recv(12) == b"HTTP/1.1 200"
    assert job_when(api, job, "succeeded")["model"] is None


def test_a_small_file_needs_no_worker_and_no_disk(service):
    api, csv = service.client, make_csv(rows=442)
    model, parquet = train(api, csv)["id"], io.BytesIO()
    pl.read_csv(csv).write_parquet(parquet)
    process = psutil.Process(service.process.pid)
    with frozen_workers(service):
        process.rlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        try:
            for file in (csv, gzip.compress(csv), parquet.getvalue()):
                sent = {"files": {"file": file}, "timeout": 30}
                assert body(api.post(f"/models/{model}/score", **sent))["rows"] == 442
                answers = [
                    api.post(f"/models/{model}/predict", headers={"Accept": kind}, **sent)
                    for kind in ("application/json", "text/csv", "application/vnd.apache.parquet")
                ]
                wanted = body(answers[0])["predictions"]
                assert pl.read_csv(answers[1].content)["prediction"].to_list() == wanted
                assert pl.read_parquet(answers[2].content)["prediction"].to_list() == wanted
        finally:
            process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)


def test_a_task_that_is_known_to_be_long_leaves_the_last_slot_free():
    async def scenario():
        turns, started, release = scheduler.Scheduler(1), [], asyncio.Event()

        def task(name, long):
            async def attempt(_):
                started.append(name)
                await release.wait()

            return asyncio.create_task(turns.run(attempt, long))

        tasks = [task("long", True), task("later", True), task("short", False)]
        await asyncio.sleep(0.01)
        assert started == ["long", "short"]
        release.set()
        await asyncio.gather(*tasks)
        assert started == ["long", "short", "later"]

    asyncio.run(scenario())


def test_a_large_prediction_leaves_no_files_when_its_caller_hangs_up(service):
    api, scratch = service.client, service.data_dir / "scratch"
    path, csv = f"/models/{train(api)['id']}/predict", make_csv() + b"1,2,3,4\n" * 4_000_000
    with socket.create_connection((LOOPBACK, service.port), 60) as connection:
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(csv)}\r\n\r\n"
        connection.sendall(head.encode() + csv)
        wait_for(lambda: list(scratch.glob("*/*")))
        for worker in (workers := service.job_workers()):
            worker.suspend()
    try:
        wait_for(lambda: not list(scratch.iterdir()), 30)
    finally:
        for worker in filter(lambda worker: not is_gone(worker), workers):
            worker.resume()


def test_a_hang_up_is_noticed_after_a_body_that_ended_in_a_long_piece(service):
    api, process = service.client, psutil.Process(service.process.pid)
    specs = [{"type": kind, "target": "y"} for kind in ("ols", "ridge")]
    # uvicorn pauses after so long a piece. The spaces before it widen the connection's window.
    last = json.dumps({"dataset": upload(api), "specs": specs}).ljust(HIGH_WATER_LIMIT + 1)
    head = "POST /comparisons HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    with frozen_workers(service):
        with socket.create_connection((LOOPBACK, service.port), 60) as connection:
            connection.sendall(f"{head}Content-Length: {2**21 + len(last)}\r\n\r\n".encode())
            for _ in range(32):
                connection.sendall(b" " * 2**16)
                api.get("/health")
            process.suspend()
            try:
                connection.sendall(last.encode())
            finally:
                process.resume()
            job = job_of(api, "/comparisons", "POST")
        wait_for(lambda: body(api.get(f"/jobs/{job}"))["state"] == "cancelled", 30)
