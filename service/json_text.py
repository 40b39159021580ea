"""JSON text that is measured or cut into runs before it is parsed, so that memory stays bounded.

Python's values take up to thirty times the room of their text. The text is scanned by
whole-array operations, since a loop over its bytes would cost more than parsing them.
"""

import io
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from service.errors import TooLarge

RUN_BYTES = 2**21  # of text that is parsed at once
LONGEST_ITEM = 2**25

_SHORT = 2**12
_PIECE = 2**18
_DEPTH_CHANGES = np.zeros(256, np.int32)
_DEPTH_CHANGES[[*b"[{]}"]] = 1, 1, -1, -1
_NONFINITE = {b"NaN": b"null", b"Infinity": b"1e999"}


class Runs:
    """Cuts a valid array or object into shorter ones of about `size` bytes each."""

    def __init__(self, text: msgspec.Raw, size: int = RUN_BYTES) -> None:
        self._text = memoryview(text)
        self._cuts, self.items = [0], 1
        for places, depths in _structure(self._text, commas=True):
            commas = places[(depths == 1) & (np.frombuffer(text, np.uint8)[places] == ord(","))]
            self.items += len(commas)
            while (at := commas.searchsorted(self._cuts[-1] + max(size, 1))) < len(commas):
                self._cuts.append(int(commas[at]))
        self._cuts.append(len(text) - 1)
        self.longest = int(np.diff(self._cuts).max())
        if self.items == 1 and not bytes(self._text[1:-1][:_PIECE]).strip():
            self.items = 0

    def __iter__(self) -> Iterator[bytes]:
        if self.longest > LONGEST_ITEM:
            detail = f"One JSON row is longer than {LONGEST_ITEM:,} bytes. Send shorter rows."
            raise TooLarge("line_too_long", detail)
        for start, end in pairwise(self._cuts):
            yield b"".join([self._text[:1], self._text[start + 1 : end], self._text[-1:]])


def decode_leniently(text: bytes | memoryview, shape: Any) -> Any:
    """Decodes as msgspec does, but takes the NaN and Infinity that Python's writer emits."""
    try:
        return msgspec.json.decode(text, type=shape)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        return msgspec.json.decode(_without_nonfinite(text), type=shape)


def check_depth(text: bytes, limit: int) -> None:
    """Refuses deep nesting before a parser recurses into it."""
    if _count(text, b"[", limit + 1) + _count(text, b"{", limit + 1) <= limit:
        return
    if any(depths.max(initial=0) > limit for _, depths in _structure(text)):
        raise TooLarge(
            "json_too_deep",
            f"The JSON is nested more than {limit} levels deep. Send flat rows, "
            "or raise RIATA_MAX_JSON_DEPTH.",
        )


def _count(text: bytes, bracket: bytes, most: int) -> int:
    """Counts the bracket, perhaps only up to `most`. On a long text `find` is far the quicker."""
    if len(text) < _SHORT:
        return text.count(bracket)
    count, place = 0, 0
    while count < most and (place := text.find(bracket, place) + 1):
        count += 1
    return count


def _pieces(text: bytes | memoryview, backslash: bytes, quote: bytes) -> Iterator[bytes]:
    """Gives the text in pieces, with escaped backslashes and quotes replaced."""
    start = 0
    while piece := bytes(text[start : start + _PIECE]):
        # No escape or word is cut in two.
        if start + _PIECE < len(text) and (end := piece.rfind(b",") + 1):
            piece = piece[:end]
        start += len(piece)
        if b"\\" in piece:
            piece = piece.replace(b"\\\\", backslash)
            if piece.endswith(b"\\") and start < len(text):
                piece, start = piece[:-1], start - 1
            piece = piece.replace(b'\\"', quote)
        yield piece


def _structure(
    text: bytes | memoryview, commas: bool = False
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.int32]]]:
    """Piece by piece, the places of the brackets outside strings, and the depth after each."""
    start, depth, in_string = 0, 0, False
    for piece in _pieces(text, b"__", b"__"):
        codes = np.frombuffer(piece, np.uint8)
        folded = codes | 0x20  # turns [ into { and ] into }
        marks = (folded == ord("{")) | (folded == ord("}"))
        [places] = (marks | (codes == ord(",")) if commas else marks).nonzero()
        odd = _after_odd_count(codes == ord('"'), np.append(places, len(codes)))
        places = places[odd[:-1] == in_string]
        depths = depth + _DEPTH_CHANGES[codes[places]].cumsum(dtype=np.int32)
        yield start + places, depths
        start, in_string = start + len(codes), in_string != odd[-1]
        depth = int(depths[-1]) if len(depths) else depth


def _after_odd_count(marks: NDArray[np.bool_], places: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Whether an odd number of marks come before each place. They are counted 64 at a time."""
    words = np.frombuffer(
        np.packbits(marks, bitorder="little").tobytes() + bytes(8), "<u8", len(marks) // 64 + 1
    )
    word, bit = places >> 6, (places & 63).astype(np.uint64)
    through = np.bitwise_xor.accumulate(words)[word]
    # Taking away the word's marks from the place on leaves the parity of those before it.
    return (np.bitwise_count(through ^ (words[word] >> bit)) & 1).view(np.bool_)


def _without_nonfinite(text: bytes | memoryview) -> bytes:
    strict, in_string = io.BytesIO(), 0
    for piece in _pieces(text, b"\\u005c", b"\\u0022"):
        parts = piece.split(b'"')
        unquoted = b'"'.join(parts[in_string::2])
        for word, standard in _NONFINITE.items():
            unquoted = unquoted.replace(word, standard)
        if len(parts) > in_string:
            parts[in_string::2] = unquoted.split(b'"')
        strict.write(b'"'.join(parts))
        in_string = (in_string + len(parts) - 1) % 2
    return strict.getvalue()
