"""An answer on its way out stays in memory while it is short, and then goes to scratch files."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO

MEMORY_BYTES = 2**23
_CHUNK_BYTES = 2**20


class Spool:
    """Holds one array of an answer. With no path to lie beside, it stays in memory."""

    def __init__(self, beside: Path | None, separator: bytes = b",") -> None:
        self.size, self._beside, self._separator = 0, beside, separator
        self._pieces: list[bytes] = []
        self._file: IO[bytes] | None = None

    def add(self, items: bytes) -> None:
        self._pieces.append(items := self._separator + items if self.size else items)
        self.size += len(items)
        if self._beside and self.size > MEMORY_BYTES:
            # The file has no name, so it goes with the spool even if it is never read.
            self._file = self._file or tempfile.TemporaryFile(dir=self._beside.parent)  # noqa: SIM115
            self._file.writelines(self._pieces)
            self._pieces.clear()

    def __iter__(self) -> Iterator[bytes]:
        return chunks_of(self._file) if self._file else iter(self._pieces)


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    """Reads the whole file, and then closes it."""
    with file:
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


def collect(chunks: Iterable[bytes], path: Path | None) -> bytes | Path:
    """Joins the chunks or, if that would be long, writes them to `path` and returns that."""
    held, size, rest = [], 0, iter(chunks)
    if path is None:
        return b"".join(rest)
    for chunk in rest:
        held.append(chunk)
        if (size := size + len(chunk)) > MEMORY_BYTES:
            with path.open("wb") as file:
                file.writelines(chain(held, rest))
            return path
    return b"".join(held)
