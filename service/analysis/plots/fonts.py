"""Finds the installed fonts that can draw a column's name."""

from contextlib import suppress
from functools import cache

from matplotlib import font_manager

CSS_FAMILIES = "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif"
_PREFERRED = ("DejaVu Sans", "Noto Sans CJK SC")


def families_for(text: str) -> tuple[list[str], set[str]]:
    """Gives the fonts that together draw the text, and the characters that none of them has."""
    families, missing = [], set(text)
    for family in _installed_families():
        if found := {character for character in missing if _has(family, character)}:
            families.append(family)
            missing -= found
    return families, missing


@cache
def _installed_families() -> list[str]:
    fonts = font_manager.fontManager
    # matplotlib keeps its list on disk, so it misses the fonts installed since its first use.
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in fonts.ttflist}:
        with suppress(OSError, RuntimeError):  # a file that it cannot draw with
            fonts.addfont(path)
    names = {font.name for font in fonts.ttflist if _is_plain(font)}
    return sorted(names, key=lambda name: (name not in _PREFERRED, name))


def _is_plain(font: font_manager.FontEntry) -> bool:
    """Last Resort has a box for every character, and TeX's fonts have codes of their own."""
    special = font.name.startswith(("Last Resort", "cm", "STIX"))
    return font.style == "normal" and font.weight == 400 and not special


def _has(family: str, character: str) -> bool:
    return bool(font_manager.get_font(_path(family)).get_char_index(ord(character)))


@cache
def _path(family: str) -> str:
    return font_manager.findfont(font_manager.FontProperties(family=[family]))
