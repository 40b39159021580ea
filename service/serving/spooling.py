"""An answer on its way out: in memory while it is short, and then in scratch files."""

import io
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO

_MEMORY_BYTES = 2**23
_CHUNK_BYTES = 2**20


def new_spool(beside: Path | None) -> IO[bytes]:
    """A place for part of an answer to wait. With no path to lie beside, it stays in memory."""
    return (
        tempfile.SpooledTemporaryFile(_MEMORY_BYTES, dir=str(beside.parent))
        if beside
        else io.BytesIO()
    )


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    """The whole file, which is then closed."""
    with file:
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


def collect(chunks: Iterable[bytes], path: Path | None) -> bytes | Path:
    """The chunks joined or, if that would be long, the `path` that they were written to."""
    memory, rest = io.BytesIO(), iter(chunks)
    for chunk in rest:
        memory.write(chunk)
        if path and memory.tell() > _MEMORY_BYTES:
            with path.open("wb") as file:
                file.writelines(chain([memory.getvalue()], rest))
            return path
    return memory.getvalue()
