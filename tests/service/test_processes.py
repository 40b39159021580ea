"""The service's processes: how they start and stop, and what they do when resources run out."""

import resource
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx
import polars as pl
import psutil

from tests.support.calls import (
    ASYNC,
    body,
    frozen_workers,
    is_gone,
    job_when,
    listed,
    make_csv,
    post_model,
    predict,
    problem,
    submit,
    train,
)
from tests.support.processes import wait_for


def answer(server, path):
    try:
        return server.client.get(path)
    except httpx.TransportError:
        return None


def test_workers_yield_to_their_parent_and_die_with_it(start_server):
    server = start_server()
    [worker] = server.job_workers()
    assert worker.nice() == min(19, psutil.Process(server.process.pid).nice() + 10)
    server.kill()
    wait_for(lambda: is_gone(worker))


def test_it_is_live_before_it_is_ready_and_ignores_a_package_of_the_caller_s(start_server):
    server = start_server(wait=False)
    (server.folder / "service").mkdir()
    (server.folder / "service" / "__init__.py").write_text("raise SystemExit('not ours')")
    [worker] = wait_for(server.job_workers)
    worker.suspend()
    try:
        body(wait_for(lambda: answer(server, "/health/live")))
        assert problem(server.client.get("/health"), 503)["code"] == "not_ready"
    finally:
        worker.resume()
    train(server.wait_until_ready().client)


def libraries_of(process):
    paths = " ".join(region.path for region in process.memory_maps())
    names = ("llvmlite", "matplotlib", "pandas", "pyarrow", "scipy/optimize", "sklearn")
    return {name for name in names if f"/{name}/" in paths}


def test_an_idle_service_has_loaded_no_large_library_that_it_can_do_without(start_server):
    server = start_server()
    [worker] = server.job_workers()
    assert libraries_of(worker) == {"llvmlite"}
    assert libraries_of(psutil.Process(server.process.pid)) == set()


def test_arrow_predictions_load_no_pandas(start_server):
    server = start_server()
    frame = pl.read_csv(make_csv()).with_columns(
        day=pl.int_range(pl.len()).cast(pl.Date),
        kind=(pl.int_range(pl.len()) % 2).cast(pl.String) + "a",
    )
    url = f"/models/{train(server.client, frame.write_csv().encode())['id']}/predict"
    rows = frame.write_ipc_stream(None).getvalue()
    headers = {"Accept": "application/vnd.apache.arrow.stream"}
    assert server.client.post(url, content=rows, headers=headers).status_code == 200
    assert libraries_of(psutil.Process(server.process.pid)) == {"pyarrow"}


def test_a_server_does_not_import_the_client():
    code = "import sys, service.cli, service.app; print({'riata', 'httpx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code, "serve"], text=True) == "set()\n"


def test_after_work_the_service_comes_back_to_one_new_worker(start_server):
    server = start_server(job_workers=2, worker_idle_seconds=1)
    used, jobs = server.job_workers(), [submit(server.client, make_csv(seed)) for seed in (1, 2)]
    for job in jobs:
        job_when(server.client, job, "succeeded")
    wait_for(lambda: all(map(is_gone, used)) and len(server.job_workers()) == 1)
    train(server.client)
    assert '"level":"error"' not in server.log.read_text()


def test_shutdown_lets_a_job_finish_or_else_queues_it_again(start_server):
    server = start_server(shutdown_seconds=100)
    with frozen_workers(server):
        finished = job_when(server.client, submit(server.client), "running")["id"]
        server.process.send_signal(signal.SIGTERM)
        wait_for(lambda: answer(server, "/health/live") is None)
    server.process.wait()
    with closing(sqlite3.connect(server.data_dir / "catalogue.sqlite")) as catalogue:
        states = dict(catalogue.execute("SELECT id, state FROM jobs"))
    assert states[finished] == "succeeded"

    hasty = start_server(data_dir=server.data_dir, shutdown_seconds=0)
    with frozen_workers(hasty) as workers:
        unfinished = job_when(hasty.client, submit(hasty.client), "running")["id"]
        hasty.stop()
        assert all(map(is_gone, workers))
    assert job_when(hasty.start().client, unfinished, "succeeded")["attempts"] == 1


def test_several_http_workers_share_one_new_data_folder(start_server):
    server = start_server(workers=2, model_cache_size=2)
    with httpx.Client(base_url=server.url, headers={"Connection": "close"}, timeout=300) as api:
        models = [train(api, make_csv(seed), name="spread") for seed in range(6)]
        assert [model["version"] for model in models] == [1, 2, 3, 4, 5, 6]
        assert all(body(api.get(f"/models/{model['id']}")) == model for model in models * 3)
    assert '"level":"error"' not in server.log.read_text()


def test_a_fit_that_runs_out_of_memory_fails_alone(start_server):
    server = start_server()
    [worker], model = server.job_workers(), train(server.client)["id"]
    worker.rlimit(resource.RLIMIT_DATA, (worker.memory_info().data + 2**26,) * 2)
    wide = {"type": "ols", "polynomial": {"degree": 2}}
    response = post_model(server.client, make_csv(rows=6000, features=100), **wide)
    # An allocation that fails outside Python ends the process instead of raising.
    assert response.json()["code"] in ("out_of_memory", "worker_crashed")
    assert predict(server.client, model) == predict(server.client, train(server.client)["id"])


def test_a_write_without_room_is_refused_and_loses_nothing(start_server):
    server, tables = start_server(), [make_csv(rows=rows) for rows in (30_000, 150_000)]
    api, model = server.client, train(server.client)["id"]
    files = set((server.data_dir / "artefacts").rglob("*"))
    processes = [psutil.Process(server.process.pid), *server.job_workers()]
    for process in processes:
        process.rlimit(resource.RLIMIT_FSIZE, (900_000, resource.RLIM_INFINITY))
    for csv in tables:
        for response in (
            post_model(api, csv),
            post_model(api, csv, ASYNC),
            api.post("/datasets", content=csv),
        ):
            assert problem(response, 507)["code"] == "storage_full"
    assert [each["id"] for each in listed(api, "models")] == [model]
    assert set((server.data_dir / "artefacts").rglob("*")) == files
    predict(api, model)
    for process in [processes[0], *server.job_workers()]:  # a newer worker inherits the limit
        process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    for csv in tables:
        train(api, csv)
