"""Pipeline steps for curves, date parts and interactions, made of numpy's own functions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import check_array

from service.model.exports.formula import Formula
from service.model.exports.sklearn_cells import call, level_indicators, select, to_floats, union
from service.terms.axes import Axis, DateAxis, LevelAxis, Segments, cycle_of
from service.terms.inputs import MICROSECONDS_A_DAY
from service.terms.piecewise import Piecewise
from solvers import Floats


def piecewise_branch(formula: Formula) -> tuple[Pipeline, Floats]:
    """A pipeline with one column for each piece and output, and the weights that add those up."""
    axes = list(dict.fromkeys(axis for piece in formula.piecewise for axis in piece.axes))
    # Axis i has its row in column 2i and its distance in the next. The last column is all ones.
    located = union([_locate(formula, axis) for axis in axes])
    ones = _apply(np.pad, pad_width=((0, 0), (0, 1)), constant_values=1.0)
    values = [
        _value(piece, np.array([2 * axes.index(axis) for axis in piece.axes]))
        for piece in formula.piecewise
    ]
    weights = np.tile(np.eye(len(formula.base)), (len(values), 1))
    return make_pipeline(located, ones, union(values)), weights


def _value(piece: Piecewise, row_columns: np.ndarray) -> Pipeline:
    shape, count = piece.coefficients.shape, len(piece.axes)
    sizes, outputs = shape[:count], shape[-1]
    powers = np.array(list(np.ndindex(shape[count:])))[:, :-1]  # of each coefficient in a cell
    coefficients = make_pipeline(
        call("take", row_columns, axis=1),
        call("dot", np.array([*sizes[1:], 1.0])),
        call("astype", int),
        _apply(np.take, piece.coefficients.reshape(-1, len(powers)), axis=0),
    )
    factors = np.where(powers, row_columns + 1, -1)
    distances = make_pipeline(call("take", factors, axis=1), call("prod", axis=2))
    return make_pipeline(
        union([coefficients, distances]),
        call("reshape", -1, 2, len(powers) // outputs, outputs),
        call("prod", axis=1),
        call("sum", axis=1),
    )


def _locate(formula: Formula, axis: Axis) -> Pipeline:
    """From a frame to two columns: the row, and the distance or else 0."""
    if isinstance(axis, LevelAxis):
        encoder, effect_rows = level_indicators(formula.code_lookup(axis))
        rows, unknown = np.roll(axis.row_of, 1)[effect_rows], axis.size - 1
        steps = [encoder, call("dot", (rows - unknown)[:, None]), call("__add__", unknown)]
    else:
        on_clock = isinstance(axis, DateAxis) and axis.clock != "utc"
        steps = [
            *to_floats(formula.axis_number(axis).spelling, on_clock),
            _apply(check_array, ensure_all_finite="allow-nan"),
        ]
        if isinstance(axis, Segments):
            return make_pipeline(select([axis.column]), *steps, _segment(axis))
        steps += _part_rows(axis)
    return make_pipeline(select([axis.column]), *steps, call("dot", np.array([[1.0, 0.0]])))


def _segment(axis: Segments) -> Any:
    def row() -> FunctionTransformer:
        return _apply(np.searchsorted, axis.edges, side="right")

    clipped = make_pipeline(call("clip", axis.low, axis.high))
    origin = make_pipeline(row(), _apply(np.take, axis.row_origins))
    distance = make_pipeline(
        union([clipped, origin]), call("dot", np.array([[1.0], [-1.0]])), _apply(np.nan_to_num)
    )
    return union([make_pipeline(row()), distance])


def _part_rows(axis: DateAxis) -> list[FunctionTransformer]:
    tick, values = cycle_of(axis.part)
    return [
        call("__mul__", float(MICROSECONDS_A_DAY)),
        call("round"),
        call("__floordiv__", float(tick)),
        call("__mod__", len(values)),
        _apply(np.nan_to_num, nan=len(values)),
        call("astype", int),
        _apply(np.take, axis.row_of_tick),
    ]


def _apply(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> FunctionTransformer:
    return FunctionTransformer(partial(function, *arguments, **keywords))
