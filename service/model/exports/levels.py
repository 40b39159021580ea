"""Matches a cell to a level despite case and spacing, in a runtime that knows little Unicode.

Such a runtime can trim a cell and lower its ASCII letters. A cell that then matches no key is an
unseen level only if its characters prove it. Any other cell is in doubt, and must fail loudly.
"""

import string
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache, cached_property

from service.tables.reading.names import fold
from service.tables.reading.types.numbers import PLAIN
from service.tables.reading.types.scalars import PADDING, spell

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_PRINTABLE = string.ascii_lowercase + string.digits + string.punctuation + " "
_LAST_FOLDED = 0x2FA1D  # no later character changes under folding or normalisation


@dataclass(frozen=True, eq=False)
class Levels:
    """The levels of a text column, each with its row among the effects."""

    rows: dict[str, int]
    missing: dict[str, int]  # the words for a missing value, which match in their exact case

    @cached_property
    def folded(self) -> dict[str, int]:
        """The levels that no other shares a folded spelling with, by that spelling."""
        counts = Counter(map(fold, self.rows))
        return {key: row for level, row in self.rows.items() if counts[key := fold(level)] == 1}

    @cached_property
    def exact(self) -> dict[str, int]:
        """The cells to look up before any folding."""
        rows = self.rows.items()
        return {key: row for key, row in rows if fold(key) not in self.folded} | self.missing

    @cached_property
    def lowered(self) -> dict[str, int]:
        """The usual spellings of each level, once its ASCII letters, or all, are in lower case."""
        keys = dict(self.folded)
        for level in self.rows:
            cases = [level] if level.isascii() else [level, level.upper(), level.title()]
            forms = [*cases, *(unicodedata.normalize("NFD", case) for case in cases)]
            for key in (*(form.translate(_ASCII_LOWER) for form in forms), *map(str.lower, forms)):
                if row := self.folded.get(fold(key)):
                    keys[key] = row
        return keys

    @cached_property
    def possible_characters(self) -> str:
        """A cell that holds any other character is no spelling of a level."""
        alphabet = set(_bare("".join([*self.rows, *self.missing])))
        variants = (pair for first in ("", *alphabet) for pair in _variants().get(first, ()))
        return _joined(alphabet | {each for each, bare in variants if alphabet.issuperset(bare)})

    @cached_property
    def folded_characters(self) -> str:
        """A lowered cell that holds only these, and no double space, is folded already."""
        used = set("".join(self.folded))
        return _joined({*_PRINTABLE, *(each for each in used if each.isalnum())})

    @cached_property
    def numbers(self) -> dict[str, float]:
        """The levels that a loader may have turned into numbers."""
        return {level: float(level) for level in self.rows if PLAIN.fullmatch(level)}

    @cached_property
    def respelt_numbers(self) -> list[float]:
        """The numbers that no longer say which level they were, as 20 from "020"."""
        return sorted({value for level, value in self.numbers.items() if spell(value) != level})


def invisible_characters() -> str:
    """The characters that folding drops, even inside a word."""
    return "".join(each for each, _ in _variants()[""] if fold(f"a{each}a") == "aa")


def _bare(text: str) -> str:
    return unicodedata.normalize("NFD", fold(text))


def _joined(characters: set[str]) -> str:
    return "".join(sorted(characters - {"\0"}))


@cache
def _variants() -> dict[str, list[tuple[str, str]]]:
    """The characters that folding changes or drops, with what they become, by its first letter."""
    variants = defaultdict(list)
    for character in map(chr, range(_LAST_FOLDED + 1)):
        if (bare := "" if character in PADDING else _bare(character)) != character:
            variants[bare[:1]].append((character, bare))
    return variants
