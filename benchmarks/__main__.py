"""Measure Riata beside its peers, and write benchmarks/results.md."""

import argparse
import os
import re
import signal
import sys
import traceback
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

# They slow numpy down, and OpenBLAS reads them as it loads.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)

from benchmarks import report  # noqa: E402
from benchmarks.environments import ROOT  # noqa: E402
from benchmarks.figures import Figure, Line  # noqa: E402
from benchmarks.run import Run  # noqa: E402

SUITES = ("accuracy", "fitting", "families", "training", "serving", "capacity", "coverage")


def main() -> int:
    options = _options()
    # Only the standard data, at full size, belongs in the published table.
    recording = (options.scale, options.seed, options.table) == (1, 0, []) and not options.no_save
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
        suites = {s: dict(import_module(f"benchmarks.suites.{s}").cases(run)) for s in SUITES}
        order = [work for cases in suites.values() for work in cases]
        chosen = {
            suite: [work for work in suites[suite] if re.search(options.rows, work)]
            for suite in options.suites or SUITES
        }
        if not any(chosen.values()):
            sys.exit("No row matches. --list names them all.")
        if options.list:
            print("\n".join(f"{s}: {work}" for s, works in chosen.items() for work in works))
            return 0
        failures = 0
        for suite, works in chosen.items():
            with run.cleanup:
                for work in works:
                    try:
                        lines = suites[suite][work]()
                    except Exception as error:  # One failure must not cost the rest of the run.
                        traceback.print_exc()
                        failures += 1
                        run.cleanup.close()  # The next row gets new servers.
                        failed = Figure(None, note=f"failed with {type(error).__name__}")
                        lines = [Line(failed, target="runs", met=False)]
                    print(report.markdown(report.cells(work, lines)), flush=True)
                    if recording:
                        report.update(work, lines, order)
    return 1 if failures else 0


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
    add("--no-save", action="store_true", help="only print, as the options below do too")
    add("--seed", type=int, default=0, help="of the data and the folds")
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
    if options.repeats < 1 or options.scale <= 0:
        parser.error("--repeats and --scale must be positive")
    return options


if __name__ == "__main__":
    sys.exit(main())
