"""Functions of one or two columns that are tables of constant or linear pieces."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from service.terms.axes import Axis, Segments
from service.terms.inputs import Inputs
from solvers import Floats, Indices


class Piecewise(NamedTuple):
    """Adds the polynomial in its axes' distances that their rows choose.

    On two axes of numbers, that is c₀₀ + c₁₀·s + c₀₁·t + c₁₁·s·t. Other axes have no distance.
    """

    axes: Sequence[Axis]
    coefficients: Floats  # (each axis's rows, ..., each axis's powers, ..., outputs)


class PiecewiseSet:
    """Evaluates many pieces together, so that one row costs few calls however many there are."""

    def __init__(self, pieces: Sequence[Piecewise]) -> None:
        axes = dict.fromkeys(axis for piece in pieces for axis in piece.axes)
        segments = [axis for axis in axes if isinstance(axis, Segments)]
        self._others = [axis for axis in axes if not isinstance(axis, Segments)]
        self._positions = np.array([axis.position for axis in segments], int)
        self._low, self._high = np.reshape([(a.low, a.high) for a in segments], (-1, 2)).T
        self._unknown = np.array([axis.size - 1 for axis in segments], int)
        self._breaks = np.full((self._unknown.max(initial=1) - 1, 1, len(segments)), np.inf)
        for place, axis in enumerate(segments):
            self._breaks[: len(axis.breaks), 0, place] = axis.breaks
        self._origins = np.concatenate([[], *(axis.row_origins for axis in segments)])
        self._first_origins = _starts([axis.size for axis in segments])

        # A piece with one axis takes the last place as its second, whose row and distance are 0.
        place_of = {axis: place for place, axis in enumerate([*segments, *self._others])}
        places = [[*(place_of[axis] for axis in piece.axes), -1][:2] for piece in pieces]
        self._first, self._second = np.array(places).T
        self._strides = np.array([each.axes[1].size if each.axes[1:] else 1 for each in pieces])
        tables = list(map(_bilinear, pieces))
        self._first_cells = _starts([table.shape[1] for table in tables])
        self._table = np.concatenate(tables, axis=1)
        # This is roughly how many values one row holds in memory.
        self.cells = len(pieces) * 4 * (1 + self._table.shape[2]) + self._breaks.size // 8

    def __call__(self, inputs: Inputs) -> Floats:
        """The result has the shape (rows, pieces, outputs)."""
        rows, distances = self._locate(inputs)
        cells = self._first_cells + rows[:, self._first] * self._strides + rows[:, self._second]
        value, by_t, by_s, by_both = self._table.take(cells, axis=1)
        s, t = distances[:, self._first, None], distances[:, self._second, None]
        return np.asarray(value + t * by_t + s * (by_s + t * by_both))

    def _locate(self, inputs: Inputs) -> tuple[Indices, Floats]:
        """This is each axis's `locate`, with all the axes of numbers done at once."""
        values, count = inputs.numbers[:, self._positions], len(self._positions)
        shape = len(values), count + len(self._others) + 1
        rows, distances = np.zeros(shape, int), np.zeros(shape, values.dtype)
        missing, passed = np.isnan(values), (values >= self._breaks).sum(axis=0, dtype=np.int16)
        rows[:, :count] = np.where(missing, self._unknown, passed)
        clipped = np.minimum(np.maximum(values, self._low), self._high)
        origins = self._origins[rows[:, :count] + self._first_origins]
        distances[:, :count] = np.where(missing, 0.0, clipped - origins)
        for place, axis in enumerate(self._others, count):
            rows[:, place] = axis.row_of[axis.values(inputs)]
        return rows, distances


def _starts(sizes: list[int]) -> Indices:
    return np.cumsum([0, *sizes])[:-1]


def _bilinear(piece: Piecewise) -> Floats:
    """Gives each cell's c₀₀, c₀₁, c₁₀ and c₁₁, in the shape (4, cells, outputs)."""
    first, second = [*(axis.powers for axis in piece.axes), 1][:2]
    given = piece.coefficients.reshape(-1, first, second, piece.coefficients.shape[-1])
    table = np.zeros((2, 2, len(given), given.shape[-1]))
    table[:first, :second] = given.transpose(1, 2, 0, 3)
    return table.reshape(4, len(given), -1)
