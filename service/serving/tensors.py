"""The Open Inference Protocol's tensors, in JSON and in its binary extension."""

import json
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from math import prod
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import msgspec
import numpy as np
import orjson
from numpy.typing import NDArray

from service.errors import Invalid
from service.json_text import RUN_BYTES, Runs, decode_leniently

Data = TypeVar("Data")
Size = Annotated[int, msgspec.Meta(ge=0, le=2**40)]
Dimension = Annotated[int, msgspec.Meta(ge=-1, le=2**40)]

DTYPES = {
    "BOOL": np.dtype("?"),
    **{f"FP{bits}": np.dtype(f"<f{bits // 8}") for bits in (16, 32, 64)},
    **{f"INT{bits}": np.dtype(f"<i{bits // 8}") for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": np.dtype(f"<u{bits // 8}") for bits in (8, 16, 32, 64)},
}
_LENGTH = struct.Struct("<I")
_TEXTS_AT_ONCE = 2**10


class Parameters(msgspec.Struct):
    binary_data_size: Size | None = None
    binary_data: bool | None = None
    binary_data_output: bool = False


class Input(msgspec.Struct, Generic[Data]):
    name: str
    shape: Annotated[list[Dimension], msgspec.Meta(min_length=1, max_length=2)]
    datatype: str
    data: Data = None  # type: ignore[assignment]
    parameters: Parameters | None = None


class Output(msgspec.Struct):
    name: str
    parameters: Parameters | None = None


class Request(msgspec.Struct, Generic[Data]):
    inputs: Annotated[list[Input[Data]], msgspec.Meta(min_length=1)]
    id: str | None = None
    outputs: list[Output] | None = None
    parameters: Parameters | None = None


class Tensor(NamedTuple):
    shape: tuple[int, ...]
    runs: Iterable[NDArray[Any]]  # its values, flat and a few at a time


_PARSED_REQUEST = Request[Any]


def decode(body: bytes, json_length: int | None) -> tuple[Request[Any], dict[str, Tensor]]:
    """Gives the request, and its tensors by name. Raw bytes follow the JSON, in their order."""
    view, end = memoryview(body), len(body) if json_length is None else json_length
    request, tensors = _decode_request(view[:end]), {}
    for input in request.inputs:
        if input.name in tensors:
            raise _fault(input, "is given twice. Send it once")
        if input.datatype != "BYTES" and input.datatype not in DTYPES:
            raise _fault(input, f"has an unknown datatype. Use BYTES, {', '.join(DTYPES)}")
        if input.parameters and (size := input.parameters.binary_data_size) is not None:
            tensors[input.name], end = from_bytes(input, view[end : end + size]), end + size
        else:
            tensors[input.name] = _from_json(input, RUN_BYTES // len(request.inputs))
    if end != len(body):
        detail = "The body's length is not Inference-Header-Content-Length plus the tensors' sizes."
        raise Invalid("invalid_request", detail)
    return request, tensors


def from_bytes(input: Input[Any], raw: memoryview) -> Tensor:
    try:
        if input.datatype != "BYTES":
            values = np.frombuffer(raw, DTYPES[input.datatype])
            return Tensor(_shape(input, len(values)), [values])
        count, texts = sum(1 for _ in _texts(raw)), _texts(raw)
    except (ValueError, struct.error) as error:
        raise _fault(input, f"has bytes that are not {input.datatype}: {error}") from None
    runs = iter(lambda: list(islice(texts, _TEXTS_AT_ONCE)), [])
    return Tensor(_shape(input, count), (np.array(run, object) for run in runs))


def encode(values: NDArray[Any], datatype: str, binary: bool) -> bytes:
    """Writes the values as raw bytes, or as JSON with no brackets."""
    values = (
        values.ravel()
        if datatype == "BYTES"
        else np.ascontiguousarray(values.ravel(), DTYPES[datatype])
    )
    if not binary:
        data = values.tolist() if datatype == "BYTES" else values
        return orjson.dumps(data, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
    if datatype == "BYTES":
        return b"".join(_LENGTH.pack(len(text)) + text for text in map(str.encode, values))
    return values.tobytes()


def _decode_request(text: memoryview) -> Request[Any]:
    """In a long request, or one that holds NaN, each tensor's data stays as text."""
    try:
        if len(text) <= RUN_BYTES:
            with suppress(orjson.JSONDecodeError):
                return msgspec.convert(orjson.loads(text), _PARSED_REQUEST)
        return decode_leniently(text, Request[msgspec.Raw])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Invalid(
            "invalid_request", f"The body is not an inference request: {error}."
        ) from None


def _from_json(input: Input[Any], run_bytes: int) -> Tensor:
    if isinstance(input.data, list):
        items, runs = len(input.data), iter([input.data])
    elif isinstance(input.data, msgspec.Raw) and memoryview(input.data)[:1] == b"[":
        texts = Runs(input.data, run_bytes)
        items, runs = texts.items, (_parse(input, text) for text in texts)
    else:
        raise _fault(input, "has no values. Give `data`, or `binary_data_size` and raw bytes")
    first = next(runs)
    width = len(first[0]) if first and isinstance(first[0], list) else None
    shape = _shape(input, items * (1 if width is None else width))
    if width is not None and shape != (items, width):
        raise _fault(input, f"holds {items:,} rows of {width:,} values. Give it that shape")
    return Tensor(shape, map(partial(_array, input, width), chain([first], runs)))


def _parse(input: Input[Any], text: bytes) -> list[Any]:
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(text)
    try:
        return json.loads(text)  # It takes an infinite number, so that the row can be named.
    except ValueError as error:
        raise _fault(input, f"is not valid JSON: {error}") from None


def _array(input: Input[Any], width: int | None, data: list[Any]) -> NDArray[Any]:
    """JSON's digits are kept whatever the datatype, and null is a missing value."""
    if width is not None:
        if set(map(type, data)) != {list} or set(map(len, data)) != {width}:
            raise _fault(input, "does not fit its shape. Give every row the same length")
        data = list(chain.from_iterable(data))
    try:
        if not input.datatype.startswith("FP"):
            return np.array(msgspec.convert(data, list[str | int | float | bool | None]), object)
        with suppress(struct.error):  # Four times as quick as what follows, but it takes no null.
            return np.frombuffer(struct.Struct(f"{len(data)}d").pack(*data))
        return np.array(msgspec.convert(data, list[float | None]), float)
    except (msgspec.ValidationError, OverflowError) as error:
        raise _fault(input, f"does not fit its datatype and shape: {error}") from None


def _texts(raw: memoryview) -> Iterator[str]:
    place = 0
    while place < len(raw):
        start = place + _LENGTH.size
        place = start + _LENGTH.unpack_from(raw, place)[0]
        if place > len(raw):
            raise ValueError("the last text is cut short")
        yield str(raw[start:place], "utf-8")


def _shape(input: Input[Any], size: int) -> tuple[int, ...]:
    """The input's shape, where one dimension of −1 stands for whatever fits the values."""
    shape = list(input.shape)
    if shape.count(-1) == 1 and (others := -prod(shape)):
        shape[shape.index(-1)] = size // others
    if size != prod(shape) or -1 in shape or 0 in shape[1:]:
        raise _fault(input, f"holds {size:,} values. Give it a shape that fits them")
    return tuple(shape)


def _fault(input: Input[Any], text: str) -> Invalid:
    return Invalid("invalid_tensor", f'The input "{input.name}" {text}.')
