"""Drives a peer library's process, and finds the settings at which it is fastest."""

import json
import select
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.environments import CONDA, ROOT, Unavailable, program
from benchmarks.figures import Figure
from benchmarks.peers.task import Task
from benchmarks.processes import last_words, running
from benchmarks.run import Run
from benchmarks.tasks import kkt_error
from benchmarks.timing import Side, turn

MODULES = {
    "scikit-learn": "with_sklearn",
    "adelie": "with_adelie",
    "skglm": "with_skglm",
    "glum": "with_glum",
}
LIBRARIES = ("scikit-learn", "glmnet", "adelie", "skglm")
LONGEST = 180.0  # seconds for the first library; the others get a little over the fastest so far
_TOO_LONG_TO_RETRY = 60  # seconds
_CLOSE = 1.5  # times the fastest library's time

Check = Callable[[np.ndarray, float], float | None]  # the KKT error of coefficients at an alpha


class Worker:
    """Speaks the protocol of peers/worker.py. After a timeout, the next fit starts it anew."""

    def __init__(self, peer: str, folder: Path) -> None:
        self.folder, self.stack = folder, ExitStack()
        self.process: subprocess.Popen[str] | None = None
        self.answer = np.empty(0), 0.0
        if peer in CONDA:
            self.command = [program(peer, "Rscript"), ROOT / f"benchmarks/peers/with_{peer}.R"]
        else:
            self.command = [program(peer), "-m", "benchmarks.peers.worker", MODULES[peer]]

    def start(self) -> list[str]:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = self.stack.enter_context(
            running([*self.command, self.folder], self.folder, **pipes)
        )
        return self._read(None)

    def fit(self, setting: str, timeout: float | None = None) -> float:
        if self.process is None:
            self.start()
        assert self.process
        print(setting, file=self.process.stdin, flush=True)
        seconds, alpha = self._read(timeout)
        self.answer = np.fromfile(self.folder / "coefficients"), alpha
        return seconds

    def close(self) -> None:
        self.stack.close()
        self.process = None

    def _read(self, timeout: float | None) -> Any:
        assert self.process
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], timeout)[0]:
            self.close()
            raise TimeoutError
        if line := self.process.stdout.readline():
            return json.loads(line)
        raise Unavailable(f"failed: {last_words(self.folder)}")


@contextmanager
def libraries(
    peers: Sequence[str], task: Task, run: Run, check: Check | None = None, longest: float = LONGEST
) -> Iterator[dict[str, Side | Figure]]:
    """Each library at its fastest, ready to race."""
    check = check or partial(kkt_error, task.kind, task.x, task.y)
    with ExitStack() as stack:
        folder = stack.enter_context(run.temporary())
        task.save(folder)
        sides: dict[str, Side | Figure] = {}
        patience = max(longest, run.patience)
        key = (task.kind, task.family, task.x.shape, task.tol, tuple(peers))
        known = run.contenders.get(key)
        for peer in (peer for peer in known or peers if peer not in run.without):
            try:
                worker = Worker(peer, folder)
                stack.callback(worker.close)
                settings = worker.start()
                side = _fastest(worker, [known[peer]] if known else settings, check, patience)
                sides[peer] = side
                patience = min(patience, max(run.patience, _CLOSE * side.seconds[0]))
            except Unavailable as reason:
                sides[peer] = Figure(None, note=str(reason))
            except TimeoutError:
                sides[peer] = Figure(patience, note="stopped", lower_bound=True)
        run.contenders.setdefault(key, _contenders(sides))
        yield sides


def _contenders(sides: dict[str, Side | Figure]) -> dict[str, str]:
    """Gives the setting of each library that could be the fastest on another seed."""
    ran = {peer: side for peer, side in sides.items() if isinstance(side, Side)}
    least = min((side.seconds[0] for side in ran.values()), default=0.0)
    return {peer: side.note for peer, side in ran.items() if side.seconds[0] <= _CLOSE * least}


def _fastest(worker: Worker, settings: list[str], check: Check, patience: float) -> Side:
    trials = []
    for setting in settings:
        try:
            seconds = turn(partial(worker.fit, setting, patience))
        except TimeoutError:
            if patience >= _TOO_LONG_TO_RETRY:  # Even the likely best setting is that slow.
                break
            continue
        trials.append((seconds, setting, check(*worker.answer)))
        patience = min(patience, seconds + 0.5)
    if not trials:
        raise TimeoutError
    seconds, setting, kkt = min(trials, key=lambda trial: trial[0])
    return Side(partial(worker.fit, setting), lambda: kkt, setting, [seconds])
