"""Column names: tidying a header, and matching it to the names that a model knows."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import islice

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))
_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(index|idx|order|pid|row|unnamed: ?\d+)$)"
    r"|[a-z]I[dD]$"
)

_MOST_COMPARED, _LONGEST_COMPARED, _MOST_NEAR = 1000, 100, 5


def tidy(name: str) -> str:
    """Removes the differences between names that nobody can see."""
    if not name.isascii():
        name = unicodedata.normalize("NFC", name.translate(_INVISIBLE))
    return " ".join(name.split())


def fold(name: str) -> str:
    return tidy(name).casefold()


def named_like_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.search(name))


def match_names(found: Iterable[str], wanted: Iterable[str]) -> dict[str, str]:
    """Maps wanted names to found ones: exactly, or despite case and spaces if only one fits."""
    present, sought = dict.fromkeys(found), dict.fromkeys(wanted)
    matches = {name: name for name in sought if name in present}
    unmatched = [name for name in sought if name not in matches]
    if unmatched:
        spare = defaultdict(list)
        for name in present:
            if name not in matches:
                spare[fold(name)].append(name)
        claims = Counter(map(fold, unmatched))
        for name in unmatched:
            if claims[fold(name)] == 1 and len(spare[fold(name)]) == 1:
                matches[name] = spare[fold(name)][0]
    return matches


def near_names(found: Iterable[str], wanted: Iterable[str]) -> dict[str, list[str]]:
    """Maps each of the first thousand found names to the wanted ones that it may misspell.

    Names meet through the patterns that they share, since pairs would be too many to compare.
    """
    holders: dict[str, dict[str, list[str]]] = {}
    for name in islice(found, _MOST_COMPARED):
        by_pattern = holders.setdefault(_digits(name), {})
        for pattern in _patterns(name):
            by_pattern.setdefault(pattern, []).append(name)
    near: dict[str, list[str]] = {}
    for name in wanted if holders else ():
        # Names that differ in their digits, such as x1 and x12, are no slips.
        if by_pattern := holders.get(_digits(name), {}):
            shared = (by_pattern.get(pattern, [])[:_MOST_NEAR] for pattern in _patterns(name))
            for other in sorted(set().union(*shared) - {name}):
                near.setdefault(other, []).append(name)
    return {name: others[:_MOST_NEAR] for name, others in near.items()}


def _digits(name: str) -> str:
    return re.sub(r"\D+", "", name)


def _patterns(name: str) -> set[str]:
    """Gives a name's letters and digits as they are, and with one changed, added or swapped."""
    text = re.sub(r"[\W_]+", "", fold(name))
    if not 3 <= len(text) <= _LONGEST_COMPARED:
        return {text or name}
    cuts = [(text[:at], text[at:]) for at in range(len(text) + 1)]
    edits = ((f"{a}?{b[1:]}", f"{a}?{b}", a + b[1:2] + b[:1] + b[2:]) for a, b in cuts)
    return set().union(*edits)


def positional_name(position: int) -> str:
    return f"column_{position + 1}"
