"""Finding whether appended rows repeat a batch that the table already holds.

A batch's fingerprint is the sum of its rows' hashes, so neither the file's format nor the order of
its rows or columns matters, and a running sum finds the batch inside a longer export.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from service.tables.table import Part, Table

# Fewer distinct rows than this could recur inside a longer batch by chance.
_FEWEST_DISTINCT = 10


def find_repeat(table: Table, stored: dict[str, Any]) -> tuple[range | None, dict[str, Any]]:
    """Gives the earlier rows that the last batch repeats, if any, and the fingerprints to store.

    `stored` is what the last append gave. An earlier batch is read only if it has no fingerprint
    there, and is no longer than the last.
    """
    *earlier, (_, new_parts) = _batches(table)
    hashes = _row_hashes(table, new_parts)
    sums = np.concatenate([np.zeros(1, np.uint64), hashes.cumsum()])
    known = dict(stored["batches"]) if stored.get("hash") == _hash_in_use() else {}
    repeated = None
    for rows, parts in earlier:
        if repeated or len(rows) > len(hashes):
            continue
        if (key := str(rows.start)) not in known:
            known[key] = int(_row_hashes(table, parts).sum())
        starts = np.flatnonzero(sums[len(rows) :] - sums[: -len(rows)] == np.uint64(known[key]))
        if len(starts) and (
            len(rows) == len(hashes) or _are_varied(hashes[starts[0] :][: len(rows)])
        ):
            repeated = rows
    known[str(table.rows - len(hashes))] = int(sums[-1])
    return repeated, {"hash": _hash_in_use(), "batches": known}


def _batches(table: Table) -> Iterator[tuple[range, list[Part]]]:
    parts, start = iter(table.parts), 0
    for size in table.segments:
        batch, rows = [], 0
        while rows < size:
            batch.append(next(parts))
            rows += batch[-1].rows
        yield range(start, start + size), batch
        start += size


def _row_hashes(table: Table, parts: Sequence[Part]) -> NDArray[np.uint64]:
    names = None if table.sparse else list(table.by_name)
    return np.concatenate([part.stored(names).hash_rows().to_numpy() for part in parts])


def _are_varied(hashes: NDArray[np.uint64]) -> bool:
    return len(np.unique(hashes)) >= _FEWEST_DISTINCT


@cache
def _hash_in_use() -> str:
    """Polars may hash differently in another version or build, which voids old fingerprints."""
    return f"{pl.__version__}:{pl.DataFrame({'x': [0.5], 'y': ['a']}).hash_rows()[0]}"
