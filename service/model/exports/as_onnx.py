"""A model as an ONNX graph in float64. A cell that cannot be read makes its row's score NaN."""

from functools import cache, partial, reduce
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from service.model.exports.formula import Formula, Logits, Lookup, Number
from service.model.exports.levels import Levels
from service.model.exports.onnx_graph import Graph
from service.model.exports.onnx_piecewise import (
    Located,
    locate_level,
    locate_number,
    locate_part,
    piecewise_value,
)
from service.model.exports.spellings import Spelling, spelling_of
from service.tables.reading.types.scalars import spell
from service.terms.axes import Axis, LevelAxis, Segments
from service.terms.encoding import distinct_names

_ML = "ai.onnx.ml"
_OPSETS = [helper.make_opsetid("", 20), helper.make_opsetid(_ML, 4)]
_RESULTS = ["prediction", "scores", "probabilities"]
_UNREADABLE = -1  # the last row of a table of effects, which holds NaN


def as_onnx(formula: Formula) -> bytes:
    """The input is one [rows, features] tensor `X`, or one tensor a column if any holds text."""
    names = [column.name for column in formula.columns]
    columns = distinct_names([*names, *(f"{name}.utc_offset" for name in formula.zoned_dates)])
    graph, outputs = Graph(columns), []
    results = _results(graph, formula, _scores(graph, formula, columns))
    names = distinct_names([*columns, *_RESULTS])[len(columns) :]
    for name, (value, kind, shape) in zip(names, results, strict=False):
        graph.nodes.append(helper.make_node("Identity", [value], [name]))
        outputs.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))
    body = helper.make_graph(graph.nodes, "riata", graph.inputs, outputs, graph.constants)
    model = helper.make_model(body, opset_imports=_OPSETS, ir_version=9, producer_name="riata")
    return model.SerializeToString()


def _scores(graph: Graph, formula: Formula, columns: list[str]) -> str:
    spellings = {
        column.name: spelling_of(column) for column in formula.columns if column.type == "boolean"
    }
    words = {name: spelling for name, spelling in spellings.items() if spelling.has_word_labels}
    text = {*words, *(lookup.column.name for lookup in formula.lookups if lookup.levels)}
    place_of = {name: place for place, name in enumerate(columns)}
    for name in columns if text else ():
        graph.input(name, TensorProto.STRING if name in text else TensorProto.DOUBLE)
    matrix = None if text else graph.input("X", width=len(columns))

    def numbers(*names: str) -> str:
        if matrix is None:
            values = [_truth(graph, name, words[name]) if name in words else name for name in names]
            return graph("Concat", *values, axis=1)
        return graph("Gather", matrix, [place_of[name] for name in names], axis=1)

    parts, effect_rows = [], {}
    if formula.numbers:
        values = numbers(*(number.column.name for number in formula.numbers))
        values, products = _imputed(graph, values, formula.numbers), []
        for terms in formula.by_degree():
            factors = (graph("Gather", values, positions, axis=1) for positions in terms.T)
            products.append(reduce(partial(graph, "Mul"), factors))
        centred = graph("Sub", graph("Concat", *products, axis=1), formula.centres)
        parts.append(graph("MatMul", centred, formula.weights))
    for lookup in formula.lookups:
        if lookup.levels:
            rows = _level_rows(graph, _trimmed(graph, lookup.column.name), lookup.levels)
        else:
            rows = _number_rows(graph, numbers(lookup.column.name), lookup)
        effect_rows[lookup.column.name] = rows
        effects = np.pad(lookup.effects, ((0, 1), (0, 0)), constant_values=np.nan)
        parts.append(graph("Gather", effects, rows, axis=0))
    utc_offsets = dict(zip(formula.zoned_dates, columns[len(formula.columns) :], strict=True))

    @cache
    def locate(axis: Axis) -> Located:
        if isinstance(axis, LevelAxis):
            return locate_level(graph, axis, effect_rows[axis.column])
        value = _imputed(graph, numbers(axis.column), [formula.axis_number(axis)])
        if isinstance(axis, Segments):
            return locate_number(graph, axis, value)
        offset = numbers(utc_offsets[axis.column]) if axis.clock == "zoned" else None
        located, unreadable = locate_part(graph, axis, value, offset)
        parts.append(unreadable)
        return located

    for piece in formula.piecewise:
        parts.append(piecewise_value(graph, piece, list(map(locate, piece.axes))))
    for number in filter(None, [formula.offset, formula.exposure]):
        values = numbers(number.column.name)
        values = graph("Where", graph("IsInf", values), [np.nan], values)
        parts.append(graph("Log", values) if number is formula.exposure else values)
    # A model with no term in use still needs its input, for the number of rows.
    parts = parts or [
        graph("Cast", graph("Less", numbers(columns[0]), [-np.inf]), to=TensorProto.DOUBLE)
    ]
    return graph("Add", graph("Sum", *parts), formula.base)


