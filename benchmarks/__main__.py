"""Measure Riata beside its peers, and write benchmarks/results.md."""

import argparse
import os
import re
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

# They slow numpy down, and OpenBLAS reads them as it loads.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)

import solvers  # noqa: E402
from benchmarks import report  # noqa: E402
from benchmarks.environments import ROOT  # noqa: E402
from benchmarks.figures import Figure, Line  # noqa: E402
from benchmarks.run import Run  # noqa: E402
from benchmarks.seeds import over_seeds  # noqa: E402

SUITES = (
    *("accuracy", "fitting", "families", "training"),
    *("serving", "footprint", "capacity", "coverage"),
)
_RUNS = "runs"


def main() -> int:
    options = _options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Servers and data still get removed.
    (ROOT / ".tools").mkdir(exist_ok=True)
    with TemporaryDirectory(prefix="scratch-", dir=ROOT / ".tools") as scratch:
        tables = tuple((str(Path(file).resolve()), target) for file, target in options.table)
        run = Run(
            Path(scratch),
            options.seed,
            options.scale,
            options.repeats,
            options.patience,
            tables,
            tuple(options.without),
        )
        names = {suite: list(_cases(suite, run)) for suite in SUITES}
        chosen = {
            suite: [work for work in names[suite] if re.search(options.rows, work)]
            for suite in options.suites or SUITES
        }
        if not any(chosen.values()):
            sys.exit("No row matches. --list names them all.")
        if options.list:
            print("\n".join(f"{s}: {work}" for s, works in chosen.items() for work in works))
            return 0
        if not solvers.is_warm():  # Else a service would compile in the background as it is timed.
            solvers.warm_up()
        # Only the standard data, at full size, belongs in the published table.
        recording = options.scale == 1 and not (options.table or options.no_save)
        order, failed = [work for works in names.values() for work in works], False
        for suite, works in chosen.items():
            # The accuracy suite averages over its own splits.
            for work, lines in _measure(
                suite, works, run, 1 if suite == "accuracy" else options.seeds
            ):
                print(report.markdown(report.cells(work, lines)), flush=True)
                failed |= any(line.target == _RUNS for line in lines)
                if recording:
                    report.update(work, lines, order)
    return int(failed)


def _cases(suite: str, run: Run) -> dict[str, Callable[[], list[Line]]]:
    return dict(import_module(f"benchmarks.suites.{suite}").cases(run))


def _measure(
    suite: str, works: list[str], run: Run, seeds: int
) -> Iterator[tuple[str, list[Line]]]:
    """Yields each piece of work after each seed, with its lines over all the seeds so far."""
    so_far: dict[str, list[list[Line]]] = {work: [] for work in works}
    for seed in range(run.seed, run.seed + seeds):
        cases = _cases(suite, replace(run, seed=seed))
        with run.cleanup:
            for work in works:
                try:
                    lines = cases[work]()
                except Exception as error:  # One failure must not cost the rest of the run.
                    traceback.print_exc()
                    run.cleanup.close()  # The next row gets new servers.
                    failure = Figure(None, note=f"failed with {type(error).__name__}")
                    lines = [Line(failure, "a run without errors", target=_RUNS, met=False)]
                so_far[work].append(lines)
                yield work, over_seeds(so_far[work])


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}; by default all")
    add("--rows", default="", type=re.compile, metavar="REGEX", help="only work that matches")
    add("--list", action="store_true", help="name the rows, and measure nothing")
    add(
        "--repeats", type=int, default=Run.repeats, help="turns for each side; slow ones take fewer"
    )
    add("--patience", type=float, default=Run.patience, help="seconds before a library is stopped")
    add("--without", action="append", default=[], metavar="LIBRARY", help="leave a library out")
    add("--seed", type=int, default=0, help="the first seed of the data and the folds")
    add("--seeds", type=int, default=3, help="how many seeds to take the median over")
    add("--no-save", action="store_true", help="only print, as the options below do too")
    add("--scale", type=float, default=1.0, help="multiplies the rows: 0.02 is a quick check")
    add(
        "--table",
        nargs=2,
        action="append",
        default=[],
        metavar=("FILE", "TARGET"),
        help="a file of your own for the coverage suite",
    )
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite is named {unknown.pop()}; choose from {', '.join(SUITES)}")
    if min(options.repeats, options.seeds, options.scale) <= 0:
        parser.error("--repeats, --seeds and --scale must be positive")
    return options


if __name__ == "__main__":
    sys.exit(main())
