"""Products with the standardised terms, which are held if they are few and streamed if not."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from solvers.arrays import Floats, Indices
from solvers.data.rows import Block, Rows
from solvers.data.scaling import Scaling
from solvers.quadratic import layouts
from solvers.threads import on_threads

BELOW, TIED, ABOVE, NEAR = range(4)  # where a row lies, as seen from a fit


@dataclass(frozen=True)
class Part:
    """Some rows of the columns `[1, dense, sparse − centres]`."""

    dense: Floats
    sparse: sp.csr_array
    centres: Floats

    def times(self, b: Floats) -> Floats:
        dense, sparse = np.split(b[1:], [self.dense.shape[1]])
        product = self.dense @ dense + (b[0] - self.centres @ sparse)
        return product + self.sparse @ sparse if len(sparse) else product

    def sums(self, weights: Floats) -> Floats:
        """Each column's sum under one row of weights, or several."""
        totals = weights.sum(axis=-1, keepdims=True)
        sparse = [weights @ self.sparse - totals * self.centres] if len(self.centres) else []
        return np.concatenate([totals, weights @ self.dense, *sparse], axis=-1)

    def lengths(self) -> Floats:
        """Of each row, about."""
        squares = 1 + np.einsum("ij,ij->i", self.dense, self.dense)
        return np.sqrt(squares + self.sparse.power(2).sum(axis=1) if len(self.centres) else squares)

    def gathered(self, columns: Indices, places: Indices, weight: Floats) -> tuple[Floats, Floats]:
        """Some columns of the rows that are `NEAR`, and their weighted sums in each other place."""
        near, terms, split = np.flatnonzero(places == NEAR), columns - 1, self.dense.shape[1]
        dense, sparse = terms[(terms >= 0) & (terms < split)], terms[terms >= split] - split
        pieces = [np.ones((len(near), int(columns[0] == 0))), self.dense[np.ix_(near, dense)]]
        if len(sparse):
            pieces.append(self.sparse[near][:, sparse].toarray() - self.centres[sparse])
        if len(near) == len(places):
            return np.hstack(pieces), np.zeros((NEAR, len(columns)))
        far = weight * (places == np.arange(NEAR)[:, None])
        return np.hstack(pieces), self.sums(far)[:, columns]


class Design:
    """Keeps a few numbers for each row. `y` is without its offset and less `centre`."""

    def __init__(self, rows: Rows, scaling: Scaling) -> None:
        self.rows, self.scaling, self._held = rows, scaling, None
        few = rows.count * rows.dense_terms <= layouts.MAX_HELD_CELLS or rows.count < rows.terms
        hold = few and rows.mapper is on_threads
        *vectors, parts = zip(*rows.map(partial(_first_pass, scaling, hold)), strict=True)
        self.y, self.weight, self.lengths = map(np.concatenate, vectors)
        self._held = parts if hold else None
        # Unlike a mean and a deviation, these are not thrown by a wild target.
        sample = self.y[:: len(self.y) // 10_000 + 1]
        self.centre = float(np.median(sample)) if scaling.intercept else 0.0
        self.y -= self.centre
        sizes = np.abs(sample - self.centre)
        self.scale = float(
            np.median(sizes[sizes > 0]) if sizes.any() else np.abs(self.y).max() or 1
        )

    def residuals(self, b: Floats) -> Floats:
        return self.y - np.concatenate(list(self._each(partial(Part.times, b=b))))

    def gradient(self, duals: Floats) -> Floats:
        """The loss's negative subgradient in every column."""
        return np.sum(list(self._each(Part.sums, duals * self.weight)), axis=0)

    def gathered(self, columns: Indices, places: Indices) -> tuple[Floats, Floats]:
        near, sums = zip(*self._each(partial(_gather, columns), places, self.weight), strict=True)
        return np.concatenate(near), np.sum(sums, axis=0)

    def _each(self, work: Callable[..., Any], *per_row: np.ndarray) -> Iterator[Any]:
        if self._held is None:
            return self.rows.map(partial(_streamed, self.scaling, work), *per_row)
        shares = ([share for share in self.rows.split(each) if len(share)] for each in per_row)
        return map(work, self._held, *shares)


def _part_of(scaling: Scaling, block: Block) -> Part:
    split = block.dense.shape[1]
    origin, mean, factor = scaling.affine[:, : scaling.terms]
    dense = block.dense - origin[:split]
    if np.isnan(dense.sum()):
        fill = (scaling.moments.origin[:split] - origin[:split]) + scaling.moments.mean[:split]
        np.copyto(dense, fill, where=np.isnan(dense))
    dense -= mean[:split]
    dense *= factor[:split]
    sparse = sp.csr_array((len(dense), 0)) if block.sparse is None else block.sparse.copy()
    sparse.data = sparse.data * factor[split:][sparse.indices]
    return Part(dense, sparse, ((origin + mean) * factor)[split:])


def _first_pass(
    scaling: Scaling, hold: bool, block: Block
) -> tuple[Floats, Floats, Floats, Part | None]:
    part, y = (
        _part_of(scaling, block),
        block.y[:, 0] - (0 if block.offset is None else block.offset),
    )
    return y, scaling.relative_weights(block), part.lengths(), part if hold else None


def _streamed(scaling: Scaling, work: Callable[..., Any], block: Block, *values: Any) -> Any:
    return work(_part_of(scaling, block), *values)


def _gather(columns: Indices, part: Part, places: Indices, weight: Floats) -> tuple[Floats, Floats]:
    return part.gathered(columns, places, weight)
