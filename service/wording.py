"""Formats numbers and names for messages, tables and plots."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any


def figure(value: float | None, digits: int = 3, plain_below: float = 1e9) -> str:
    if value is None or not math.isfinite(value):
        return "–"
    plain = 10**digits - 1 <= abs(value) < plain_below
    text = f"{value:,.0f}" if plain else f"{value + 0.0:,.{digits}g}"
    return text.replace("e+0", "e").replace("e+", "e").replace("e-0", "e-").replace("-", "−")


def percent(fraction: float | None) -> str:
    """A decimal is kept where rounding would claim all or nothing."""
    if fraction is None or not math.isfinite(fraction):
        return "–"
    fraction = round(fraction, 12)
    if 0 < fraction < 0.0005:
        return "under 0.1%"
    if 0.9995 <= fraction < 1:
        return "over 99.9%"
    decimals = 0 < fraction < 0.1 or 0.9 < fraction < 1
    return f"{fraction:,.{decimals:d}%}".replace("-", "−")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Blanks the characters that XML forbids, or that would break or reverse a line."""
    return "".join(" " if _is_control(character) else character for character in text)


def shortened(text: str, width: int) -> str:
    """Cuts in the middle, since related names tend to differ at their ends."""
    if display_width(text) <= width:
        return text
    kept = width // 2
    while display_width(short := f"{text[:kept]}…{text[-kept:]}") > width:
        kept -= 1
    return short


def display_width(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(character) in "WF" for character in text)


def quoted(name: str) -> str:
    return f"“{shortened(name, 32)}”"


def named(names: list[str]) -> str:
    """Lists a few names for a page, where `listed` does so for a message."""
    return _first_of([quoted(name) for name in names[:4]], len(names))


def listed(names: Iterable[str]) -> str:
    every = list(names)
    return _first_of([f'"{name}"' for name in every[:10]], len(every))


def joined(words: Sequence[str]) -> str:
    """Writes a list as a sentence would: "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _first_of(shown: list[str], count: int) -> str:
    return joined(shown + [f"{count - len(shown):,} more"] * (count > len(shown)))


def model_label(name: str | None, version: int | None, model: str, spec: dict[str, Any]) -> str:
    return f"{name}:{version} ({spec['type']})" if name else f"{spec['type']} …{model[-6:]}"


def _is_control(character: str) -> bool:
    reverses = unicodedata.bidirectional(character) in ("RLO", "LRO", "RLE", "LRE", "RLI", "LRI")
    kind = unicodedata.category(character)
    return reverses or kind in ("Cc", "Cs", "Zl", "Zp") or character in "\ufffe\uffff"
