"""Bounds the nesting of JSON text before a parser recurses into it."""

import re

from service.errors import TooLarge

_BRACES_TO_BRACKETS = bytes.maketrans(b"{}", b"[]")
_ALL_BUT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_STRING = re.compile(rb'"[^"]*+"?')
_PIECE = 2**20


def check_depth(text: bytes, limit: int) -> None:
    """Work by whole-string operations, since a loop over bytes would cost more than parsing."""
    if len(text) < _PIECE // 256 and text.count(b"[") + text.count(b"{") <= limit:
        return
    brackets, peeled = _brackets_outside_strings(text), 0
    while b"[" * (limit - peeled + 1) not in brackets:
        inner = brackets.replace(b"[]", b"")  # takes off the innermost level everywhere
        if len(inner) == len(brackets):
            return
        brackets, peeled = inner, peeled + 1
        if peeled > limit:
            break
    raise TooLarge(
        "json_too_deep",
        f"The JSON is nested more than {limit} levels deep. Send flat rows, "
        "or raise RIATA_MAX_JSON_DEPTH.",
    )


def _brackets_outside_strings(text: bytes) -> bytes:
    if b"\\" in text:
        text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    skeleton = text.translate(_BRACES_TO_BRACKETS, _ALL_BUT_STRUCTURE)
    brackets = skeleton.translate(None, b'"')
    if 2 * skeleton.count(b'""') == len(skeleton) - len(brackets):
        return brackets  # the usual case: no string holds a bracket
    # In pieces, because a substitution keeps an object for every match until it ends.
    pieces, in_string = [], False
    for start in range(0, len(skeleton), _PIECE):
        piece = b'"' * in_string + skeleton[start : start + _PIECE]
        in_string = piece.count(b'"') % 2 == 1
        pieces.append(_STRING.sub(b"", piece))
    return b"".join(pieces)
