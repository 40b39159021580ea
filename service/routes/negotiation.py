"""The formats that predictions come in, and the headers that go with each."""

import json
from contextlib import suppress
from functools import lru_cache
from typing import Any

from api_schemas.notices import Notice
from service.serving.writing import Format

MEDIA_TYPES: dict[Format, str] = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.stream",
}
WARNINGS_HEADER = "Riata-Warnings"

_SYNONYMS = dict.fromkeys(["application/parquet", "application/x-parquet"], MEDIA_TYPES["parquet"])
_LONGEST_HEADER = 3000  # nginx gives all the headers 4 kB


@lru_cache(64)
def preferred_format(accept: str) -> Format:
    """The format that an Accept header rates highest (RFC 9110, 12.5.1), or else JSON.

    Among equals, a format that is named beats a wildcard, and then the first one named wins.
    """
    qualities: dict[str, float] = {}
    for item in "".join(accept.lower().split()).split(","):
        media_range, *parameters = item.split(";")
        with suppress(ValueError):
            quality = next((float(text[2:]) for text in parameters if text.startswith("q=")), 1.0)
            qualities.setdefault(_SYNONYMS.get(media_range, media_range), quality)

    def rank(format: Format) -> tuple[float, int, int]:
        media_type = MEDIA_TYPES[format]
        for vagueness, media_range in enumerate(
            [media_type, f"{media_type.split('/')[0]}/*", "*/*"]
        ):
            if qualities.get(media_range, 0) > 0:
                return qualities[media_range], -vagueness, -[*qualities].index(media_range)
            if media_range in qualities:
                return -1, 0, 0
        return 0, 0, 0

    return max(MEDIA_TYPES, key=rank)


def answer_headers(format: Format, notices: list[Notice]) -> dict[str, str]:
    if format == "json":
        return {"Vary": "Accept"}
    return {"Vary": "Accept", WARNINGS_HEADER: warnings_header(notices)}


def warnings_header(notices: list[Notice]) -> str:
    """A table has no place for warnings, so as many as fit go in a header, in ASCII."""
    shown: list[dict[str, Any]] = []
    for notice in notices:
        if len(json.dumps([*shown, notice.model_dump()])) > _LONGEST_HEADER:
            message = f"{len(notices) - len(shown):,} more warnings do not fit. Ask for JSON."
            shown.append(Notice(code="more_warnings", message=message).model_dump())
            break
        shown.append(notice.model_dump())
    return json.dumps(shown).replace("\x7f", "\\u007f") if shown else "[]"
