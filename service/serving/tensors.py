"""The Open Inference Protocol's tensors, in JSON and in its binary extension."""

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
    data: msgspec.Raw = msgspec.Raw(b"null")
    parameters: Parameters | None = None


class Output(msgspec.Struct):
    name: str
    parameters: Parameters | None = None


class Request(msgspec.Struct):
    inputs: Annotated[list[Input], msgspec.Meta(min_length=1)]
    id: str | None = None
    outputs: list[Output] | None = None
    parameters: Parameters | None = None


_REQUEST, _DATA = msgspec.json.Decoder(Request), msgspec.json.Decoder(list[Any] | None)


def decode(body: bytes, json_length: int | None) -> tuple[Request, dict[str, NDArray[Any]]]:
    """The request, and its tensors by name. Raw bytes follow the JSON, in the inputs' order."""
    end = len(body) if json_length is None else json_length
    try:
        request = _REQUEST.decode(memoryview(body)[:end])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Invalid("invalid_request", f"This is no inference request: {error}.") from None
    tensors = {}
    for tensor in request.inputs:
        if tensor.name in tensors:
            raise _fault(tensor, "is given twice. Send it once")
        if tensor.datatype != "BYTES" and tensor.datatype not in _DTYPES:
            raise _fault(tensor, f"has an unknown datatype. Use BYTES, {', '.join(_DTYPES)}")
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if size is None:
            values = _from_json(tensor)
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


def _from_json(tensor: Input) -> NDArray[Any]:
    """JSON's digits are kept whatever the datatype, and null is a missing value."""
    floats = tensor.datatype.startswith("FP")
    if floats and len(tensor.data) >= WORTHWHILE_BYTES:
        text = bytes(tensor.data)
        nested = len(tensor.shape) == 2 and text.find(b"[", 1) > 0
        if (numbers := number_array(text, tensor.shape[1] if nested else None)) is not None:
            return numbers
    try:
        if (data := _DATA.decode(tensor.data)) is None:
            raise _fault(tensor, "has no values. Give `data`, or `binary_data_size` and raw bytes")
        if data and all(isinstance(row, list) and [len(row)] == tensor.shape[1:] for row in data):
            data = [value for row in data for value in row]
        if floats:
            return np.array(msgspec.convert(data, list[float | None]), float)
        return np.array(msgspec.convert(data, list[str | int | float | bool | None]), object)
    except (msgspec.DecodeError, UnicodeDecodeError, OverflowError, RecursionError) as error:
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
