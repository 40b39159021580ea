"""A model as the Open Inference Protocol sees it. Outputs are named as MLServer names them."""

from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from api_schemas.open_inference import TensorMetadata
from service.errors import Invalid, TooLarge
from service.limits import Limits
from service.serving import tensors
from service.serving.answers import Answerer, Question
from service.serving.batches import Batch, batches
from service.serving.json_rows import reader_of
from service.serving.predictor import Predictor
from service.tables.encoding.choices import listed
from service.tables.reading.names import match_names
from service.tables.reading.read import table_from_rows

_OUTPUTS = {
    "predict": "predictions",
    "predict_proba": "probabilities",
    "decision_function": "scores",
}
_ALIASES = {"output-0": "predictions"}  # KServe's name
_COPIES = 8  # of each output value, between the scores and the response's text
_DATATYPES: dict[str, Any] = {"number": "FP64", "boolean": "BOOL"}


def describe_inputs(predictor: Predictor) -> list[TensorMetadata]:
    return [
        TensorMetadata(name=c.name, datatype=_DATATYPES.get(c.type, "BYTES"), shape=[-1, 1])
        for c in predictor.required
    ]


def describe_outputs(predictor: Predictor) -> list[TensorMetadata]:
    classes, width = predictor.target.classes, len(predictor.base)
    if classes is None:
        return [TensorMetadata(name="predict", datatype="FP64", shape=[-1, width])]
    labels = tensors.datatype_of(_typed(predictor.labels))
    return [
        TensorMetadata(name="predict", datatype=labels, shape=[-1, 1]),
        TensorMetadata(name="predict_proba", datatype="FP64", shape=[-1, len(classes)]),
        TensorMetadata(name="decision_function", datatype="FP64", shape=[-1, width]),
    ]


def infer(
    predictor: Predictor,
    question: Question,
    body: bytes,
    json_length: int | None,
    identity: dict[str, str],
    limits: Limits,
) -> tuple[bytes, int | None]:
    """The response, and the length of its JSON if raw tensors follow."""
    request, inputs = tensors.decode(body, json_length)
    answerer = Answerer(predictor, question)
    matrix = _matrix(predictor, inputs)
    if len(matrix) * len(predictor.base) > limits.max_cells_in_memory // _COPIES:
        detail = (
            f"The answer for {len(matrix):,} rows would not fit in memory. Send fewer at a time, "
            "or raise RIATA_MAX_CELLS_IN_MEMORY."
        )
        raise TooLarge("too_many_cells", detail)
    answers = list(answerer.answers(_batches(predictor, matrix, limits)))
    all_binary = bool(request.parameters and request.parameters.binary_data_output)
    outputs = []
    for wanted in {o.name: o for o in request.outputs or [tensors.Output("predict")]}.values():
        key = _OUTPUTS.get(wanted.name) or _ALIASES.get(wanted.name, "")
        if key not in answers[0]:
            known = listed(output.name for output in describe_outputs(predictor))
            raise Invalid(
                "unknown_output", f'No output is called "{wanted.name}". Ask for {known}.'
            )
        values = _typed(np.concatenate([answer[key] for answer in answers]))
        binary = wanted.parameters.binary_data if wanted.parameters else None
        binary = all_binary if binary is None else binary
        outputs.append(tensors.encode(wanted.name, values.reshape(len(values), -1), binary))
    response: dict[str, Any] = identity | {"outputs": [tensor for tensor, _ in outputs]}
    if request.id is not None:
        response["id"] = request.id
    if notices := answerer.notices():
        warnings = orjson.dumps([notice.model_dump() for notice in notices])
        response["parameters"] = {"warnings": warnings.decode()}
    head = orjson.dumps(response, option=orjson.OPT_SERIALIZE_NUMPY)
    raw = b"".join(raw for _, raw in outputs)
    return head + raw, len(head) if raw else None


def _matrix(predictor: Predictor, inputs: dict[str, NDArray[Any]]) -> NDArray[Any]:
    """(rows, columns), from one tensor of that shape or from one tensor a column."""
    names = [column.name for column in predictor.required]
    (name, first), *others = inputs.items()
    if not first.size:
        raise Invalid("no_rows", f'The input "{name}" is empty. Send at least one row.')
    if not others and (name not in names or len(names) == 1 or first.shape[1:] > (1,)):
        matrix = first.reshape(-1, 1) if first.ndim == 1 == len(names) else np.atleast_2d(first)
        if matrix.shape[1] != len(names):
            detail = (
                f'The input "{name}" has the shape {list(first.shape)}. Send [rows, {len(names)}], '
                f"or one input for each of {listed(names)}."
            )
            raise Invalid("invalid_tensor", detail)
        return matrix
    found, columns = match_names(inputs, names), []
    for name in names:
        if name not in found:
            raise Invalid("missing_column", f'No input is called "{name}". Add one.', name)
        columns.append(inputs[found[name]])
        if columns[-1].shape not in ((len(columns[0]),), (len(columns[0]), 1)):
            detail = f'Give the input "{name}" the shape [{len(columns[0])}, 1]: one value a row.'
            raise Invalid("invalid_tensor", detail, name)
    floats = all(column.dtype.kind == "f" for column in columns)
    return np.column_stack([column if floats else column.astype(object) for column in columns])


def _batches(predictor: Predictor, matrix: NDArray[Any], limits: Limits) -> list[Batch]:
    reader, batch = reader_of(predictor), None
    if reader.takes_matrix and matrix.dtype.kind in "fiu" and not np.isinf(matrix).any():
        batch = reader.from_matrix(matrix.astype(float, copy=False))
    if batch is not None:
        return [batch]
    matrix = matrix.astype(object)
    if (infinite := np.argwhere((matrix == np.inf) | (matrix == -np.inf))).size:
        row, name = int(infinite[0, 0]) + 1, predictor.required[infinite[0, 1]].name
        detail = f'Column "{name}" is infinite in row {row}. Send a number, or NaN if unknown.'
        raise Invalid("infinite_value", detail, name, row)
    rows = np.where(matrix == matrix, matrix, None).tolist()  # type: ignore[call-overload]
    if (batch := reader.from_arrays(rows)) is not None:
        return [batch]
    return list(batches(predictor, table_from_rows(rows, limits, expected=predictor.required)))


def _typed(values: NDArray[Any]) -> NDArray[Any]:
    """Labels that are numbers or booleans, as an array of that type."""
    untyped = values.dtype == object and not isinstance(values[0], str)
    return np.array(values.tolist()) if untyped else values
