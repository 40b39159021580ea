"""Child processes: a clean environment, a sure end, and their memory."""

import os
import signal
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.environments import ROOT

# A setting left in the shell must not point a run at a real database, bucket or cluster.
_DROPPED = ("RIATA_", "MLSERVER_", "BENTOML_", "H2O_", "KUBERNETES_", "OTEL_")
_NO_TELEMETRY = {"DO_NOT_TRACK": "1", "BENTOML_DO_NOT_TRACK": "True", "OTEL_SDK_DISABLED": "true"}


def environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_DROPPED)}
    return kept | _NO_TELEMETRY | {"PYTHONPATH": str(ROOT)}


@contextmanager
def running(
    command: Sequence[object], folder: Path, variables: Mapping[str, str] = {}, **pipes: Any
) -> Iterator[subprocess.Popen[str]]:
    """The command in a process group of its own, which ends with the block."""
    with (folder / "log").open("a") as log:
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=folder,
            env=environment() | dict(variables),
            text=True,
            start_new_session=True,
            **{"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **pipes},
        )
    try:
        yield process
    finally:
        children = family(process.pid)[1:]  # Some servers move their workers to other groups.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        process.wait()


def last_words(folder: Path) -> str:
    return "".join((folder / "log").read_text().strip().splitlines()[-1:])[-300:]


def family(pid: int) -> list[psutil.Process]:
    try:
        return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def resident_megabytes(processes: Sequence[psutil.Process]) -> float:
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 1e6


@contextmanager
def memory_samples(pid: int) -> Iterator[list[float]]:
    """The resident megabytes of a process and its children, 50 times a second during the block."""
    processes, done = family(pid), threading.Event()
    samples = [resident_megabytes(processes)]

    def sample() -> None:
        nonlocal processes
        while not done.wait(0.02):
            if len(samples) % 25 == 0:  # Finding them costs far more than reading them.
                processes = family(pid)
            samples.append(resident_megabytes(processes))

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()
