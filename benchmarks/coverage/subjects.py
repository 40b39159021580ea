"""Tables of each kind, stored in one service, with a column for every role that a spec can give."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks import data, servers
from benchmarks.data import Shape
from benchmarks.formats import write_svmlight
from benchmarks.run import Run

TALL = Shape(50_000, 40, 10)
TENFOLD = replace(TALL, rows=10 * TALL.rows)
DENSE = {
    "small": data.SMALL,
    "square": Shape(2_000, 400, 20),
    "wide": Shape(100, 5_000, 10),
    "tall": TALL,
    "tenfold": TENFOLD,
}
CATEGORICAL, LEVELS = Shape(20_000, 10, 5), 1_000
SPARSE = Shape(10_000, 10_000, 20, entries_a_row=20)
ROLES = (
    *("w", "shift", "team", "day", "split", "code", "gappy"),
    *("y2", "price", "grade", "churn", "claims"),
)


class NotApplicable(Exception):
    """The table lacks what the feature needs."""


@dataclass
class Subject:
    server: servers.Server
    folder: Path  # for scratch files
    file: Path
    target: str = "y"
    table: pl.DataFrame | None = None  # None for a sparse table, and for the caller's own

    @cached_property
    def stored(self) -> dict[str, Any]:
        return self.server.post_file("/datasets", self.file)

    @property
    def rows(self) -> pl.DataFrame:
        """The features and the target."""
        if self.table is None:
            raise NotApplicable
        return self.table.drop(ROLES)

    def spec(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """A lasso-cv unless told otherwise, which leaves out the roles that it does not name."""
        words = set(_words(fields))
        needed = words & {*ROLES, "x1"}
        if needed - {column["name"] for column in self.stored["columns"]}:
            raise NotApplicable
        unused = [] if self.table is None else [role for role in ROLES if role not in words]
        given = {name: value for name, value in fields.items() if name != "with"}
        exclude = {} if "features" in fields else {"exclude": unused}
        return {"type": "lasso-cv", "target": self.target, **exclude, **given}

    def new_model(self, fields: Mapping[str, Any]) -> str:
        return self.server.train(self.stored["id"], self.spec(fields))["id"]

    @cached_property
    def model(self) -> str:
        """For what stores nothing, and so need not have a new model each time."""
        return self.new_model({"name": "shared"})


@contextmanager
def subjects(run: Run) -> Iterator[dict[str, Subject]]:
    server = run.shared(servers.riata)
    tables = {name: data.frame(*run.arrays(shape)) for name, shape in DENSE.items()}
    plain = data.frame(*run.arrays(CATEGORICAL))
    tables["categorical"] = data.with_category(plain, LEVELS, run.seed)
    with run.temporary() as folder:
        found = {}
        for name, table in tables.items():
            found[name] = Subject(
                server, folder, folder / name, table=(full := _with_roles(table, run.seed))
            )
            full.write_parquet(folder / name)
        write_svmlight(*run.arrays(SPARSE), folder / "sparse")
        found["sparse"] = Subject(server, folder, folder / "sparse", "label")
        yield found | {
            Path(f).name: Subject(server, folder, Path(f), target) for f, target in run.tables
        }


def _with_roles(table: pl.DataFrame, seed: int) -> pl.DataFrame:
    random, rows, y = np.random.default_rng(seed), table.height, table["y"].to_numpy()
    noisy = y + y.std() * random.standard_normal(rows)
    return table.with_columns(
        w=random.uniform(0.5, 2, rows),
        shift=random.standard_normal(rows),
        team=random.integers(20, size=rows),
        day=random.integers(365, size=rows),
        split=random.random(rows) < 0.75,
        y2=noisy,
        price=np.exp(noisy / y.std()),
        grade=np.array(["low", "mid", "high"])[noisy.argsort().argsort() * 3 // rows],
        code=random.integers(10, size=rows),
        gappy=pl.Series(np.where(random.random(rows) < 0.1, np.nan, noisy), nan_to_null=True),
        churn=np.where(noisy > np.median(noisy), "yes", "no"),
        claims=random.poisson(np.exp((noisy - noisy.mean()) / noisy.std() / 2)),
    )


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for inner in [*value, *value.values()] if isinstance(value, Mapping) else value:
            yield from _words(inner)
