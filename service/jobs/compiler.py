"""Processes that compile the kernels which the cache lacks, and then exit.

Two of them share least squares, and the service is ready once they have compiled it. One goes on to
the other kernels. A caller who needs one of those before its turn waits for that one alone.
"""

import os
import subprocess
import sys
import threading
from typing import Literal

import solvers

Share = Literal["active set", "the rest"]


class Compiler:
    """Its process ends with this one, whose death closes its standard input."""

    def __init__(self, share: Share) -> None:
        command = [sys.executable, "-P", "-m", __name__, share]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        threading.Thread(target=self._process.wait, daemon=True).start()

    def wait_for_least_squares(self) -> None:
        assert self._process.stdout
        with self._process.stdout as output:
            output.read()


def exit_when_input_closes() -> None:
    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    threading.Thread(target=wait, daemon=True).start()


if __name__ == "__main__":
    exit_when_input_closes()
    if sys.argv[1] == "active set":
        solvers.warm_up_active_set()
        os._exit(0)  # The worker is waiting, and the interpreter is slow to clear up.
    from service.jobs.warmup import rehearse_training

    rehearse_training()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # This closes the pipe that the worker reads.
    os.nice(19)
    solvers.warm_up_once()
