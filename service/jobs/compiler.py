"""A process that compiles the kernels which a worker did not need to start, and then exits.

The service is ready once least squares is. A caller who needs another kernel first waits for that
one alone. Only the standard library is imported at the top, so that the worker loads nothing more.
"""

import os
import subprocess
import sys
import threading


def start() -> None:
    """The process ends with its caller, whose death closes its standard input."""
    process = subprocess.Popen([sys.executable, "-P", "-m", __name__], stdin=subprocess.PIPE)
    threading.Thread(target=process.wait, daemon=True).start()


def exit_when_input_closes() -> None:
    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    threading.Thread(target=wait, daemon=True).start()


if __name__ == "__main__":
    os.nice(19)
    exit_when_input_closes()
    from solvers import warm_up_once

    warm_up_once()
