"""The service as a real process, started the way its users start it."""

import os
import subprocess
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Self

import httpx
import psutil

from tests.support.processes import LOOPBACK, free_ports, wait_for

_FIRST_COMPILE_SECONDS = 900


@cache
def _compile_kernels() -> None:
    """Otherwise a server would compile them in the background, and upset tests that measure it."""
    code = "import solvers; solvers.is_warm() or solvers.warm_up()"
    subprocess.run([sys.executable, "-P", "-c", code], check=True)


class Server:
    """`settings` become `RIATA_…` variables; `environment` holds any others."""

    def __init__(
        self,
        folder: Path,
        environment: Mapping[str, str] | None = None,
        **settings: object,
    ) -> None:
        [self.port] = free_ports(1)
        defaults = {"data_dir": folder / "data", "job_workers": 1, "worker_idle_seconds": 86_400}
        settings = {**defaults, "port": self.port, **settings}
        self.folder, self.data_dir = folder, Path(str(settings["data_dir"]))
        self.url = f"http://{LOOPBACK}:{self.port}"
        self.log = folder / "server.log"
        self.client = httpx.Client(base_url=self.url, timeout=300, trust_env=False)
        self._command = [sys.executable, "-P", "-m", "service.cli", "serve"]
        self._environment = {
            **{k: v for k, v in os.environ.items() if not k.startswith(("RIATA_", "AWS_"))},
            **{f"RIATA_{name.upper()}": str(value) for name, value in settings.items()},
            **(environment or {}),
        }

    def start(self, wait: bool = True) -> Self:
        _compile_kernels()
        with self.log.open("ab") as log:
            self._logged_before = log.tell()
            self.process = subprocess.Popen(
                self._command, cwd=self.folder, env=self._environment, stdout=log, stderr=log
            )
        return self.wait_until_ready() if wait else self

    def wait_until_ready(self) -> Self:
        wait_for(self._ready, _FIRST_COMPILE_SECONDS)
        return self

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait(120)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def restart(self) -> Self:
        self.stop()
        return self.start()

    def job_workers(self) -> list[psutil.Process]:
        workers = []
        for child in psutil.Process(self.process.pid).children(recursive=True):
            try:
                if "service.jobs.worker" in child.cmdline():
                    workers.append(child)
            except psutil.NoSuchProcess:
                continue
        return workers

    def close(self) -> None:
        self.client.close()
        self.stop()

    def _ready(self) -> bool:
        log = self.log.read_bytes()[self._logged_before :].decode(errors="replace")
        if self.process.poll() is not None or "A job worker failed to start" in log:
            raise RuntimeError(f"The server did not start:\n{log[-4000:]}")
        try:
            return self.client.get("/health").status_code == 200
        except httpx.TransportError:
            return False
