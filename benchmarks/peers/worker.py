"""Times a library in its own process: `worker MODULE FOLDER`.

It warms up and prints its settings' names. For each name that it then reads, it fits, writes the
coefficients to the folder, and prints the seconds and the alpha. Each line is JSON.
"""

import json
import sys
import time
import warnings
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks.peers.task import BY_ROWS, Task


def main(module: str, folder: Path) -> None:
    warnings.simplefilter("ignore")  # The table shows how far each side converged.
    answers, sys.stdout = sys.stdout, sys.stderr
    task = Task.load(folder)
    module = f"families_{module}" if task.family else module
    settings = import_module(f"benchmarks.peers.{module}").settings(task)
    for fit in settings.values():
        fit(task.corner())
    print(json.dumps(list(settings)), file=answers, flush=True)
    for line in sys.stdin:
        if isinstance(task.x, np.ndarray):
            task = replace(task, x=np.asarray(task.x, order="C" if BY_ROWS in line else "F"))
        start = time.perf_counter()
        coefficients, alpha = settings[line.strip()](task)
        seconds = time.perf_counter() - start
        np.asarray(coefficients, float).tofile(folder / "coefficients")
        print(json.dumps([seconds, float(alpha)]), file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
