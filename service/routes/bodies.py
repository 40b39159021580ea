"""Request bodies: a table as a form's file or as the raw body, and JSON."""

import codecs
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import msgspec
from fastapi import Request
from pydantic import BaseModel, ValidationError

from api_schemas.datasets import ReadOptions
from service.errors import Invalid, TooLarge
from service.guards.bodies import GATHERED, HEADERS
from service.jobs.sources import Upload
from service.routes.dependencies import services_of
from service.routes.forms import Fields, receive_form
from service.routes.openapi import LONGEST_KEY
from service.routes.problems import invalid
from service.routes.spool import Spool
from service.storage.artefacts import digest
from service.storage.datasets import file_name
from service.storage.lookups import Retry

M = TypeVar("M", bound=BaseModel)

_LONGEST_PARSED = 2**24  # room for a spec that names a few hundred thousand columns
_OPTIONS = ReadOptions.model_fields
_LIST_OPTIONS = {name for name, field in _OPTIONS.items() if "list[" in str(field.annotation)}


def header(request: Request, name: bytes) -> str:
    """Gives a header, or "" if it is absent. `request.headers` takes several times as long."""
    return request.scope[HEADERS].get(name, b"").decode("latin-1")


def media_type(request: Request) -> str:
    return header(request, b"content-type").partition(";")[0].strip().lower()


def is_json(request: Request) -> bool:
    return media_type(request).endswith(("/json", "+json"))


def gathered_json(request: Request) -> bytes | None:
    """Gives the body if it is JSON, which the guards have read already."""
    return request.scope.get(GATHERED)


def is_form(request: Request) -> bool:
    return media_type(request) == "multipart/form-data"


def decode_json(text: bytes, shape: Any = Any, subject: str = "body") -> Any:
    if shape is Any and len(text) > _LONGEST_PARSED:
        detail = f"Apart from its rows, the {subject} may have at most {_LONGEST_PARSED:,} bytes."
        raise TooLarge("json_too_large", detail)
    try:
        return msgspec.json.decode(text.removeprefix(codecs.BOM_UTF8), type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        hint = " JSON has no NaN; write null for a missing value." if b"NaN" in text else ""
        detail = f"The {subject} is not a JSON object: {error}.{hint}"
        raise Invalid("malformed_json", detail) from None


async def read_json(request: Request) -> Any:
    return decode_json(await request.body())


def validated(model: type[M], value: Any, code: str, *within: str) -> M:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise invalid(code, error.errors(include_url=False), *within) from None


@asynccontextmanager
async def receive_table(request: Request) -> AsyncIterator[Upload]:
    async with receive_upload(request) as (upload, _):
        yield upload


@asynccontextmanager
async def receive_upload(
    request: Request, *extra_fields: str
) -> AsyncIterator[tuple[Upload, dict[str, bytes]]]:
    """Gives the table, which is gone when the block ends, and a form's `extra_fields`."""
    overrides = request.query_params.multi_items()
    options = read_options(overrides)
    fields: Fields = []
    filename = None
    async with spooled(request) as spool:
        if is_form(request):
            fields, filename = await receive_form(request, spool, (*extra_fields, *_OPTIONS))
        elif (body := gathered_json(request)) is not None:
            await spool.extend(body)
        else:
            async for chunk in request.stream():
                await spool.extend(chunk)
        if more := [
            (name, text.decode(errors="replace")) for name, text in fields if name in _OPTIONS
        ]:
            options = read_options(overrides + more)
        upload = Upload(await spool.finish(), options, spool.sha256, file_name(filename))
        yield upload, {name: bytes(text) for name, text in fields}


@asynccontextmanager
async def spooled(request: Request, start: bytes | memoryview = b"") -> AsyncIterator[Spool]:
    """Yields a spool that begins with `start`, and is gone when the block ends."""
    spool = Spool(services_of(request).scratch_path())
    try:
        await spool.extend(start)
        yield spool
    finally:
        await spool.discard()


def read_options(overrides: Iterable[tuple[str, str]]) -> ReadOptions:
    given: dict[str, Any] = {}
    for name, text in overrides:
        if name in _LIST_OPTIONS:
            given.setdefault(name, []).append(text)
        else:
            given[name] = text
    return validated(ReadOptions, given, "invalid_request")


def refuse_unknown_overrides(request: Request, *other_parameters: str) -> None:
    """A misspelt override, if ignored, would leave the file misread."""
    for name in request.query_params:
        if name not in _OPTIONS and name not in other_parameters:
            raise Invalid(
                "invalid_request",
                f'"{name[:100]}" is not an option for reading a file. The options are '
                f"{', '.join(_OPTIONS)}.",
            )


def retry_of(request: Request, essence: bytes) -> Retry | None:
    """`essence` is the part of the request that a retry must repeat exactly."""
    if not (key := request.headers.get("idempotency-key")):
        return None
    if len(key) > LONGEST_KEY:
        detail = (
            f"An Idempotency-Key has at most {LONGEST_KEY} characters. A UUID makes a good one."
        )
        raise Invalid("invalid_request", detail)
    return Retry(key, digest(essence))
