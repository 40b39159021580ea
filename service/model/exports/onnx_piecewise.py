"""ONNX nodes for curves, date parts and interactions. Each gathers from a table of coefficients."""

import numpy as np
from onnx import TensorProto

from service.model.exports.formula import MISSING
from service.model.exports.onnx_graph import Graph
from service.terms.axes import MICROSECONDS_A_MINUTE, DateAxis, LevelAxis, Segments, cycle_of
from service.terms.inputs import MICROSECONDS_A_DAY
from service.terms.piecewise import Piecewise

# An axis's row, of the shape [rows], and any distance, of the shape [rows, 1].
Located = tuple[str, str | None]


def piecewise_value(graph: Graph, piece: Piecewise, locations: list[Located]) -> str:
    sizes = [axis.size for axis in piece.axes]
    cell = locations[0][0]
    for size, (row, _) in zip(sizes[1:], locations[1:], strict=True):
        cell = graph("Add", graph("Mul", cell, [size]), row)
    table = piece.coefficients.reshape(-1, *piece.coefficients.shape[len(sizes) :])

    def polynomial(table: np.ndarray, distances: list[str | None]) -> str:
        if not distances:
            return graph("Gather", table, cell, axis=0)
        value = polynomial(table[:, 0], distances[1:])
        if distances[0] is None:
            return value
        slope = polynomial(table[:, 1], distances[1:])
        return graph("Add", value, graph("Mul", slope, distances[0]))

    return polynomial(table, [distance for _, distance in locations])


def locate_number(graph: Graph, axis: Segments, value: str) -> Located:
    """An unreadable value is NaN, and so is its distance."""
    missing = graph("Equal", value, [MISSING])
    passed = graph("Cast", graph("GreaterOrEqual", value, axis.edges), to=TensorProto.INT64)
    row = graph("Where", missing, [axis.size - 1], graph("ReduceSum", passed, [1]))
    for beyond, end in (("Less", axis.low), ("Greater", axis.high)):
        value = graph("Where", graph(beyond, value, [end]), [end], value)
    distance = graph("Sub", value, graph("Gather", axis.row_origins, row))
    return graph("Reshape", row, [-1]), graph("Where", missing, [0.0], distance)


def locate_level(graph: Graph, axis: LevelAxis, effect_row: str) -> Located:
    """`effect_row` is the row among the category's effects, whose first is the unseen level's."""
    return graph("Gather", np.roll(axis.row_of, 1), effect_row), None


def locate_part(graph: Graph, axis: DateAxis, days: str, offset: str | None) -> tuple[Located, str]:
    """The location, and a value that is NaN for an unreadable date or offset and otherwise 0."""
    missing, (tick, values) = graph("Equal", days, [MISSING]), cycle_of(axis.part)
    moment = graph("Round", graph("Mul", days, [float(MICROSECONDS_A_DAY)]))
    if offset:
        moment = graph("Add", moment, graph("Mul", offset, [float(MICROSECONDS_A_MINUTE)]))
    moment = graph("Where", missing, [0.0], moment)
    ticks = graph("Cast", graph("Floor", graph("Div", moment, [float(tick)])), to=TensorProto.INT64)
    phase = graph("Where", missing, [len(values)], graph("Mod", ticks, [len(values)]))
    row = graph("Cast", graph("Gather", axis.row_of_tick, phase), to=TensorProto.INT64)
    return (graph("Reshape", row, [-1]), None), graph("Mul", moment, [0.0])