def _imputed(graph: Graph, values: str, numbers: list[Number]) -> str:
    missing, blanks = graph("IsNaN", values), [each.spelling.missing_numbers for each in numbers]
    for turn in range(max(map(len, blanks))):
        blank = [each[turn] if turn < len(each) else np.nan for each in blanks]
        missing = graph("Or", missing, graph("Equal", values, blank))
    is_truth = graph("Or", graph("Equal", values, [0.0]), graph("Equal", values, [1.0]))
    booleans = [number.column.type == "boolean" for number in numbers]
    unreadable = graph("Or", graph("IsInf", values), graph("And", graph("Not", is_truth), booleans))
    values = graph("Where", unreadable, [np.nan], values)
    filled = graph("Where", missing, [number.fill for number in numbers], values)
    return graph("Sub", filled, [number.shift for number in numbers])


def _truth(graph: Graph, column: str, spelling: Spelling) -> str:
    """A boolean in words as 0 or 1, as NaN if it is missing, and as infinity if it is unknown."""
    cells = _trimmed(graph, column)
    truths = {word: int(value) for word, value in spelling.truths.items()}
    rows = _find(graph, _lowered(graph, cells), truths, [_UNREADABLE])
    rows = _find(graph, cells, dict.fromkeys(spelling.missing_words, 2), rows)
    return graph("Gather", [[0.0], [1.0], [np.nan], [np.inf]], rows, axis=0)


def _number_rows(graph: Graph, values: str, lookup: Lookup) -> str:
    rows = lookup.rows | {np.nan: lookup.missing_row, np.inf: _UNREADABLE, -np.inf: _UNREADABLE}
    return _find(graph, graph("Reshape", values, [-1]), rows, [0])


def _level_rows(graph: Graph, cells: str, levels: Levels) -> str:
    def matches(text: str, pattern: str) -> str:
        return graph("RegexFullMatch", text, pattern=pattern)

    lowered = _lowered(graph, cells)
    impossible = matches(cells, f"(?s).*[^{_escaped(levels.possible_characters)}].*")
    word = f"[{_escaped(levels.folded_characters.replace(' ', ''))}]+"
    is_unseen = graph("Or", impossible, matches(lowered, f"{word}( {word})*"))
    rows = _find(graph, lowered, levels.lowered, graph("Where", is_unseen, [0], [_UNREADABLE]))
    # A float's text, such as "20.0", may or may not be meant as the level "20".
    floats = {text for value in levels.numbers.values() for text in (repr(value), spell(value))}
    doubtful = dict.fromkeys(sorted(map(str, floats - levels.rows.keys())), _UNREADABLE)
    return _find(graph, cells, doubtful | levels.exact, rows)


def _trimmed(graph: Graph, column: str) -> str:
    # Splitting no times trims spaces. The extra word keeps a column of blanks one wide.
    padded = graph("Concat", graph("Reshape", column, [-1]), np.array(["x"], object), axis=0)
    trimmed = graph("Reshape", graph("StringSplit", padded, maxsplit=0, results=2), [-1])
    return graph("Slice", trimmed, [0], [-1])


def _lowered(graph: Graph, cells: str) -> str:
    # Every system has the C locale, which lowers ASCII letters alone.
    return graph(
        "StringNormalizer", cells, case_change_action="LOWER", is_case_sensitive=1, locale="C"
    )


def _escaped(characters: str) -> str:
    return "".join(f"\\x{{{ord(character):x}}}" for character in characters)


def _find(graph: Graph, values: str, rows: dict[Any, int], otherwise: Any) -> str:
    if not rows:
        return otherwise
    absent = _UNREADABLE - 1
    keys = np.array(list(rows), object if isinstance(next(iter(rows)), str) else float)
    found = graph(
        "LabelEncoder",
        values,
        domain=_ML,
        keys_tensor=numpy_helper.from_array(keys),
        values_tensor=numpy_helper.from_array(np.array(list(rows.values()), np.int64)),
        default_tensor=numpy_helper.from_array(np.array([absent], np.int64)),
    )
    return graph("Where", graph("Equal", found, [absent]), otherwise, found)


def _results(graph: Graph, formula: Formula, scores: str) -> list[tuple[str, int, list[int]]]:
    """Each is a value, its type, and its shape past the rows."""
    classifier, width = formula.classifier, len(formula.base)
    if classifier is None:
        values = graph("Exp", scores) if formula.link else scores
        values = graph("Sub", values, [1.0]) if formula.link == "log1p" else values
        return [(values, TensorProto.DOUBLE, [width])]
    labels = np.array(
        classifier.classes, object if isinstance(classifier.classes[0], str) else None
    )
    by_class = graph("Mul", scores, [-1.0, 1.0]) if width == 1 else scores

    def logits(of: Logits) -> str:
        return graph("Add", graph("Mul", by_class, [of.slope]), of.shifts)

    # No label can stand for NaN, so such a row asks for one past the last, which fails the run.
    unreadable = graph("IsNaN", graph("ReduceSum", scores, [1], keepdims=0))
    best = graph("ArgMax", logits(classifier.label), axis=1, keepdims=0)
    chosen = graph("Gather", labels, graph("Where", unreadable, [len(labels)], best))
    return [
        (chosen, int(helper.np_dtype_to_tensor_dtype(labels.dtype)), []),
        (scores, TensorProto.DOUBLE, [width]),
        (
            graph("Softmax", logits(classifier.probability), axis=1),
            TensorProto.DOUBLE,
            [len(labels)],
        ),
    ]
