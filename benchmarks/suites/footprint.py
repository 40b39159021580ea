"""How soon the service starts, and how much memory it holds while it is idle."""

import time
from functools import partial

from benchmarks import servers
from benchmarks.data import LITTLE, TALL, frame
from benchmarks.figures import Figure, Line, under
from benchmarks.processes import family
from benchmarks.run import Cases, Run

SPEC = {"type": "lasso-cv", "target": "y"}
SETTLING = 5  # seconds


def cases(run: Run) -> Cases:
    yield "first start, with no compiled kernels", partial(_first_start, run)
    yield "restart", partial(_restart, run)
    yield "idle memory", partial(_idle, run)


def _first_start(run: Run) -> list[Line]:
    with run.temporary() as cache:
        return _start_and_train(run, 15, NUMBA_CACHE_DIR=str(cache))


def _restart(run: Run) -> list[Line]:
    with run.temporary() as data:
        _start_and_train(run, 3, RIATA_DATA_DIR=str(data))
        return _start_and_train(run, 3, RIATA_DATA_DIR=str(data))


def _start_and_train(run: Run, limit: float, **variables: str) -> list[Line]:
    file, start = run.csv(frame(*run.arrays(LITTLE))), time.perf_counter()
    with servers.riata(run, **variables) as riata:
        healthy = time.perf_counter()
        riata.post_file("/models", file, spec=SPEC)
        trained = time.perf_counter()
    return [
        under(Figure(healthy - start, note="to /health"), limit),
        Line(Figure(trained - start, note="to the first stored lasso-cv")),
    ]


def _idle(run: Run) -> list[Line]:
    with servers.riata(run) as riata:
        fresh = _proportional_size(riata, "after its start")
        riata.post_file("/models", run.csv(frame(*run.arrays(TALL))), spec=SPEC)
        return [under(fresh, 350), Line(_proportional_size(riata, f"after training on {TALL}"))]


def _proportional_size(riata: servers.Server, note: str) -> Figure:
    """Counts each file once, as the kernel would if no other process had loaded the libraries."""
    time.sleep(SETTLING)
    total, files = 0, dict[str, int]()
    for process in family(riata.pid):
        for mapping in process.memory_maps():
            if mapping.path.startswith("/"):
                total += mapping.anonymous
                files[mapping.path] = max(
                    files.get(mapping.path, 0), mapping.rss - mapping.anonymous
                )
            else:
                total += mapping.pss
    return Figure((total + sum(files.values())) / 1e6, "MB", note=note)
