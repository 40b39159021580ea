"""Bounds the nesting of JSON text before a parser recurses into it."""

import numpy as np
from numpy.typing import NDArray

from service.errors import TooLarge

_SHORT = 2**12
_PIECE = 2**18


def check_depth(text: bytes, limit: int) -> None:
    """By whole-array operations, since a loop over the bytes would cost more than parsing them."""
    if len(text) < _SHORT and text.count(b"[") + text.count(b"{") <= limit:
        return
    if b"\\" in text:
        text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    codes, depth, in_string = np.frombuffer(text, np.uint8), 0, False
    for start in range(0, len(codes), _PIECE):
        piece = codes[start : start + _PIECE]
        folded = piece | 0x20  # turns [ into { and ] into }
        [brackets] = ((folded == ord("{")) | (folded == ord("}"))).nonzero()
        if start + _PIECE >= len(codes) and depth + len(brackets) <= limit:
            return
        odd = _after_odd_count(piece == ord('"'), np.append(brackets, len(piece)))
        unquoted = brackets[odd[:-1] == in_string]
        # "{" is one below "|", and "}" is one above.
        depths = np.cumsum(ord("|") - folded[unquoted].view(np.int8), dtype=np.int32)
        if depth + int(depths.max(initial=0)) > limit:
            raise TooLarge(
                "json_too_deep",
                f"The JSON is nested more than {limit} levels deep. Send flat rows, "
                "or raise RIATA_MAX_JSON_DEPTH.",
            )
        depth, in_string = depth + int(depths[-1:].sum()), in_string != odd[-1]


def _after_odd_count(marks: NDArray[np.bool_], places: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Whether an odd number of marks come before each place. They are counted 64 at a time."""
    words = np.frombuffer(
        np.packbits(marks, bitorder="little").tobytes() + bytes(8), "<u8", len(marks) // 64 + 1
    )
    word, bit = places >> 6, (places & 63).astype(np.uint64)
    through = np.bitwise_xor.accumulate(words)[word]
    # Taking away the word's marks from the place on leaves the parity of those before it.
    return (np.bitwise_count(through ^ (words[word] >> bit)) & 1).view(np.bool_)
