"""The table, and the figures behind it, which let a partial run update just its own rows."""

import json
import platform
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil
from joblib import cpu_count

from benchmarks import environments
from benchmarks.figures import Figure, Line, digits

FOLDER = Path(__file__).parent
COLUMNS = (
    *("Work", "Riata", "KKT", "Against", "Theirs", "KKT"),
    *("Ratio", "Range", "Seeds", "Target", "Result", "Notes"),
)


def cells(work: str, lines: list[Line]) -> list[list[str]]:
    rows = []
    for index, line in enumerate(lines):
        repeated = index > 0 and line.ours == lines[index - 1].ours
        notes = [] if repeated else [line.ours.note]
        notes += [line.theirs.note] if line.theirs else []
        rows.append(
            [
                "" if index else work,
                *_figure(None if repeated else line.ours),
                line.against,
                *_figure(line.theirs),
                _ratio(line),
                _range(line),
                str(len(line.spread) or ""),
                line.target,
                _result(line),
                "; ".join(filter(None, notes)).replace("|", "\\|").replace("\n", " "),
            ]
        )
    return rows


def markdown(rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def update(work: str, lines: list[Line], order: list[str], folder: Path = FOLDER) -> None:
    """Figures from other hardware, and those of work that is no longer measured, are dropped."""
    store, machine = folder / "results.json", _hardware()
    saved = json.loads(store.read_text()) if store.exists() else {}
    kept = saved["figures"] if saved.get("hardware") == machine else {}
    kept[work] = [asdict(line) for line in lines]
    kept = {name: kept[name] for name in order if name in kept}
    listed = ",\n".join(f"{json.dumps(name)}: {json.dumps(each)}" for name, each in kept.items())
    store.write_text(f'{{"hardware": {json.dumps(machine)}, "figures": {{\n{listed}\n}}}}\n')
    rows = [row for name, each in kept.items() for row in cells(name, [*map(_line, each)])]
    (folder / "results.md").write_text(_page(machine, rows))


def _page(machine: str, rows: list[list[str]]) -> str:
    results = [row[COLUMNS.index("Result")] for row in rows]
    ours = ("riata", "numpy", "scipy", "numba", "polars", "fastapi", "uvicorn")
    versions = {"Riata": ", ".join(f"{name} {version(name)}" for name in ours)}
    listed = "\n".join(f"- {k}: {v}" for k, v in (versions | environments.versions()).items())
    return (
        "# Benchmark results\n\n"
        "Written by `python -m benchmarks`; [the method](../docs/benchmarks.md) says how to read "
        f"it. Targets met: {results.count('met')} of {len(results) - results.count('')}.\n\n"
        f"- Hardware: {machine}\n- Python {platform.python_version()}\n{listed}\n\n"
        f"{markdown([list(COLUMNS), ['---'] * len(COLUMNS), *rows])}\n"
    )


def _line(saved: dict[str, Any]) -> Line:
    figures = {side: Figure(**saved[side]) for side in ("ours", "theirs") if saved[side]}
    fields: dict[str, Any] = saved | figures
    return Line(**fields)


def _figure(figure: Figure | None) -> list[str]:
    if figure is None:
        return ["", ""]
    return [str(figure), "" if figure.kkt is None else f"{figure.kkt:.0e}"]


def _ratio(line: Line) -> str:
    if line.ratio is None:
        return ""
    return f"{'> ' if line.theirs and line.theirs.lower_bound else ''}{digits(line.ratio)}×"


def _range(line: Line) -> str:
    if len(line.spread) < 2:
        return ""
    low, high = min(line.spread), max(line.spread)
    if line.ratio is None:
        return f"{Figure(low, line.ours.unit)} to {Figure(high, line.ours.unit)}"
    return f"{digits(low)} to {digits(high)}"


def _result(line: Line) -> str:
    if line.met is None:
        return "not measured" if line.target and not line.target.endswith(", or") else ""
    return "met" if line.met else "**missed**"


def _hardware() -> str:
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    memory = psutil.virtual_memory().total / 2**30
    return (
        f"{next(models, platform.processor())}, {cpu_count()} cores, {memory:.0f} GiB, "
        f"{platform.system()} {platform.machine()}"
    )
