"""Data that is large for the machine, each time in a new service whose memory is watched."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from benchmarks import data, servers
from benchmarks.figures import Figure, Line, under, within
from benchmarks.formats import write_svmlight
from benchmarks.processes import environment, memory_samples
from benchmarks.run import Cases, Run
from benchmarks.tasks import model_error
from benchmarks.timing import local, race
from solvers import CORES, Floats
from tests.scale.cluster import Dask

PIECE = replace(data.TALL, rows=100_000)


def cases(run: Run) -> Cases:
    yield "lasso-cv, 10,000,000×100 from Parquet", partial(_streamed, run)
    for kind in ("lasso-cv", "ridge"):
        yield f"{kind} over HTTP, {data.SPARSE}", partial(_sparse, run, kind)
    yield "lasso-cv on Dask, 1,000,000×100", partial(_on_dask, run)


def _streamed(run: Run) -> list[Line]:
    spec = {"type": "lasso-cv"}
    (few_upload, few, _), (upload, many, memory) = (
        _measure(run, partial(_write_pieces, run, pieces), spec) for pieces in (10, 100)
    )
    return [
        within(many, "Riata on 1,000,000 rows", few, 12).noting("training"),
        within(upload, "Riata on 1,000,000 rows", few_upload, 12).noting("upload"),
        under(memory, 1_000).noting("peak of both"),
    ]


def _on_dask(run: Run) -> list[Line]:
    """The cluster has one worker for each core of this machine, so the ratio is its overhead."""
    spec, figures = {"type": "lasso-cv"}, []
    with run.temporary() as folder, closing(Dask(folder, environment())) as dask:
        dask.add_workers(CORES)
        x, y = _write_pieces(run, 10, folder / "table")
        for variables in {"RIATA_DASK_SCHEDULER": dask.address, "RIATA_DASK_MIN_CELLS": "0"}, {}:
            with servers.riata(run, **variables) as riata:
                dataset = riata.post_file("/datasets", folder / "table")["id"]
                check = partial(model_error, spec["type"], x, y)
                side = local(partial(riata.train, dataset, spec), check)
                figures.append(race({"Riata": side}, run.repeats)["Riata"])
    return [within(figures[0], "Riata without Dask", figures[1])]


def _sparse(run: Run, kind: str) -> list[Line]:
    def write(path: Path) -> tuple[Any, Floats]:
        write_svmlight(*run.arrays(data.SPARSE), path)
        return run.arrays(data.SPARSE)

    spec = {"type": kind} | ({"alpha": 1.0} if kind == "ridge" else {})
    upload, training, memory = _measure(run, write, spec | {"target": "label"})
    peak = replace(memory, kkt=training.kkt, note=f"upload {upload}, training {training}")
    return [under(peak, 2_000)]


def _measure(
    run: Run, write: Callable[[Path], tuple[Any, Floats]], spec: dict[str, Any]
) -> tuple[Figure, Figure, Figure]:
    """The time to upload, the time to train, and the service's peak memory."""
    with run.temporary() as folder, servers.riata(run) as riata:
        x, y = write(folder / "table")
        with memory_samples(riata.pid) as memory:
            start = time.perf_counter()
            dataset = riata.post_file("/datasets", folder / "table")["id"]
            uploaded = time.perf_counter()
            model = riata.train(dataset, spec)
            trained = time.perf_counter()
    training = Figure(trained - uploaded, kkt=model_error(spec["type"], x, y, model))
    return Figure(uploaded - start), training, Figure(max(memory), "MB")


def _write_pieces(run: Run, pieces: int, path: Path) -> tuple[Floats, Floats]:
    """Gives a few rows with the covariance of them all, which is all that a KKT error needs."""
    shape = PIECE.scaled(run.scale)
    products = np.zeros((shape.columns + 2, shape.columns + 2))
    schema = data.frame(*data.arrays(shape, run.seed, 0)).to_arrow().schema
    with pq.ParquetWriter(path, schema, compression="none", use_dictionary=False) as writer:
        for piece in range(pieces):
            x, y = data.arrays(shape, run.seed, piece)
            writer.write_table(data.frame(x, y).to_arrow())
            block = np.column_stack([np.ones(len(y)), x, y])
            products += block.T @ block
    means = products[0, 1:] / products[0, 0]
    root = np.linalg.cholesky(products[1:, 1:] / products[0, 0] - np.outer(means, means)).T
    stand_ins = np.vstack([root, -root]) * np.sqrt(len(root))
    return stand_ins[:, :-1], stand_ins[:, -1]
