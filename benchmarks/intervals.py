"""Measures how many held-out rows of a table a running service's 90% intervals cover."""

import argparse
import json
from collections import defaultdict

import numpy as np
import polars as pl

from riata import Client
from solvers import Mask

_TYPES = ("ols", "ridge-cv", "lasso-cv")
_LEVEL, _HELD_OUT = 0.9, 0.25


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("url", "file", "target"):
        parser.add_argument(name)
    parser.add_argument("--blank", nargs="*", default=[], help="columns to blank, one at a time")
    parser.add_argument("--unseen", help="a category, of which a quarter of the levels is held out")
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--spec", type=json.loads, help="a spec, in place of the three usual ones")
    asked = parser.parse_args()
    table = pl.read_csv(asked.file, infer_schema=False).drop_nulls(asked.target)
    with Client(asked.url) as client:
        for spec in [asked.spec] if asked.spec else [{"type": kind} for kind in _TYPES]:
            found = _coverage(client, table, spec | {"target": asked.target}, asked)
            shares = (f"{name}: {np.mean(hits):.0%}" for name, hits in found.items())
            print(spec["type"], *shares, sep=", ")


def _coverage(
    client: Client, table: pl.DataFrame, spec: dict[str, str], asked: argparse.Namespace
) -> dict[str, list[bool]]:
    def covered(model: str, rows: pl.DataFrame) -> Mask:
        """In the order of the predictions."""
        answer = client.predict(model, rows.write_csv().encode(), interval=_LEVEL)
        y = rows[asked.target].cast(float).to_numpy()
        inside = (np.array(answer["lower"]) <= y) & (y <= np.array(answer["upper"]))
        return inside[np.argsort(np.array(answer["predictions"]))]

    def split(test: Mask) -> tuple[str, pl.DataFrame]:
        model = client.train(table.filter(~test).write_csv().encode(), spec)
        return model["id"], table.filter(test)

    found: dict[str, list[bool]] = defaultdict(list)
    for seed in range(asked.splits):
        random = np.random.default_rng(seed)
        model, rows = split(random.permutation(table.height) < _HELD_OUT * table.height)
        for fifth, hits in enumerate(np.array_split(covered(model, rows), 5), 1):
            found[f"fifth {fifth}"].extend(hits)
        for name in asked.blank:
            found[f"no {name}"].extend(covered(model, rows.with_columns(pl.lit(None).alias(name))))
        if asked.unseen:
            codes = table[asked.unseen].rank("dense").to_numpy() - 1
            new = random.permutation(codes.max() + 1) < _HELD_OUT * codes.max()
            found[f"unseen {asked.unseen}"].extend(covered(*split(new[codes])))
    return found


if __name__ == "__main__":
    main()
