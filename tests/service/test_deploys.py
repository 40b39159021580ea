"""The service as an orchestrator stops it, and as clients that stall find it."""

import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from service.settings import Settings
from tests.support.calls import (
    frozen_workers,
    is_gone,
    job_when,
    listed,
    make_csv,
    post_model,
    problem,
    train,
)
from tests.support.processes import LOOPBACK, wait_for


def test_sigterm_answers_queued_callers_at_once_and_the_others_when_time_is_up(start_server):
    server = start_server(shutdown_seconds=4)
    api = server.client
    with frozen_workers(server), ThreadPoolExecutor() as threads:
        running = threads.submit(post_model, api)
        [job] = wait_for(lambda: listed(api, "jobs", state="running"))
        queued = threads.submit(post_model, api)
        wait_for(lambda: listed(api, "jobs", state="queued"))
        uploading = socket.create_connection((LOOPBACK, server.port), 60)
        head = b"POST /datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n"
        uploading.sendall(head + b"Expect: 100-continue\r\n\r\n")
        assert uploading.recv(1000).startswith(b"HTTP/1.1 100")
        server.process.terminate()
        assert problem(queued.result(), 503)["code"] == "interrupted"
        assert not running.done()
        assert problem(running.result(), 503)["code"] == "interrupted"
        with uploading:
            assert uploading.recv(12) == b"HTTP/1.1 503"
        server.process.wait(60)
    assert "Traceback" not in server.log.read_text()
    assert job_when(server.start().client, job["id"], "failed")["error"]["code"] == "interrupted"


def test_kill_9_of_the_supervisor_leaves_no_process_and_frees_the_port(start_server):
    server = start_server(workers=2)
    wait_for(lambda: len(server.job_workers()) == 2)
    descendants = psutil.Process(server.process.pid).children(recursive=True)
    server.kill()
    wait_for(lambda: all(map(is_gone, descendants)), 30)
    train(server.start().client)


def test_the_variables_of_a_kubernetes_service_named_riata_change_nothing(monkeypatch):
    before, address = Settings(), "tcp://127.0.0.1:80"
    injected = {"PORT": address, "SERVICE_HOST": LOOPBACK, "SERVICE_PORT": "80"}
    injected |= {"SERVICE_PORT_HTTP": "80", "PORT_80_TCP": address, "PORT_80_TCP_PORT": "80"}
    injected |= {"PORT_80_TCP_PROTO": "tcp", "PORT_80_TCP_ADDR": LOOPBACK}
    for name, value in injected.items():
        monkeypatch.setenv(f"RIATA_{name}", value)
    assert Settings() == before
    monkeypatch.setenv("RIATA_PORT", "eighty")
    with pytest.raises(ValueError, match="port"):
        Settings()


def test_a_client_that_stalls_is_cut_off_and_one_that_waits_for_work_is_not(start_server):
    server = start_server(client_timeout_seconds=2)
    model, csv = train(server.client)["id"], make_csv() + b"1,2,3,4\n" * 400_000
    head = "POST {} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n".format
    requests = [
        b"",
        b"GET /health HTTP/1.1\r\nHo",
        head("/datasets", 2**23).encode() + bytes(2**22 + 2**20),
        head(f"/models/{model}/predict?explain=true", len(csv)).encode() + csv,  # is never read
    ]
    stalled = []
    for request in requests:
        stalled.append(socket.create_connection((LOOPBACK, server.port), 60))
        stalled[-1].sendall(request)
    ports = {connection.getsockname()[1] for connection in stalled}

    def connected():
        connections = psutil.Process(server.process.pid).net_connections()
        return ports & {each.raddr.port for each in connections if each.raddr}

    assert stalled[-1].recv(12, socket.MSG_PEEK) == b"HTTP/1.1 200"
    wait_for(lambda: not connected(), 60)
    wait_for(lambda: not any((server.data_dir / "scratch").iterdir()), 30)
    for connection in stalled:
        connection.close()

    with ThreadPoolExecutor() as threads:
        with frozen_workers(server):
            waiting = threads.submit(post_model, server.client)
            wait_for(lambda: listed(server.client, "jobs", state="running"))
            with socket.create_connection((LOOPBACK, server.port), 60) as idle:
                assert idle.recv(1) == b""  # so a whole timeout has passed
        assert waiting.result().status_code == 201


def test_a_cold_service_is_ready_before_every_kernel_is_compiled(start_server, tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path)}
    server = start_server(environment=cache)
    train(server.client)
    [worker] = server.job_workers()
    compilers = worker.children()
    assert compilers
    assert not list(tmp_path.glob("*/simplex.*"))
    server.kill()
    wait_for(lambda: all(map(is_gone, compilers)), 30)
