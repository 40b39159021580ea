"""What a caller asks of `/predict` and `/score`, beside the rows."""

import json
from functools import lru_cache
from typing import Annotated, Any, NamedTuple
from urllib.parse import parse_qsl

import msgspec
from fastapi import Query
from pydantic import BaseModel, Field

from api_schemas.datasets import ReadOptions
from api_schemas.notices import Notice
from service.errors import Invalid
from service.jobs.sources import StoredDataset
from service.routes.bodies import read_options, validated
from service.routes.dependencies import Reference
from service.serving.writing import Form

MEDIA_TYPES: dict[Form, str] = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
}
WARNINGS_HEADER = "Riata-Warnings"

_FORMS: dict[str, Form] = {
    **{media_type: form for form, media_type in MEDIA_TYPES.items()},
    **dict.fromkeys(["application/parquet", "application/x-parquet"], "parquet"),
}
_LONGEST_HEADER = 3000  # nginx gives all the headers 4 kB


class Extras(BaseModel, extra="forbid", frozen=True):
    interval: float | None = Field(
        None, gt=0, lt=1, description="The share of new rows that `lower` and `upper` should cover."
    )
    explain: bool = Field(False, description="Add each feature's contribution.")


class Asked(NamedTuple):
    extras: Extras
    options: ReadOptions | None


class _Envelope(msgspec.Struct):
    dataset: Any = None
    rows: msgspec.Raw = msgspec.Raw()
    interval: Any = None
    explain: Any = None


def describe_prediction(model: Reference, extras: Annotated[Extras, Query()]) -> None:
    """For OpenAPI."""


def describe_model(model: Reference) -> None:
    """For OpenAPI."""


@lru_cache(64)
def parse_query(query: bytes) -> Asked:
    """A misspelt parameter is refused, not ignored."""
    pairs = parse_qsl(query.decode(errors="replace"), keep_blank_values=True)
    overrides = [pair for pair in pairs if pair[0] in ReadOptions.model_fields]
    others = {name: text for name, text in pairs if name not in ReadOptions.model_fields}
    extras = validated(Extras, others, "invalid_request")
    return Asked(extras, read_options(overrides) if overrides else None)


@lru_cache(64)
def preferred_form(accept: str) -> Form:
    """The form with the highest quality in an Accept header; JSON if it names none."""
    best: tuple[float, Form] = (0.0, "json")
    for item in accept.lower().replace(" ", "").split(","):
        media_type, *parameters = item.split(";")
        try:
            quality = next((float(text[2:]) for text in parameters if text.startswith("q=")), 1.0)
        except ValueError:
            continue
        if media_type in _FORMS and quality > best[0]:
            best = quality, _FORMS[media_type]
    return best[1]


def named_dataset(body: bytes) -> StoredDataset | None:
    """None for any other body, which is left to the table reader."""
    try:
        envelope = msgspec.json.decode(body, type=_Envelope)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    if (len(envelope.rows) or envelope.dataset) and (envelope.interval or envelope.explain):
        detail = "`interval` and `explain` belong in the query, as in ?interval=0.9."
        raise Invalid("invalid_request", detail)
    if envelope.dataset is None:
        return None
    if len(envelope.rows) or not isinstance(envelope.dataset, str):
        raise Invalid("invalid_request", "Send either `rows`, or the id of a `dataset` as text.")
    return StoredDataset(envelope.dataset)


def warnings_header(notices: list[Notice]) -> dict[str, str]:
    """As many as fit, as JSON in ASCII."""
    shown: list[dict[str, Any]] = []
    for notice in notices:
        if len(json.dumps([*shown, notice.model_dump()])) > _LONGEST_HEADER:
            message = f"{len(notices) - len(shown):,} more warnings do not fit. Ask for JSON."
            shown.append(Notice(code="more_warnings", message=message).model_dump())
            break
        shown.append(notice.model_dump())
    return {WARNINGS_HEADER: json.dumps(shown).replace("\x7f", "\\u007f")}
