"""Glyphs for any column name, whatever fonts the server or the reader has."""

import base64
import io
from functools import cache, lru_cache

from fontTools import subset
from matplotlib import font_manager
from noto_cjk_sans_otc import FONT_PATH

_LATIN, _CJK = "DejaVu Sans", "Noto Sans CJK SC"
_CJK_FACE = 2  # its place in the collection
_EMBEDDED = "Riata CJK"
CSS_FAMILIES = f"system-ui, 'Segoe UI', Helvetica, Arial, '{_EMBEDDED}', sans-serif"

font_manager.fontManager.addfont(str(FONT_PATH))


def families_for(text: str) -> tuple[list[str], set[str]]:
    """The fonts that together draw the text, and the characters that none of them has."""
    families, missing = [], set(text)
    installed = sorted({font.name for font in font_manager.fontManager.ttflist if _is_plain(font)})
    for family in dict.fromkeys([_LATIN, _CJK, *installed]):
        if found := {character for character in missing if _has(family, character)}:
            families.append(family)
            missing -= found
    return families, missing


def font_face(text: str) -> str:
    """CSS that carries the text's Chinese, Japanese and Korean glyphs, if it has any."""
    wanted = [each for each in sorted(set(text)) if not _has(_LATIN, each) and _has(_CJK, each)]
    if not (characters := "".join(filter(str.isprintable, wanted))):
        return ""
    source = f"url(data:font/woff;base64,{_subset(characters)})"
    return f"@font-face{{font-family:'{_EMBEDDED}';src:{source}}}"


@lru_cache(8)
def _subset(characters: str) -> str:
    options = subset.Options(font_number=_CJK_FACE, flavor="woff", layout_features=[])
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "BASE", "vhea", "vmtx", "VORG"]
    subsetter, file = subset.Subsetter(options), io.BytesIO()
    subsetter.populate(text=characters)
    with subset.load_font(str(FONT_PATH), options, dontLoadGlyphNames=True) as font:
        subsetter.subset(font)
        subset.save_font(font, file, options)
    return base64.b64encode(file.getvalue()).decode()


def _is_plain(font: font_manager.FontEntry) -> bool:
    """Last Resort has a box for every character, and TeX's fonts have codes of their own."""
    special = font.name.startswith(("Last Resort", "cm", "STIX"))
    return font.style == "normal" and font.weight == 400 and not special


def _has(family: str, character: str) -> bool:
    return bool(font_manager.get_font(_path(family)).get_char_index(ord(character)))


@cache
def _path(family: str) -> str:
    return font_manager.findfont(font_manager.FontProperties(family=[family]))
