"""Keeps predicted rows until they are counted, and samples them when they come too fast."""

from collections.abc import Iterable, Iterator
from random import random

import numpy as np

from service.model.batches import Batch, stacked
from service.model.predictor import Predictor

ROOM = 2**19  # Rows are kept whole until they hold this many values.
_MOST_CELLS = 2**22
_FEWEST_CELLS, _ONE_IN = 256, 64  # A batch that does not fit gives a sample of at least this size.
_TINY_ONE_IN = 8  # Of batches too small to give such a sample, one in so many is kept whole.
_SPARSE_CELLS = 1000

_random = np.random.default_rng()


class RowSample:
    """Holds batches, each weighted by the number of served rows that one of its rows stands for."""

    def __init__(self, predictor: Predictor, room: int = ROOM) -> None:
        self.rows, self.room = 0, room
        self._width = (_SPARSE_CELLS if predictor.encoding.sparse else 0) + predictor.cells
        self._width *= len(predictor.base)
        self._batches: list[Batch] = []
        self._weights: list[float] = []

    def add(self, batch: Batch) -> None:
        self.rows += len(batch.places)
        self._keep(batch, 1.0)

    def watching(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self.add(batch)
            yield batch

    def merge(self, other: "RowSample") -> None:
        self.rows += other.rows
        for batch, weight in zip(other._batches, other._weights, strict=True):
            self._keep(batch, weight)

    def joined(self) -> Batch | None:
        """Gives the rows as one batch, whose `weights` are those of the sample."""
        if not self._batches:
            return None
        inputs, places, offsets, *_ = zip(*self._batches, strict=True)
        weights = np.repeat(self._weights, list(map(len, places)))
        shifts = None if offsets[0] is None else np.concatenate(offsets)
        return Batch(stacked(inputs), range(len(weights)), shifts, weights)

    def _keep(self, batch: Batch, weight: float) -> None:
        rows = len(batch.places)
        if self.room < -_MOST_CELLS:
            return
        if self.room <= 0 and weight * rows * self._width <= _FEWEST_CELLS:
            if random() * _TINY_ONE_IN >= 1:
                return
            weight *= _TINY_ONE_IN
        elif rows * self._width > self.room:
            room = max(self.room, _FEWEST_CELLS) // self._width
            if (size := max(1, room, rows // _ONE_IN)) < rows:
                # One row from each of `size` equal stretches is quick to draw, and unbiased.
                chosen = ((np.arange(size) + _random.random(size)) * (rows / size)).astype(int)
                offsets = None if batch.offsets is None else batch.offsets[chosen]
                batch = Batch(batch.inputs.take(chosen), range(size), offsets)
                rows, weight = size, weight * rows / size
        self.room -= max(rows * self._width, _FEWEST_CELLS)  # A batch has a cost of its own.
        self._batches.append(batch)
        self._weights.append(weight)
