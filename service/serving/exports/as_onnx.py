"""A model as an ONNX graph in float64."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from service.serving.exports.formula import Formula, Lookup, Number
from service.serving.uncertainty import State
from service.tables.encoding.encoding import distinct_names

_ML = "ai.onnx.ml"
_OPSETS = [helper.make_opsetid("", 20), helper.make_opsetid(_ML, 4)]
_RESULTS = ["prediction", "scores", "probabilities"]


class _Graph:
    """Each call adds a node and gives the name of its result. An array stands for a constant."""

    def __init__(self, columns: list[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self._taken = set(columns)

    def input(self, name: str, kind: int = TensorProto.DOUBLE, width: int = 1) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["rows", width]))
        return name

    def __call__(self, operator: str, *operands: Any, results: int = 1, **attributes: Any) -> str:
        names = [item if isinstance(item, str) else self._constant(item) for item in operands]
        outputs = [self._fresh() for _ in range(results)]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs[0]

    def _constant(self, values: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(values), self._fresh()))
        return self.constants[-1].name

    def _fresh(self) -> str:
        name = f"_{len(self._taken)}"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


def as_onnx(formula: Formula, calibration: State | None) -> bytes:
    """The input is one [rows, features] tensor `X`, or one tensor a column if any holds text."""
    columns = [column.name for column in formula.predictor.required]
    graph, outputs = _Graph(columns), []
    results = _results(graph, formula, _scores(graph, formula, columns), calibration)
    names = distinct_names([*columns, *_RESULTS])[len(columns) :]
    for name, (value, kind, shape) in zip(names, results, strict=False):
        graph.nodes.append(helper.make_node("Identity", [value], [name]))
        outputs.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))
    body = helper.make_graph(graph.nodes, "riata", graph.inputs, outputs, graph.constants)
    model = helper.make_model(body, opset_imports=_OPSETS, ir_version=9, producer_name="riata")
    return model.SerializeToString()


def _scores(graph: _Graph, formula: Formula, columns: list[str]) -> str:
    text = {lookup.column for lookup in formula.lookups if not lookup.numeric}
    words = {number.column.name: number.spellings for number in formula.numbers if number.spellings}
    text.update(words)
    place_of = {name: place for place, name in enumerate(columns)}
    for name in columns if text else ():
        graph.input(name, TensorProto.STRING if name in text else TensorProto.DOUBLE)
    matrix = None if text else graph.input("X", width=len(columns))

    def numbers(*names: str) -> str:
        if matrix is None:
            values = [_truth(graph, name, words[name]) if name in words else name for name in names]
            return graph("Concat", *values, axis=1)
        return graph("Gather", matrix, [place_of[name] for name in names], axis=1)

    parts = []
    if formula.numbers:
        values = numbers(*(number.column.name for number in formula.numbers))
        terms = _imputed(graph, values, formula.numbers)
        for sides in formula.polynomial.stages if formula.polynomial else ():
            products = graph("Mul", *(graph("Gather", terms, side, axis=1) for side in sides))
            terms = graph("Concat", terms, products, axis=1)
        parts.append(graph("MatMul", graph("Sub", terms, formula.centres), formula.weights))
    for lookup in formula.lookups:
        values = numbers(lookup.column) if lookup.numeric else lookup.column
        parts.append(_lookup(graph, graph("Reshape", values, [-1]), lookup))
    if offset := formula.predictor.target.offset:
        parts.append(numbers(offset))
    return graph("Add", graph("Sum", *parts), formula.base)


def _imputed(graph: _Graph, values: str, numbers: list[Number]) -> str:
    missing, blanks = graph("IsNaN", values), [number.missing_numbers for number in numbers]
    for turn in range(max(map(len, blanks))):
        blank = [own[turn] if turn < len(own) else np.nan for own in blanks]
        missing = graph("Or", missing, graph("Equal", values, blank))
    filled = graph("Where", missing, [number.fill for number in numbers], values)
    return graph("Sub", filled, [number.shift for number in numbers])


def _truth(graph: _Graph, column: str, spellings: dict[str, float]) -> str:
    """A boolean that the data spells in words, as 0, 1 or NaN."""
    rows = {word: 1 + int(value) for word, value in spellings.items()}
    lookup = Lookup(column, False, rows, 0, np.array([[np.nan], [0.0], [1.0]]))
    return _lookup(graph, graph("Reshape", column, [-1]), lookup)


def _lookup(graph: _Graph, values: str, lookup: Lookup) -> str:
    rows = lookup.rows | ({np.nan: lookup.missing_row} if lookup.numeric else {})
    if not lookup.numeric:
        # Splitting no times trims spaces. The extra word keeps a column of blanks one wide.
        padded = graph("Concat", values, np.array(["x"], object), axis=0)
        trimmed = graph("Reshape", graph("StringSplit", padded, maxsplit=0, results=2), [-1])
        values = graph("Slice", trimmed, [0], [-1])
    keys = np.array(list(rows), float if lookup.numeric else object)
    places = graph(
        "LabelEncoder",
        values,
        domain=_ML,
        keys_tensor=numpy_helper.from_array(keys),
        values_tensor=numpy_helper.from_array(np.array(list(rows.values()), np.int64)),
        default_tensor=numpy_helper.from_array(np.zeros(1, np.int64)),
    )
    return graph("Gather", lookup.effects, places, axis=0)


def _results(
    graph: _Graph, formula: Formula, scores: str, calibration: State | None
) -> list[tuple[str, int, list[int]]]:
    """Each is a value, its type, and its shape past the rows."""
    target, width = formula.predictor.target, len(formula.base)
    if target.classes is None:
        values = graph("Exp", scores) if target.transform else scores
        values = graph("Sub", values, [1.0]) if target.transform == "log1p" else values
        return [(values, TensorProto.DOUBLE, [width])]
    labels = np.array(target.classes, object if isinstance(target.classes[0], str) else None)
    by_class = graph("Mul", scores, [-1.0, 1.0]) if width == 1 else scores
    chosen = graph("Gather", labels, graph("ArgMax", by_class, axis=1, keepdims=0))
    results = [(chosen, int(helper.np_dtype_to_tensor_dtype(labels.dtype)), list[int]())]
    results.append((scores, TensorProto.DOUBLE, [width]))
    if calibration is not None:
        logits = graph("Add", graph("Mul", by_class, [calibration["slope"]]), calibration["shifts"])
        results.append((graph("Softmax", logits, axis=1), TensorProto.DOUBLE, [len(labels)]))
    return results
