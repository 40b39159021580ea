"""SQL for curves, date parts and interactions. Each is a CASE on the rows of its axes."""

from collections.abc import Sequence

import numpy as np

from service.model.exports.formula import MISSING, Formula
from service.model.exports.sql_cells import Cells
from service.model.exports.sql_dates import date_part
from service.model.exports.sql_syntax import case, let, literal, switch, total
from service.terms.axes import Axis, LevelAxis, Segments
from service.terms.piecewise import Piecewise
from solvers import Floats

_PIECES_AT_ONCE = 100  # whose axes stay well within a database's limit on columns


def piecewise_parts(formula: Formula, cells: Cells, output: int) -> list[str]:
    """Expressions whose sum is what the pieces add to one output."""
    pieces = [each for each in formula.piecewise if each.coefficients[..., output].any()]
    return [
        _sum(formula, cells, pieces[start : start + _PIECES_AT_ONCE], output)
        for start in range(0, len(pieces), _PIECES_AT_ONCE)
    ]


def _sum(formula: Formula, cells: Cells, pieces: list[Piecewise], output: int) -> str:
    """Each cell is read once. Axis 3 then has its row in `c.r3`, and its number in `c.u3`."""
    values: dict[str, str] = {}  # the name of each expression
    axes = dict.fromkeys(axis for piece in pieces for axis in piece.axes)
    numbering, located = {axis: number for number, axis in enumerate(axes)}, {}
    for axis, number in numbering.items():
        value = "c." + values.setdefault(_value(formula, cells, axis), f"x{len(values)}")
        located[f"r{number}"] = _row(axis, value, cells)
        if isinstance(axis, Segments):
            ends = ((axis.low, "<"), (axis.high, ">"))
            clips = [
                (f"{value} {sign} {literal(end)}", literal(end))
                for end, sign in ends
                if np.isfinite(end)
            ]
            located[f"u{number}"] = case(*clips, otherwise=value) if clips else value
    parts = [
        _table(
            [(axis, numbering[axis]) for axis in piece.axes], piece.coefficients[..., output], []
        )
        for piece in pieces
    ]
    # A CASE gives 0 for a row that it does not list, so these carry an unreadable cell's NULL.
    parts += [f"0 * c.r{number}" for number in numbering.values()]
    return let(total(parts), {name: value for value, name in values.items()}, located, once=True)


def _value(formula: Formula, cells: Cells, axis: Axis) -> str:
    if isinstance(axis, LevelAxis):
        return cells.effect(formula.code_lookup(axis), 0)
    number = formula.axis_number(axis)
    if isinstance(axis, Segments):
        return cells.number(number)
    return cells.clock_seconds(number, axis.clock)


def _row(axis: Axis, value: str, cells: Cells) -> str:
    unknown = str(axis.size - 1)
    missing = (f"{value} = {literal(MISSING)}", unknown)
    if isinstance(axis, Segments):
        below = [
            (f"{value} < {literal(x)}", str(row)) for row, x in enumerate(axis.breaks.tolist())
        ]
        return case(missing, *below, (f"{value} IS NOT NULL", str(len(below))))
    rows = {code: row for row, code in enumerate(axis.codes.tolist())}
    if isinstance(axis, LevelAxis):
        return case((f"{value} IS NOT NULL", switch(value, rows, unknown)))
    part = date_part(value, axis.part, cells.query.dialect)
    return case(missing, (f"{value} IS NOT NULL", switch(part, rows, unknown)))


def _table(axes: Sequence[tuple[Axis, int]], coefficients: Floats, distances: list[str]) -> str:
    """`distances` are those on the axes that outer CASEs have already settled."""
    if not axes:
        terms = [
            " * ".join(
                [literal(float(value)), *(d for d, n in zip(distances, powers, strict=True) if n)]
            )
            for powers, value in np.ndenumerate(coefficients)
            if value
        ]
        return " + ".join(terms)
    (axis, number), branches = axes[0], ""
    for row in np.flatnonzero(coefficients.reshape(axis.size, -1).any(axis=1)).tolist():
        origin = float(axis.row_origins[row]) if isinstance(axis, Segments) else 0.0
        distance = f"(c.u{number} - {literal(origin)})"
        value = _table(axes[1:], coefficients[row], [*distances, distance])
        branches += f"\n      WHEN {row} THEN {value}"
    return f"CASE c.r{number}{branches} ELSE 0 END"
