"""The Open Inference Protocol's tensors, in JSON and in its binary extension."""

import re
import secrets
import struct
from math import prod
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from service.errors import Invalid
from service.serving.json_numbers import WORTHWHILE_BYTES, number_array

Size = Annotated[int, msgspec.Meta(ge=0, le=2**40)]

_DTYPES = {
    "BOOL": np.dtype("?"),
    **{f"FP{bits}": np.dtype(f"<f{bits // 8}") for bits in (16, 32, 64)},
    **{f"INT{bits}": np.dtype(f"<i{bits // 8}") for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": np.dtype(f"<u{bits // 8}") for bits in (8, 16, 32, 64)},
}
_LENGTH = struct.Struct("<I")


class Parameters(msgspec.Struct):
    binary_data_size: Size | None = None
    binary_data: bool | None = None
    binary_data_output: bool = False


class Input(msgspec.Struct):
    name: str
    shape: Annotated[list[Size], msgspec.Meta(min_length=1, max_length=2)]
    datatype: str
    data: list[Any] | None = None
    parameters: Parameters | None = None


class Output(msgspec.Struct):
    name: str
    parameters: Parameters | None = None


class Request(msgspec.Struct):
    inputs: Annotated[list[Input], msgspec.Meta(min_length=1)]
    id: str | None = None
    outputs: list[Output] | None = None
    parameters: Parameters | None = None


_REQUEST = msgspec.json.Decoder(Request)
_DATA = re.compile(rb'"data"\s*:\s*(?P<list>\[\s*(?P<row>\[)?)')
_LAST_ROW_END = re.compile(rb"\]\s*\]")
_STAND_IN = secrets.token_hex()


def decode(body: bytes, json_length: int | None) -> tuple[Request, dict[str, NDArray[Any]]]:
    """The request, and its tensors by name. Raw bytes follow the JSON, in the inputs' order."""
    end = len(body) if json_length is None else json_length
    try:
        request, first = _decode_apart(body[:end]) or (_REQUEST.decode(body[:end]), None)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Invalid("invalid_request", f"This is no inference request: {error}.") from None
    tensors: dict[str, NDArray[Any]] = {}
    for tensor in request.inputs:
        if tensor.name in tensors:
            raise _fault(tensor, "is given twice. Send it once")
        if tensor.datatype != "BYTES" and tensor.datatype not in _DTYPES:
            raise _fault(tensor, f"has an unknown datatype. Use BYTES, {', '.join(_DTYPES)}")
        if (size := _raw_size(tensor)) is None:
            values = _from_json(tensor) if first is None or tensors else first
        else:
            values, end = _from_bytes(tensor, memoryview(body)[end : end + size]), end + size
        if values.size != prod(tensor.shape) or 0 in tensor.shape[1:]:
            raise _fault(tensor, f"holds {values.size:,} values. Give it a shape that fits them")
        tensors[tensor.name] = values.reshape(tensor.shape)
    if end != len(body):
        detail = "The body's length is not Inference-Header-Content-Length plus the tensors' sizes."
        raise Invalid("invalid_request", detail)
    return request, tensors


def encode(name: str, values: NDArray[Any], binary: bool) -> tuple[dict[str, Any], bytes]:
    """The tensor's JSON, and the raw bytes that go after all the JSON."""
    datatype = datatype_of(values)
    tensor: dict[str, Any] = {"name": name, "datatype": datatype, "shape": values.shape}
    if not binary:
        data = values.ravel()  # orjson writes an array of numbers itself
        return tensor | {"data": data.tolist() if datatype == "BYTES" else data}, b""
    if datatype == "BYTES":
        raw = b"".join(_LENGTH.pack(len(text)) + text for text in map(str.encode, values.flat))
    else:
        raw = values.astype(_DTYPES[datatype], copy=False).tobytes()
    return tensor | {"parameters": {"binary_data_size": len(raw)}}, raw


def datatype_of(values: NDArray[Any]) -> Any:
    return {"b": "BOOL", "i": "INT64", "f": "FP64"}.get(values.dtype.kind, "BYTES")


def _decode_apart(text: bytes) -> tuple[Request, NDArray[Any]] | None:
    """The request and its first tensor, if that is many plain numbers, which are read apart.

    A stand-in takes their place, and where it turns up shows whose data they were.
    """
    if len(text) < WORTHWHILE_BYTES or not (data := _DATA.search(text)):
        return None
    start, end = data.start("list"), text.find(b"]", data.end()) + 1
    if data["row"] and (last := _LAST_ROW_END.search(text, start)):
        end = last.end()
    try:
        request = _REQUEST.decode(b'%b["%b"]%b' % (text[:start], _STAND_IN.encode(), text[end:]))
    except msgspec.DecodeError:
        return None
    first = request.inputs[0]
    if (
        first.data != [_STAND_IN]
        or not first.datatype.startswith("FP")
        or _raw_size(first) is not None
    ):
        return None
    width = first.shape[1] if data["row"] and len(first.shape) == 2 else None
    numbers = number_array(text[start:end], width)
    return None if numbers is None else (request, numbers)


def _raw_size(tensor: Input) -> int | None:
    return tensor.parameters.binary_data_size if tensor.parameters else None


def _from_json(tensor: Input) -> NDArray[Any]:
    """JSON's digits are kept whatever the datatype, and null is a missing value."""
    data = tensor.data
    if data is None:
        raise _fault(tensor, "has no values. Give `data`, or `binary_data_size` and raw bytes")
    if data and all(isinstance(row, list) and [len(row)] == tensor.shape[1:] for row in data):
        data = [value for row in data for value in row]
    try:
        if tensor.datatype.startswith("FP"):
            return np.array(msgspec.convert(data, list[float | None]), float)
        return np.array(msgspec.convert(data, list[str | int | float | bool | None]), object)
    except (msgspec.ValidationError, OverflowError) as error:
        raise _fault(tensor, f"does not fit its datatype and shape: {error}") from None


def _from_bytes(tensor: Input, raw: memoryview) -> NDArray[Any]:
    try:
        if tensor.datatype != "BYTES":
            return np.frombuffer(raw, _DTYPES[tensor.datatype])
        texts, place = [], 0
        while place < len(raw):
            start = place + _LENGTH.size
            place = start + _LENGTH.unpack_from(raw, place)[0]
            texts.append(str(raw[start:place], "utf-8"))
        if place > len(raw):
            raise ValueError("the last text is cut short")
        return np.array(texts, object)
    except (ValueError, struct.error) as error:
        raise _fault(tensor, f"has bytes that are not {tensor.datatype}: {error}") from None


def _fault(tensor: Input, text: str) -> Invalid:
    return Invalid("invalid_tensor", f'The input "{tensor.name}" {text}.')
