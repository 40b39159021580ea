"""A multipart form, streamed: its `file` goes to a spool, and its other fields are gathered."""

from collections.abc import Collection

from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from service.errors import Invalid, TooLarge
from service.routes.spool import Spool

Fields = list[tuple[str, bytearray]]

_MOST_FIELD_BYTES = 2**24  # room for a spec that names a few hundred thousand columns
_MOST_FIELDS = 1000


async def receive_form(
    request: Request, spool: Spool, allowed: Collection[str]
) -> tuple[Fields, str]:
    """Gives the fields and the file's name. Starlette's parser would write the file once more."""
    form = _Form(spool, allowed)
    boundary = parse_options_header(request.headers["content-type"])[1].get(b"boundary")
    if not boundary:
        raise _malformed("its Content-Type has no boundary; let the HTTP client set that header")
    try:
        parser = MultipartParser(
            boundary,
            {
                "on_header_field": form.add_to_header,
                "on_header_value": form.add_to_value,
                "on_header_end": form.end_header,
                "on_headers_finished": form.begin_part,
                "on_part_data": form.add_to_part,
                "on_end": form.end,
            },
        )
        async for chunk in request.stream():
            parser.write(chunk)
            await spool.spill_if_full()
    except FormParserError as error:
        raise _malformed(str(error)) from None
    if not form.ended:
        raise _malformed("it stops before its closing boundary, so the file may be cut short")
    if not form.has_file:
        raise Invalid("missing_file", "The form has no field `file`. Send the table in it.")
    return form.fields, form.filename


class _Form:
    def __init__(self, spool: Spool, allowed: Collection[str]) -> None:
        self._spool, self._allowed = spool, allowed
        self._header = self._value = b""
        self._name, self._in_file, self._field_bytes = "", False, 0
        self.fields: Fields = []
        self.filename = ""
        self.has_file = self.ended = False

    def add_to_header(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def add_to_value(self, data: bytes, start: int, end: int) -> None:
        self._value += data[start:end]

    def end_header(self) -> None:
        if self._header.lower() == b"content-disposition":
            parameters = parse_options_header(self._value)[1]
            self._name = parameters.get(b"name", b"").decode(errors="replace")
            if self._name == "file":
                self.filename = parameters.get(b"filename", b"").decode(errors="replace")
        self._header = self._value = b""

    def begin_part(self) -> None:
        name, self._name = self._name, ""
        self._in_file = name == "file"
        if self._in_file:
            if self.has_file:
                raise _malformed("it has more than one `file`; join the tables into one")
            self.has_file = True
        elif name in self._allowed:
            self.fields.append((name, bytearray()))
            self._check_size()
        else:
            raise Invalid(
                "invalid_request",
                f'The form has an unknown field "{name[:100]}". Send the table as `file`. '
                f"The other fields are: {', '.join(self._allowed)}.",
            )

    def add_to_part(self, data: bytes, start: int, end: int) -> None:
        if self._in_file:
            self._spool.add(memoryview(data)[start:end])
        else:
            self._field_bytes += end - start
            self._check_size()
            self.fields[-1][1].extend(data[start:end])

    def end(self) -> None:
        self.ended = True

    def _check_size(self) -> None:
        if self._field_bytes > _MOST_FIELD_BYTES or len(self.fields) > _MOST_FIELDS:
            raise TooLarge(
                "form_too_large",
                f"Beside `file`, a form may hold {_MOST_FIELDS:,} fields and "
                f"{_MOST_FIELD_BYTES:,} bytes. Check that the table is in the field `file`.",
            )


def _malformed(reason: str) -> Invalid:
    return Invalid("malformed_form", f"The multipart form cannot be read: {reason}.")
