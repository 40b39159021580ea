"""`Content` unpacks an upload's bytes, tells their format, and decodes text into lines."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import chardet
import numpy as np

from service.errors import Invalid, TooLarge
from service.limits import Limits
from service.tables.reading.raw import HEAD_ROWS, check_limit

HEAD_BYTES = 2**18
LONGEST_LINE = 2**26
_FEW_BYTES, _CACHED_BYTES = 2**12, 2**18

_BINARY_FORMATS = {
    "parquet": rb"PAR1[\x00-\x1f]",
    "arrow": rb"ARROW1\0|\xff\xff\xff\xff",
    "xlsx": rb"PK\x03\x04",
}
_NOT_READ = {
    "an old Excel (.xls) or password-protected workbook": rb"\xd0\xcf\x11\xe0",
    "compressed with something other than one layer of gzip": (
        rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a"
    ),
    "a tar archive": rb"(?s:.{257})ustar",
    "a PDF or a picture": rb"%PDF-|\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "a pickle, a NumPy array or a database": rb"\x80[\x02-\x05]|\x93NUMPY|SQLite format 3",
    "HTML or XML": rb"(?i:\s*<(!doctype|html|\?xml|table))",
}
# What spreadsheets and editors save in. Among all code pages, short files are often misjudged.
# With cp1251 among them, half of the cp1252 tables tried were taken for Cyrillic.
_ENCODINGS = (
    "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32",
    "cp1252", "cp932", "gb18030", "cp949", "big5",
)  # fmt: skip


@dataclass
class Content:
    source: Path | bytes
    limits: Limits
    encoding: str | None = None  # the caller's, or else set once some text has been decoded

    def __post_init__(self) -> None:
        self.size = (
            len(self.source) if isinstance(self.source, bytes) else self.source.stat().st_size
        )
        check_limit(self.size, "max_upload_bytes", self.limits)
        with self._open() as stream:
            self.gzipped = stream.read(2) == b"\x1f\x8b"

    def _open(self) -> IO[bytes]:
        return io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source.open("rb")

    def blocks(self, size: int) -> Iterator[bytes]:
        with self._open() as stored:
            stream = gzip.GzipFile(fileobj=stored) if self.gzipped else stored
            unpacked = 0
            try:
                while block := stream.read(size if self.gzipped else self._reach(stored, size)):
                    unpacked += len(block) * self.gzipped
                    check_limit(unpacked, "max_decompressed_bytes", self.limits)
                    yield block
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                detail = f"The gzip file is damaged or cut short ({error}). Send it again."
                raise Invalid("damaged_file", detail) from error

    def _reach(self, stream: IO[bytes], size: int) -> int:
        """Extends `size` to a nearby line end, which spares copying the block later."""
        start = stream.tell()
        if size <= HEAD_BYTES or start + size >= self.size:
            return min(size, self.size)
        stream.seek(start + size)
        size += len(stream.readline(size))
        stream.seek(start)
        return size

    def binary_format(self) -> str | None:
        start = next(self.blocks(512), b"")
        for kind, magic in _NOT_READ.items():
            if re.match(magic, start):
                raise unsupported(kind)
        return next((n for n, magic in _BINARY_FORMATS.items() if re.match(magic, start)), None)

    def unpacked(self, scratch: Path | None) -> Path | bytes:
        """The whole content, for formats that are not read from front to back."""
        if not self.gzipped:
            return self.source
        if scratch is None:
            return self.whole(self.blocks(2**22))
        scratch.mkdir(parents=True, exist_ok=True)
        path = scratch / "unpacked"
        with path.open("wb") as file:
            file.writelines(self.blocks(2**22))
        return path

    def whole(self, pieces: Iterator[bytes]) -> bytes:
        buffer = io.BytesIO()
        for piece in pieces:
            check_limit(buffer.tell() + len(piece), "max_json_bytes", self.limits)
            buffer.write(piece)
        return buffer.getvalue()

    def text(self, size: int) -> Iterator[bytes]:
        """Yields the text in blocks of UTF-8."""
        decoder = None
        try:
            for block in self.blocks(size):
                if self.encoding is None and block.isascii() and b"\0" not in block[:4]:
                    yield block  # says nothing of the encoding, and needs no decoding
                    continue
                self.encoding = self.encoding or _encoding_of(block)
                if decoder is None:
                    b"a".decode(self.encoding, "ignore")  # refuses codecs such as zlib
                    decoder = codecs.getincrementaldecoder(self.encoding)()
                yield decoder.decode(block).removeprefix("\ufeff").encode()
            if decoder:
                decoder.decode(b"", final=True)
        except (LookupError, ValueError) as error:
            detail = f"The file cannot be read as {self.encoding}. Set encoding, or save as UTF-8."
            raise Invalid("bad_encoding", detail) from error

    def lines(self, size: int, skip: int = 0) -> Iterator[bytes]:
        """Runs of whole lines in UTF-8, each ending in a line feed, after the first `skip`."""
        for run in _whole_lines(self.text(size)):
            if b"\r" in run:
                run = run.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            start = 0
            if skip > 1000 and skip >= (count := run.count(b"\n")):
                start, skip = len(run), skip - count
            while skip and start < len(run):
                start, skip = run.index(b"\n", start) + 1, skip - 1
            if start < len(run):
                yield run[start:]

    def head(self, skip: int = 0) -> list[str]:
        """The first lines: just a few of them if they are long."""
        found: list[bytes] = []
        for run in self.lines(HEAD_BYTES, skip):
            found += run.split(b"\n", HEAD_ROWS)[:-1]
            if len(found) >= 5:
                break
        return [line.decode() + "\n" for line in found[:HEAD_ROWS]]


def unsupported(what: str) -> Invalid:
    detail = f"The file is {what}. Send CSV, xlsx, Parquet, Arrow, JSON or svmlight."
    return Invalid("unsupported_format", detail)


def occurrences(text: bytes, character: str) -> int:
    """Counts a character, four times faster than `bytes.count` on a long text."""
    if len(text) < _FEW_BYTES:
        return text.count(ord(character))
    codes = np.frombuffer(text, np.uint8)
    pieces = (codes[start : start + _CACHED_BYTES] for start in range(0, len(codes), _CACHED_BYTES))
    return sum(int(np.count_nonzero(piece == ord(character))) for piece in pieces)


def _encoding_of(block: bytes) -> str:
    found = chardet.detect(block, max_bytes=len(block), include_encodings=_ENCODINGS)
    if found["encoding"] is None:
        raise unsupported("not text")
    return codecs.lookup(found["encoding"]).name


def _whole_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    held: list[bytes | memoryview] = []
    for block in blocks:
        # A carriage return at the very end may be half of a line end.
        if block.endswith(b"\n") and not any(held):
            yield block
        elif end := block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1:
            run, held = b"".join([*held, memoryview(block)[:end]]), [block[end:]]
            yield run
        else:
            held.append(block)
            if sum(map(len, held)) > LONGEST_LINE:
                detail = (
                    f"A line is longer than {LONGEST_LINE:,} bytes. Check that the file is a table."
                )
                raise TooLarge("line_too_long", detail)
    if any(held):
        yield b"".join([*held, b"\n"])
