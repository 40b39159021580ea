"""Riata and the serving peers as real processes, each with one HTTP worker on loopback."""

import json
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from benchmarks import data
from benchmarks.environments import ROOT, Unavailable, program
from benchmarks.processes import last_words, running
from benchmarks.run import Run
from tests.support.processes import LOOPBACK, free_ports, wait_for

PEERS = ROOT / "benchmarks" / "peers"
STARTUP = 900  # seconds; Riata's first start compiles its kernels


class Refused(Exception):
    """Riata declined the request. The text is the problem's code."""


@dataclass(frozen=True)
class Server:
    http: httpx.Client
    url: str
    pid: int
    folder: Path

    def send(self, method: str, path: str, **request: Any) -> httpx.Response:
        response = self.http.request(method, path, **request)
        if response.is_client_error and "problem" in response.headers.get("content-type", ""):
            raise Refused(response.json()["code"])
        if not response.is_success:
            log = last_words(self.folder)
            raise RuntimeError(f"{response.status_code} {response.text[:300]}\nIts log ends: {log}")
        return response

    def post(self, path: str, **request: Any) -> Any:
        return self.send("POST", path, **request).json()

    def post_file(self, path: str, file: Path, **fields: Any) -> Any:
        """As a form, with each field as JSON text."""
        with file.open("rb") as content:
            form = {name: json.dumps(value) for name, value in fields.items()}
            return self.post(path, files={"file": content}, data=form)

    def train(self, dataset: str, spec: Mapping[str, Any]) -> Any:
        return self.post("/models", json={"dataset": dataset, "spec": {"target": "y", **spec}})


@contextmanager
def serve(
    command: Sequence[object], folder: Path, port: int, ready: str, **variables: str
) -> Iterator[Server]:
    url = f"http://{LOOPBACK}:{port}"
    with (
        running(command, folder, variables) as process,
        httpx.Client(base_url=url, timeout=600, trust_env=False) as http,
    ):

        def answers() -> bool:
            if process.poll() is not None:
                raise Unavailable(f"did not start: {last_words(folder)}")
            try:
                return http.get(ready).is_success
            except httpx.TransportError:
                return False

        wait_for(answers, STARTUP)
        yield Server(http, url, process.pid, folder)


@contextmanager
def riata(run: Run, **variables: str) -> Iterator[Server]:
    [port] = free_ports(1)
    command = [sys.executable, "-m", "service.cli", "serve", "--host", LOOPBACK, "--port", port]
    variables |= {"RIATA_ACCESS_LOG": "false", "RIATA_DATASET_ROOTS": str(run.scratch)}
    variables["RIATA_WORKER_IDLE_SECONDS"] = "86400"  # A worker stays warm while peers are timed.
    with run.temporary() as folder, serve(command, folder, port, "/health", **variables) as server:
        yield server


@contextmanager
def plain_app(run: Run) -> Iterator[Server]:
    [port] = free_ports(1)
    command = [program("plain app", "uvicorn"), "benchmarks.peers.plain_app:app", "--no-access-log"]
    command += ["--host", LOOPBACK, "--port", str(port)]
    with serve(command, run.folder(), port, "/openapi.json") as server:
        yield server


@contextmanager
def mlserver(run: Run) -> Iterator[Server]:
    folder, (port, grpc_port, metrics_port) = _with_model(run, "MLServer"), free_ports(3)
    settings = {
        "host": LOOPBACK,  # for all three ports
        "http_port": port,
        "grpc_port": grpc_port,
        "metrics_port": metrics_port,
        "metrics_endpoint": None,
        "debug": False,
        "gzip_enabled": False,
        "parallel_workers": 0,  # Predicting in the server's own process saves a hop.
    }
    model = {"name": "model", "implementation": "mlserver_sklearn.SKLearnModel"}
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "model-settings.json").write_text(json.dumps(model))
    command = [program("MLServer", "mlserver"), "start", folder]
    with serve(command, folder, port, "/v2/models/model/ready") as server:
        yield server


@contextmanager
def bentoml(run: Run) -> Iterator[Server]:
    folder, [port] = _with_model(run, "BentoML"), free_ports(1)
    command = [program("BentoML", "bentoml"), "serve", "benchmarks.peers.bento_service:Model"]
    command += ["--host", LOOPBACK, "--port", str(port)]
    with serve(command, folder, port, "/readyz", BENTOML_HOME=str(folder / "home")) as server:
        yield server


def _with_model(run: Run, peer: str) -> Path:
    """A folder with model.joblib, fitted by the peer's own version of scikit-learn."""
    folder = run.folder()
    table = run.csv(data.frame(*run.arrays(data.LITTLE)))
    subprocess.run([program(peer), "-P", PEERS / "save_model.py", table], cwd=folder, check=True)
    return folder
