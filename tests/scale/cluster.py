"""A Dask scheduler and its workers, as real processes on loopback."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from distributed import Client

from tests.support.processes import LOOPBACK, free_ports, wait_for


class Dask:
    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        port, http_port = free_ports(2)
        self.address, self.log = f"tcp://{LOOPBACK}:{port}", folder / "dask.log"
        self._folder, self._processes = folder, []
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("AWS_", "DASK_"))}
        self._environment = {**inherited, **environment}
        self.scheduler = self._start("scheduler", http_port, f"--port={port}")
        self.client = Client(self.address, timeout=120, set_as_default=False)

    def add_workers(self, count: int) -> list[subprocess.Popen[bytes]]:
        wanted = len(self.client.nthreads()) + count
        options = self.address, "--no-nanny", "--nthreads=1", f"--local-directory={self._folder}"
        workers = [self._start("worker", port, *options) for port in free_ports(count)]
        self.client.wait_for_workers(wanted, timeout=120)
        return workers

    def tasks(self) -> int:
        """Those that the scheduler holds now."""
        return self.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))

    def tasks_ever(self) -> int:
        return self.client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)

    def wait_for_tasks(self) -> None:
        wait_for(self.tasks)

    def close(self) -> None:
        self.client.close(timeout=2)
        for process in self._processes:
            process.kill()
            process.wait()

    def _start(self, role: str, http_port: int, *options: str) -> subprocess.Popen[bytes]:
        # Even without a dashboard there is an HTTP port, by default on every interface.
        where = f"--host={LOOPBACK}", f"--dashboard-address={LOOPBACK}:{http_port}"
        command = [sys.executable, "-P", "-m", "dask", role, "--no-dashboard", *where, *options]
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                command, cwd=self._folder, env=self._environment, stdout=log, stderr=log
            )
        self._processes.append(process)
        return process
