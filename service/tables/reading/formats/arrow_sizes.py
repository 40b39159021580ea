"""What an Arrow file's compressed batches would unpack to, read from their headers.

pyarrow does not expose this. The headers are FlatBuffers, laid out as in Arrow's File.fbs and
Message.fbs; the numbers below are the positions of fields in those tables.
"""

import struct
from collections.abc import Iterator

import pyarrow as pa

_FOOTER_DICTIONARIES, _FOOTER_BATCHES = 2, 3
_MESSAGE_HEADER, _DICTIONARY_DATA = 2, 1
_BATCH_BUFFERS, _BATCH_COMPRESSION = 2, 3


def unpacked_sizes(data: pa.Buffer, is_file: bool) -> Iterator[int]:
    """For each batch; 0 if it is not compressed."""
    if not is_file:
        yield from map(_unpacked_size, pa.ipc.MessageReader.open_stream(data))
        return
    (length,) = struct.unpack_from("<i", data, len(data) - 10)
    footer = data[max(len(data) - 10 - length, 0) :].to_pybytes()
    for field in (_FOOTER_DICTIONARIES, _FOOTER_BATCHES):
        for offset, *_ in _structs(footer, _child(footer, _follow(footer, 0), field), "<qi4xq"):
            yield _unpacked_size(pa.ipc.read_message(data[offset:]))


def _unpacked_size(message: pa.ipc.Message) -> int:
    if message.type not in ("record batch", "dictionary"):
        return 0
    header = message.metadata.to_pybytes()
    batch = _child(header, _follow(header, 0), _MESSAGE_HEADER)
    if message.type == "dictionary":
        batch = _child(header, batch, _DICTIONARY_DATA)
    if not _child(header, batch, _BATCH_COMPRESSION):
        return 0
    # A compressed buffer starts with its unpacked length, or with -1 if it was left as it is.
    buffers = _structs(header, _child(header, batch, _BATCH_BUFFERS), "<qq")
    body = message.body
    return sum(max(struct.unpack_from("<q", body, at)[0], 0) for at, size in buffers if size)


def _follow(data: bytes, at: int) -> int:
    return at + struct.unpack_from("<I", data, at)[0]


def _child(data: bytes, table: int, field: int) -> int:
    """Where a table's field points, or 0 if it is absent."""
    layout = table - struct.unpack_from("<i", data, table)[0]
    slot = 4 + 2 * field
    if slot >= struct.unpack_from("<H", data, layout)[0]:
        return 0
    (offset,) = struct.unpack_from("<H", data, layout + slot)
    return _follow(data, table + offset) if offset else 0


def _structs(data: bytes, vector: int, layout: str) -> Iterator[tuple[int, ...]]:
    count = struct.unpack_from("<I", data, vector)[0] if vector else 0
    return struct.iter_unpack(layout, data[vector + 4 :][: count * struct.calcsize(layout)])
