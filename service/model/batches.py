"""Reads a table's rows as a model's inputs, a few at a time."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy.sparse as sp

from service.errors import Invalid
from service.model.predictor import Predictor
from service.tables.reading.names import near_names
from service.tables.reading.types.scalars import quote
from service.tables.table import Part, Table
from service.terms.inputs import Inputs
from service.terms.survey import masked_parts
from service.wording import listed
from solvers import Floats, Indices, Mask

_BATCH_CELLS = 2**19
_FILLED_CELLS = 2**22
_INDEXED = re.compile(r"x\d{1,9}")


class Batch(NamedTuple):
    inputs: Inputs
    places: Indices | range  # of its rows in the whole request, from 0
    offsets: Floats | None = None
    weights: Floats | None = None
    actual: pl.DataFrame | None = None  # holds the target

    def starting_at(self, start: int) -> "Batch":
        """Numbers the batch as if `start` rows come before it."""
        return self._replace(places=np.asarray(self.places) + start) if start else self

    def take(self, rows: Indices | slice) -> "Batch":
        places = np.asarray(self.places)[rows]
        offsets, weights, actual = (None if item is None else item[rows] for item in self[2:5])
        return Batch(self.inputs.take(rows), places, offsets, weights, actual)  # type: ignore[arg-type]

    def split(self, row_cells: int) -> Iterable["Batch"]:
        """Splits into batches whose arrays stay small, given what one row costs."""
        most = max(1, _BATCH_CELLS // row_cells)
        if len(self.places) <= most:
            return (self,)
        whole = self._replace(places=np.asarray(self.places))
        return (whole.take(slice(at, at + most)) for at in range(0, len(self.places), most))


def stacked(pieces: Sequence[Inputs]) -> Inputs:
    """Joins the rows of several `Inputs`, end to end."""
    if len(pieces) == 1:
        return pieces[0]
    numbers, codes, sparse, offsets = zip(*pieces, strict=True)
    joined = Inputs(np.concatenate(numbers), np.concatenate(codes))
    if sparse[0] is not None:
        joined = joined._replace(sparse=sp.vstack(sparse, "csr"))
    if all(each is None for each in offsets):
        return joined
    pairs = zip(numbers, offsets, strict=True)
    minutes = [np.zeros(n.shape, np.int16) if each is None else each for n, each in pairs]
    return joined._replace(utc_offsets=np.concatenate(minutes))


def batches(predictor: Predictor, table: Table, weighted: bool = False) -> Iterator[Batch]:
    return (load() for load in loaders(predictor, table, weighted=weighted))


def loaders(
    predictor: Predictor,
    table: Table,
    mask: Mask | None = None,
    *,
    actual: bool = False,
    weighted: bool = False,
) -> list[Callable[[], Batch]]:
    """Returns a loader for each part. Weights are read where asked for, if the table has them."""
    target = predictor.target
    weighted = weighted and target.weight in table.by_name
    extras = [*target.names, target.event] if actual else []
    extras += [*target.offset_columns, target.weight if weighted else None]
    names = list(dict.fromkeys(filter(None, extras)))
    # A sparse file leaves out what is zero, whole columns included.
    features = predictor.encoding.features
    lacking = set() if table.sparse else set(features) - table.by_name.keys()
    omitted = lacking and lacking & predictor.unused
    if omitted:  # Filling them in widens the rows, so fewer are read at a time.
        table = _in_parts_of(table, max(1, _FILLED_CELLS // len(features)))
        features = [name for name in features if name not in omitted]
    require(table, [*(f for f in features if not (table.sparse and _INDEXED.fullmatch(f))), *names])

    def load(part: Part, start: int, keep: Mask) -> Batch:
        frame = part.load(names) if names else pl.DataFrame()
        if actual:
            target.check_domain(frame, start, keep)
        batch = Batch(
            predictor.encoding.read_without(part, omitted)
            if omitted
            else predictor.encoding.read(part),
            np.arange(start, start + part.rows),
            target.offsets(frame, start, keep),
            target.weights(frame, start, keep) if weighted else None,
            frame if actual else None,
        )
        return batch if keep.all() else batch.take(np.flatnonzero(keep))

    return [partial(load, *part) for part in masked_parts(table, mask)]


def _in_parts_of(table: Table, most: int) -> Table:
    def piece(part: Part, start: int) -> pl.DataFrame:
        return part.stored().slice(start, most)

    parts = (
        Part(min(most, part.rows - start), partial(piece, part, start))
        for part in table.parts
        for start in range(0, part.rows, most)
    )
    return replace(table, parts=tuple(parts))


def require(table: Table, names: list[str]) -> None:
    if lacking := [name for name in names if name not in table.by_name]:
        subject = "column" if len(lacking) == 1 else "columns"
        detail = (
            f"The rows lack the {subject} {listed(lacking)}, which the model needs. Add the "
            f"{subject}, and leave a feature's value null or empty where it is unknown."
        )
        known = set(names)
        near = near_names((name for name in table.by_name if name not in known), lacking)
        for found, (meant, *_) in islice(near.items(), 3):
            detail += f" Is {quote(found)} meant to be {quote(meant)}?"
        raise Invalid("missing_column", detail, lacking[0])
    table.require(names)
