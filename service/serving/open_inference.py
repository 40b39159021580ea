"""A model as the Open Inference Protocol sees it. Outputs are named as MLServer names them."""

from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from api_schemas.open_inference import TensorMetadata
from service.drift.sample import RowSample
from service.errors import Invalid, TooLarge
from service.limits import Limits
from service.model.predictor import Predictor
from service.serving import tensors
from service.serving.answers import Answerer, PredictOptions
from service.serving.spooling import Spool, collect
from service.serving.tensor_rows import read_tensors
from service.wording import listed

_OUTPUTS = {
    "predict": "predictions",
    "predict_proba": "probabilities",
    "decision_function": "scores",
}
_ALIASES = {"output-0": "predict"}  # KServe's name
_DATATYPES: dict[str, Any] = {"number": "FP64", "boolean": "BOOL"}
_LABEL_DATATYPES: dict[str, Any] = {"b": "BOOL", "i": "INT64", "f": "FP64"}


class InferTask(NamedTuple):
    """What to answer, and where to write it if it is long."""

    options: PredictOptions
    json_length: int | None  # of the request's JSON, where raw tensors follow it
    identity: dict[str, str]
    path: Path | None
    limits: Limits


class Inferred(NamedTuple):
    content: bytes | Path
    json_length: int | None  # of the response's JSON, where raw tensors follow it
    sample: RowSample


def describe_inputs(predictor: Predictor) -> list[TensorMetadata]:
    return [
        TensorMetadata(name=c.name, datatype=_DATATYPES.get(c.type, "BYTES"), shape=[-1, 1])
        for c in predictor.required
    ]


def describe_outputs(predictor: Predictor) -> list[TensorMetadata]:
    return [
        TensorMetadata(name=name, datatype=datatype, shape=[-1, width])
        for name, (datatype, width) in _outputs(predictor).items()
    ]


def infer(predictor: Predictor, content: bytes | Path, task: InferTask) -> Inferred:
    body = content if isinstance(content, bytes) else content.read_bytes()
    raw = task.json_length == 0
    request, inputs = (
        _raw_request(predictor, body) if raw else tensors.decode(body, task.json_length)
    )
    rows, batches = read_tensors(predictor, inputs, task.limits)
    if rows * len(predictor.base) > task.limits.max_cells_in_memory:
        detail = (
            f"The answer for {rows:,} rows would be too long. Send fewer at a time, "
            "or raise RIATA_MAX_CELLS_IN_MEMORY."
        )
        raise TooLarge("too_many_cells", detail)
    answerer, outputs = Answerer(predictor, task.options), _requested(predictor, request, task.path)
    sample = RowSample(predictor)
    for answer in answerer.answers(sample.watching(batches)):
        for output in outputs:
            output.data.add(tensors.encode(answer[output.key], output.datatype, output.binary))

    fields: dict[str, Any] = task.identity | ({} if request.id is None else {"id": request.id})
    if notices := answerer.notices():
        warnings = orjson.dumps([notice.model_dump() for notice in notices])
        fields["parameters"] = {"warnings": warnings.decode()}
    # The data may be on disk, so the JSON around it is written by hand.
    head: list[Any] = [(orjson.dumps(fields)[:-1], b',"outputs":[')]
    tail = []
    for name, _, datatype, width, binary, data in outputs:
        tensor: dict[str, Any] = {"name": name, "datatype": datatype, "shape": (rows, width)}
        if binary:
            tensor["parameters"] = {"binary_data_size": data.size}
            head += [(orjson.dumps(tensor),), (b",",)]
            tail.append(data)
        else:
            head += [(orjson.dumps(tensor)[:-1], b',"data":['), data, (b"]}",), (b",",)]
    head[-1] = (b"]}",)
    sizes = (part.size if isinstance(part, Spool) else sum(map(len, part)) for part in head)
    return Inferred(collect(chain(*head, *tail), task.path), sum(sizes) if tail else None, sample)


class _Output(NamedTuple):
    name: str
    key: str  # in an answer
    datatype: str
    width: int
    binary: bool
    data: Spool


def _outputs(predictor: Predictor) -> dict[str, tuple[Any, int]]:
    """The datatype and the width of each output."""
    classes, width = predictor.target.classes, len(predictor.base)
    if classes is None:
        return {"predict": ("FP64", width)}
    labels = _LABEL_DATATYPES.get(np.array(classes).dtype.kind, "BYTES")
    return {
        "predict": (labels, 1),
        "predict_proba": ("FP64", len(classes)),
        "decision_function": ("FP64", width),
    }


def _requested(
    predictor: Predictor, request: tensors.Request[Any], path: Path | None
) -> list[_Output]:
    known, outputs = _outputs(predictor), {}
    all_binary = bool(request.parameters and request.parameters.binary_data_output)
    for wanted in request.outputs or [tensors.Output("predict")]:
        if (name := _ALIASES.get(wanted.name, wanted.name)) not in known:
            detail = f'No output is called "{wanted.name}". Ask for {listed(known)}.'
            raise Invalid("unknown_output", detail)
        binary = wanted.parameters.binary_data if wanted.parameters else None
        binary = all_binary if binary is None else binary
        data = Spool(path, b"" if binary else b",")
        outputs[wanted.name] = _Output(wanted.name, _OUTPUTS[name], *known[name], binary, data)
    return list(outputs.values())


def _raw_request(
    predictor: Predictor, body: bytes
) -> tuple[tensors.Request[Any], dict[str, tensors.Tensor]]:
    """Triton's raw binary request: the body is one tensor, and every output is wanted as bytes."""
    first, *others = describe_inputs(predictor)
    if others and {input.datatype for input in (first, *others)} != {"FP64"}:
        detail = "A raw request needs a model of one input, or of numbers alone. Send JSON first."
        raise Invalid("invalid_request", detail)
    input = tensors.Input[Any](first.name, [-1, 1 + len(others)], first.datatype)
    if first.datatype == "BYTES":  # The body is one text, with no length before it.
        body = len(body).to_bytes(4, "little") + body
    outputs = [tensors.Output(name) for name in _outputs(predictor)]
    request = tensors.Request([input], None, outputs, tensors.Parameters(binary_data_output=True))
    return request, {input.name: tensors.from_bytes(input, memoryview(body))}
