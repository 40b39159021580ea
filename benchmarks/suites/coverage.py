"""Every feature on every kind of table, to expose cliffs, and at ten times the rows."""

import subprocess
import time
from dataclasses import replace
from functools import partial

import httpx

import riata
from benchmarks.coverage.features import LONGEST, Feature, features
from benchmarks.coverage.subjects import TALL, NotApplicable, Subject, subjects
from benchmarks.figures import Figure, Line, within
from benchmarks.processes import memory_samples
from benchmarks.run import Cases, Run
from benchmarks.servers import Refused

GROWTH = 12
# A call often fits in memory that the service holds already, so it is charged at least its table.
TALL_MEGABYTES = TALL.rows * TALL.columns * 8 / 1e6


def cases(run: Run) -> Cases:
    for name, feature in features():
        yield name, partial(_line, run, feature)


def _line(run: Run, feature: Feature) -> list[Line]:
    seconds: dict[str, Figure] = {}
    peaks: dict[str, Figure] = {}
    for name in list(run.shared(subjects)):
        try:
            seconds[name], peaks[name] = _measure(feature, run.shared(subjects)[name])
        except NotApplicable:
            continue
        except Refused as refusal:
            seconds[name] = Figure(None, note=f"refused ({refusal})")
        except (httpx.TimeoutException, subprocess.TimeoutExpired, riata.Unreachable):
            seconds[name] = Figure(LONGEST, lower_bound=True)
            run.cleanup.close()  # The service is still at it, so the next table gets a new one.
    tall, tenfold = seconds.pop("tall"), seconds.pop("tenfold")
    notes = [f"{name} {figure.note or figure}" for name, figure in seconds.items()]
    line = within(tenfold, "a tenth of the rows", tall, GROWTH)
    met = False
    if peaks.keys() >= {"tall", "tenfold"}:
        usual = max(peaks["tall"].value or 0.0, TALL_MEGABYTES)
        met = bool(line.met) and (peaks["tenfold"].value or 0.0) <= GROWTH * usual
        notes.insert(0, f"memory +{peaks['tenfold']} against +{peaks['tall']}")
    line = replace(line, met=met)
    return [line.noting(", ".join(filter(None, [tenfold.note, *notes])))]


def _measure(feature: Feature, subject: Subject) -> tuple[Figure, Figure]:
    """One call, or the second of two on the first table, where imports are still to be paid."""
    subject.server.http.timeout = httpx.Timeout(LONGEST)
    if subject.file.name == "small":
        feature(subject)()
    call = feature(subject)
    with memory_samples(subject.server.pid) as memory:
        start = time.perf_counter()
        call()
        seconds = time.perf_counter() - start
    return Figure(seconds), Figure(round(max(memory) - memory[0]), "MB")
