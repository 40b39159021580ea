"""Bounds the nesting of JSON text before a parser recurses into it."""

import numpy as np

from service.errors import TooLarge

_SHORT = 2**12
_PIECE = 2**17


def check_depth(text: bytes, limit: int) -> None:
    """By whole-array operations, since a loop over the bytes would cost more than parsing them."""
    if len(text) < _SHORT and text.count(b"[") + text.count(b"{") <= limit:
        return
    if b"\\" in text:
        text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    codes, depth, quotes_before = np.frombuffer(text, np.uint8), 0, 0
    for start in range(0, len(codes), _PIECE):
        piece = codes[start : start + _PIECE]
        folded = piece | 0x20  # turns [ into { and ] into }
        brackets = np.flatnonzero((folded == ord("{")) | (folded == ord("}")))
        quotes = np.flatnonzero(piece == ord('"'))
        unquoted = brackets[(quotes_before + np.searchsorted(quotes, brackets)) & 1 == 0]
        steps = np.where(folded[unquoted] == ord("{"), 1, -1)
        if depth + np.cumsum(steps).max(initial=0) > limit:
            raise TooLarge(
                "json_too_deep",
                f"The JSON is nested more than {limit} levels deep. Send flat rows, "
                "or raise RIATA_MAX_JSON_DEPTH.",
            )
        depth, quotes_before = depth + int(steps.sum()), quotes_before + len(quotes)
