"""Training rows, in parts that load on demand, so that memory follows the columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import accumulate, compress, pairwise
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from solvers.arrays import Floats, Indices, Mask, take_rows
from solvers.threads import on_threads

T = TypeVar("T")
Mapper = Callable[[Sequence[Callable[[], Any]]], Iterator[Any]]


@dataclass(frozen=True)
class Block:
    """A block holds some rows. Its terms are the columns of `dense`, then those of `sparse`."""

    dense: Floats  # (rows, terms) in either memory order; NaN stands for the training mean
    y: Floats  # (rows, outputs), finite
    weight: Floats | None = None  # finite and not negative
    sparse: sp.csr_array | None = None
    offset: Floats | None = None  # added to a family's linear predictor; squared error takes none
    event: Floats | None = None  # Cox: 1 where `y` is the time of an event, 0 where it is censored

    @property
    def weights(self) -> Floats:
        """Gives the weights, which are 1 where there are none."""
        return np.ones(len(self.y)) if self.weight is None else self.weight

    def densified(self) -> "Block":
        """Gives the same rows, with the sparse terms among the dense ones."""
        if self.sparse is None:
            return self
        dense = self.sparse.toarray()
        if self.dense.size:
            dense = np.hstack([self.dense, dense])
        return replace(self, dense=dense, sparse=None)

    def take(self, rows: Indices | slice) -> "Block":
        rest = (self.weight, self.sparse, self.offset, self.event)
        taken = (None if values is None else values[rows] for values in rest)
        return Block(take_rows(self.dense, rows), self.y[rows], *taken)


@dataclass(frozen=True)
class Rows:
    """`parts[i]()` loads `sizes[i]` rows. `mapper` runs calls and yields their results in order."""

    parts: Sequence[Callable[[], Block]]
    sizes: Sequence[int]
    dense_terms: int
    sparse_terms: int = 0
    outputs: int = 1
    categories: Sequence[slice] = ()  # runs of terms that each hold every level of one category
    mapper: Mapper = on_threads
    indicators: int = 0  # how many of a row's sparse terms are set by its categories

    @property
    def count(self) -> int:
        return sum(self.sizes)

    @property
    def terms(self) -> int:
        return self.dense_terms + self.sparse_terms

    def split(self, values: Any) -> list[Any]:
        """Cuts an array with one value a row into one array a part."""
        return [values[start:stop] for start, stop in pairwise(accumulate(self.sizes, initial=0))]

    def map(self, work: Callable[..., T], *per_row: Any) -> Iterator[T]:
        """Calls `work(block, *values)` for each part that has rows, with its share of `per_row`."""
        shares = zip(self.sizes, self.parts, *map(self.split, per_row), strict=True)
        return self.mapper([partial(_apply, work, *share) for size, *share in shares if size])

    def reweighted(self, factors: Floats) -> "Rows":
        """Multiplies each row's weight by a factor, and drops the rows whose factor is 0."""
        shares = self.split(factors)
        parts = [partial(_reweight, *pair) for pair in zip(self.parts, shares, strict=True)]
        return replace(self, parts=parts, sizes=[int(np.count_nonzero(share)) for share in shares])

    def transformed(self, change: Callable[[Block], Block]) -> "Rows":
        """Gives the rows with each block changed as it loads."""
        return replace(self, parts=[partial(_apply, change, part) for part in self.parts])

    def selected(self, mask: Mask) -> "Rows":
        shares = self.split(mask)
        parts = [partial(_select, *pair) for pair in zip(self.parts, shares, strict=True)]
        return replace(self, parts=parts, sizes=[int(np.count_nonzero(share)) for share in shares])

    def joined(self, least: int) -> "Rows":
        """Joins parts until each has `least` rows. The larger parts are taken one at a time."""
        batches, start, count = [], 0, 0
        for stop, size in enumerate(self.sizes, 1):
            count += size
            if count >= least or (count and stop == len(self.sizes)):
                span = slice(start, stop)
                batches.append(replace(self, parts=self.parts[span], sizes=self.sizes[span]))
                start, count = stop, 0
        parts, sizes = [batch.load for batch in batches], [batch.count for batch in batches]
        return replace(self, parts=parts, sizes=sizes, mapper=partial(on_threads, threads=1))

    def load(self) -> Block:
        """Gives all the rows at once, for solvers that need them in memory."""
        blocks = list(on_threads(list(compress(self.parts, self.sizes))))
        if len(blocks) == 1:
            return blocks[0]

        def joined(field: str) -> Any:
            arrays = [getattr(block, field) for block in blocks]
            if arrays[0] is None:
                return None
            return sp.vstack(arrays, "csr") if field == "sparse" else np.concatenate(arrays)

        return Block(*(joined(field.name) for field in fields(Block)))


def rows_of(
    x: Any,
    y: Floats,
    weight: Floats | None = None,
    offset: Floats | None = None,
    event: Floats | None = None,
) -> Rows:
    """Rows from arrays in memory; `x` is dense or sparse."""
    y = np.asarray(y, dtype=float).reshape(len(y), -1)
    if sp.issparse(x):
        block = Block(np.empty((len(y), 0)), y, weight, sp.csr_array(x, dtype=float))
    else:
        block = Block(np.asarray(x, dtype=float), y, weight)
    block, dense_terms = replace(block, offset=offset, event=event), block.dense.shape[1]
    return Rows([lambda: block], [len(y)], dense_terms, x.shape[1] - dense_terms, y.shape[1])


def _apply(work: Callable[..., T], part: Callable[[], Block], *values: Any) -> T:
    return work(part(), *values)


def _select(part: Callable[[], Block], mask: Mask) -> Block:
    return part().take(np.flatnonzero(mask))


def _reweight(part: Callable[[], Block], factors: Floats) -> Block:
    kept = np.flatnonzero(factors)
    block = part().take(kept)
    return replace(block, weight=factors[kept] * (1.0 if block.weight is None else block.weight))
