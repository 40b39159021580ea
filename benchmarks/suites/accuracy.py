"""How well and how soon `gam` fits public tables, given only its type and its target."""

import json
import subprocess
from collections import defaultdict
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks import servers
from benchmarks.accuracy.scoring import BOOSTING, EBM, peer_result, score
from benchmarks.accuracy.tables import SPLITS, TABLES, Table, split
from benchmarks.environments import ROOT, program
from benchmarks.figures import Figure, Line, faster, within
from benchmarks.processes import family
from benchmarks.run import Cases, Run
from tests.training.support import REFERENCE

BESIDE_EBM = ("concrete", "boston", "auto_mpg", "saheart")  # EBM takes minutes on the others.
BESIDE_BAM = ("concrete", "ccpp")  # Their columns are all numbers.
LASSO = "lasso-cv"
R_STARTUP = 5  # seconds allowed for R to load mgcv and warm up


class Result(NamedTuple):
    score: float
    seconds: float  # of CPU


def cases(run: Run) -> Cases:
    tables = [table for table in TABLES if REFERENCE.exists() or not table.source.endswith(".csv")]
    for table in tables:
        yield f"gam, {table.name}", partial(_one_table, run, table)
    for classes, what in (False, "R²"), (True, "AUC"):
        for tuned_on, which in (True, "used"), (False, "not used"):
            chosen = [t for t in tables if (t.classes, t.tuned_on) == (classes, tuned_on)]
            label = f"gam, mean {what} of {len(chosen)} tables {which} in its design"
            yield label, partial(_mean, run, chosen)
    yield "gam beside EBM", partial(_beside_ebm, run, [t for t in tables if t.name in BESIDE_EBM])
    for table in (table for table in tables if table.name in BESIDE_BAM):
        yield f"gam beside bam, {table.name}", partial(_beside_bam, run, table)
    yield "gam, 1,000,000×20", partial(_growth, run)


def _one_table(run: Run, table: Table) -> list[Line]:
    ours, trees = _averaged(run, "gam", table), _averaged(run, BOOSTING, table)
    return [
        _no_worse(table, ours.score, BOOSTING, trees.score, 0.03),
        _no_worse(table, ours.score, LASSO, _averaged(run, LASSO, table).score, 0.01),
        within(Figure(ours.seconds), BOOSTING, Figure(trees.seconds), 2),
    ]


def _mean(run: Run, tables: list[Table]) -> list[Line]:
    ours, trees = (
        float(np.mean([_averaged(run, side, table).score for table in tables]))
        for side in ("gam", BOOSTING)
    )
    return [_no_worse(tables[0], ours, BOOSTING, trees, 0.0)]


def _beside_ebm(run: Run, tables: list[Table]) -> list[Line]:
    ours, theirs = (
        Result(*np.mean([_result(run, side, table, run.seed) for table in tables], axis=0))
        for side in ("gam", EBM)
    )
    return [
        _no_worse(None, ours.score, EBM, theirs.score, 0.01),
        faster(Figure(ours.seconds), EBM, Figure(theirs.seconds), 100),
    ]


def _beside_bam(run: Run, table: Table) -> list[Line]:
    """`bam` is given the curves and pairs that `gam` chose, with as many knots."""
    rows = split(table.load(REFERENCE), run.seed)[0]
    model, seconds = _trained(run, rows, "gam", table.target)
    knots: dict[tuple[str, ...], list[set[str]]] = defaultdict(lambda: [set(), set()])
    for term in model["coefficients"]:
        names, places = zip(*(side.split("@") for side in term.split("*")), strict=True)
        for seen, place in zip(knots[names], places, strict=False):
            seen.add(place)
    smooths = [
        f"{'ti' if second else 's'}({', '.join(names)}, bs='cr', "
        f"k=c({', '.join(str(max(len(side), 3)) for side in (first, second) if side)}))"
        for names, (first, second) in knots.items()
    ]
    with run.temporary() as folder:
        rows.to_csv(folder / "rows.csv", index=False)
        script, formula = ROOT / "benchmarks/accuracy/bam.R", f"{table.target}~{'+'.join(smooths)}"
        command = [program("mgcv", "Rscript"), script, folder / "rows.csv", formula]
        patience = max(run.patience, 10 * seconds)
        try:
            theirs = Figure(_output(command, R_STARTUP + patience))
        except subprocess.TimeoutExpired:
            theirs = Figure(patience, note="stopped", lower_bound=True)
    return [faster(Figure(seconds), "mgcv's bam", theirs, 3)]


def _growth(run: Run) -> list[Line]:
    def seconds(rows: int) -> Figure:
        random = np.random.default_rng(run.seed)
        x = random.standard_normal((20, round(rows * run.scale)))
        y = np.sin(2 * x[0]) + x[1] * x[2] + abs(x[3]) + x[4:12].sum(axis=0) / 3
        frame = pd.DataFrame(x.T).add_prefix("x").assign(y=random.normal(y))
        return Figure(_trained(run, frame, "gam", "y")[1])

    return [within(seconds(1_000_000), "a tenth of the rows", seconds(100_000), 12)]


def _averaged(run: Run, side: str, table: Table) -> Result:
    seeds = range(run.seed, run.seed + SPLITS)
    return Result(*np.mean([_result(run, side, table, seed) for seed in seeds], axis=0).tolist())


@cache
def _result(run: Run, side: str, table: Table, seed: int) -> Result:
    if side == BOOSTING:
        return Result(*peer_result(side, table, table.load(REFERENCE), seed))
    if side == EBM:
        module = "benchmarks.accuracy.scoring"
        return Result(*_output([program(EBM), "-m", module, EBM, REFERENCE, table.name, seed]))
    train, test = split(table.load(REFERENCE), seed)
    model, seconds = _trained(run, train, side, table.target)
    path, rows = f"/models/{model['id']}/predict", test.to_json(orient="records")
    answer = run.shared(servers.riata).post(path, json={"rows": json.loads(rows)})
    predicted = np.array(answer["probabilities" if table.classes else "predictions"])
    return Result(score(table, test[table.target], predicted), seconds)


def _trained(run: Run, rows: pd.DataFrame, kind: str, target: str) -> tuple[Any, float]:
    """The stored model, and the CPU seconds that the service took from a stored dataset."""
    riata = run.shared(servers.riata)
    with run.temporary() as folder:
        rows.to_parquet(folder / "table", index=False)
        dataset = riata.post_file("/datasets", folder / "table")["id"]
    start = _cpu_seconds(riata.pid)
    return riata.train(dataset, {"type": kind, "target": target}), _cpu_seconds(riata.pid) - start


def _cpu_seconds(pid: int) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in family(pid))


def _no_worse(table: Table | None, ours: float, against: str, theirs: float, gap: float) -> Line:
    unit = "R² or AUC" if table is None else "AUC" if table.classes else "R²"
    target = f"at most {gap:g} behind" if gap else "not behind"
    return Line(
        Figure(ours, unit), against, Figure(theirs, unit), None, target, ours >= theirs - gap
    )


def _output(command: list[Any], timeout: float | None = None) -> Any:
    done = subprocess.run(
        list(map(str, command)), cwd=ROOT, capture_output=True, check=True, timeout=timeout
    )
    return json.loads(done.stdout)
