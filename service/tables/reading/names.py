"""Column names: tidying a header, and matching it to the names that a model knows."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))
_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(index|idx|order|pid|row|unnamed: ?\d+)$)"
    r"|[a-z]I[dD]$"
)


def tidy(name: str) -> str:
    """Without the differences that nobody can see."""
    if not name.isascii():
        name = unicodedata.normalize("NFC", name.translate(_INVISIBLE))
    return " ".join(name.split())


def fold(name: str) -> str:
    return tidy(name).casefold()


def named_like_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.search(name))


def match_names(found: Iterable[str], wanted: Iterable[str]) -> dict[str, str]:
    """{wanted name: found name}: exactly, or else despite case and spaces where only one fits."""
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


def numbered(width: int) -> Sequence[str]:
    return [f"column_{position}" for position in range(1, width + 1)]
