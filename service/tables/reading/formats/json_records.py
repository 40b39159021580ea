"""JSON and JSON Lines, and rows that are Python values already."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any

import msgspec

from api_schemas.notices import Notice
from service.errors import Invalid
from service.json_text import LONGEST_ITEM
from service.tables.reading.content import Content, occurrences
from service.tables.reading.formats.json_keys import Row, has_keys, reconcile, renamed
from service.tables.reading.formats.long_json import long_rows
from service.tables.reading.formats.python_values import to_batch
from service.tables.reading.names import positional_name
from service.tables.reading.raw import Batch, RawTable, Request, batch_rows
from service.tables.reading.types.scalars import encodable, quote

_RUN_BYTES = 2**22
_SHAPES = 'Send a list of objects, such as [{"area": 50}, {"area": 70}].'


def open_json(content: Content, request: Request) -> RawTable:
    text = content.whole(content.text(_RUN_BYTES))
    if len(text) > _RUN_BYTES and (long := long_rows(text, _parse_document)):
        return _open(long[0], request, "json", long[1])
    if len(text) > LONGEST_ITEM:
        raise Invalid("bad_rows", f"The JSON is too long to be one row. {_SHAPES}")
    document = _parse_document(text)
    names = None
    if isinstance(document, dict):
        document, names = _rows_of_object(document)
    if not isinstance(document, list):
        raise Invalid("bad_rows", f"The JSON holds no rows. {_SHAPES}")
    return open_rows(document, request, names)


def open_json_lines(content: Content, request: Request) -> RawTable:
    def runs() -> Iterator[list[Any]]:
        before = 0
        for run in content.lines(_RUN_BYTES):
            yield _parse_plain(_PLAIN.decode_lines, run) or [
                _parse(line, i) for i, line in enumerate(run.split(b"\n"), before) if line.strip()
            ]
            before += occurrences(run, "\n")

    if content.size < _RUN_BYTES and not content.gzipped:
        rows = list(chain.from_iterable(runs()))
        return _open(lambda: [rows], request, "jsonl", None)
    return _open(runs, request, "jsonl", None)


def open_rows(rows: Sequence[Any], request: Request, names: list[str] | None = None) -> RawTable:
    return _open(lambda: [rows], request, "json", names)


def _no_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row = dict(pairs)
    if len(row) < len(pairs):
        name = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise Invalid(
            "duplicate_column", f"An object has the key {quote(ascii(name)[1:-1])} twice."
        )
    return row


_PLAIN = msgspec.json.Decoder()
# Five times slower, but it sees a key given twice, and takes the NaN that Python's writer emits.
_DECODER = json.JSONDecoder(object_pairs_hook=_no_duplicates)


def _parse_document(text: bytes) -> Any:
    return _parse_plain(_PLAIN.decode, text) or _parse(text, 0)


def _parse_plain(decode: Callable[[bytes], Any], text: bytes) -> Any:
    """Decodes flat rows of strict JSON that surely repeat no key, or else gives None."""
    try:
        document = decode(text)
    except (ValueError, RecursionError):
        return None
    outer = document if isinstance(document, dict) else {}
    lists = [value for value in outer.values() or [document] if isinstance(value, list)]
    keys = sum(len(row) for rows in lists for row in rows if type(row) is dict)
    return document if has_keys(text, len(outer) + keys) else None


def _parse(text: bytes, lines_before: int) -> Any:
    try:
        return _DECODER.decode(text.decode())
    except json.JSONDecodeError as error:
        where = f"line {lines_before + error.lineno}, character {error.colno}"
        found = quote(error.doc[error.pos : error.pos + 12])
        detail = f"The JSON is not valid in {where}: {error.msg} at {found}. "
        detail += "JSON has no comments, code fences or commas after a last item."
    except (RecursionError, ValueError):
        detail = f"The JSON is nested too deeply, or has a number of thousands of digits. {_SHAPES}"
    raise Invalid("bad_json", detail)


def _rows_of_object(document: dict[str, Any]) -> tuple[Any, list[str] | None]:
    """Finds the rows in an object: pandas' layouts, rows under one key, or a single row."""
    values = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return document["data"], list(map(str, document["columns"]))
    tables = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict | list)]
    if len(tables) == 1 or document.get("rows") == []:
        return (tables or [[]])[0], None
    if values and all(isinstance(value, list) for value in values):
        if len(set(map(len, values))) > 1:
            raise Invalid("bad_rows", "The JSON's columns differ in length. Fill them with null.")
        return list(zip(*values, strict=True)), list(document)
    if values and all(isinstance(value, dict) for value in values):
        if all(map(str.isdigit, document)) and not all(map(str.isdigit, values[0])):
            return values, None
        if any(value.keys() != values[0].keys() for value in values):
            raise Invalid("bad_rows", f"The JSON's columns differ in their rows. {_SHAPES}")
        return [[value[key] for value in values] for key in values[0]], list(document)
    return [document], None


def _open(
    runs: Callable[[], Iterable[Sequence[Any]]],
    request: Request,
    kind: str,
    names: list[str] | None,
) -> RawTable:
    order = names or request.expected_names
    keys: dict[str, None] = {}
    count = filled = 0
    for run in runs():
        for row in run:
            count += 1
            if not isinstance(row, dict):
                keys.update(dict.fromkeys(order := _order_for(row, order, count)))
            elif not row.keys() <= keys.keys():
                keys.update(dict.fromkeys(row))
        filled += sum(map(len, run))
        request.check_shape(count, len(keys), in_memory=kind == "json" or len(keys) > 10_000)
    if names and len(keys) < len(names) and count:
        raise Invalid("duplicate_column", "Two of the JSON's columns share a name. Rename one.")
    wanted = request.expected_names
    renames: dict[str, str] = {}

    def objects(rows: Iterable[Any]) -> Iterable[Row]:
        plain = (r if isinstance(r, dict) else dict(zip(order, r, strict=True)) for r in rows)
        return (renamed(row, renames) for row in plain) if renames else plain

    notices: list[Notice] = []
    if filled < count * len(keys):
        renames, notices = reconcile(lambda: objects(chain.from_iterable(runs())), keys, wanted)
    columns = list(dict.fromkeys(renames.get(key, key) for key in keys))
    if not columns:
        if count and not wanted:
            raise Invalid("bad_rows", f"The rows have no keys. {_SHAPES}")
        columns = [""] if count else wanted

    def batches(_: Set[int]) -> Iterator[Batch]:
        first_row, step = 1, batch_rows(4 * len(columns))
        for run in runs():
            for start in range(0, len(run), step):
                rows = list(objects(run[start : start + step]))
                yield to_batch(_by_column(rows, columns), raw, request, first_row)
                first_row += len(rows)

    raw = RawTable([encodable(name) for name in columns], batches, {"format": kind}, notices)
    return raw


def _by_column(rows: list[Row], names: list[str]) -> Iterable[Sequence[Any]]:
    """Gives each column's cells, with None where a row lacks its key."""
    if len(names) > 1:
        with suppress(KeyError):
            return zip(*map(itemgetter(*names), rows), strict=True)
    return ([row.get(name) for row in rows] for name in names)


def _order_for(row: Any, order: list[str], number: int) -> list[str]:
    if not isinstance(row, list | tuple) or not row:
        raise Invalid("bad_rows", f"Row {number} is not an object. {_SHAPES}", row=number)
    order = order or list(map(positional_name, range(len(row))))
    if len(row) != len(order):
        detail = (
            f"Row {number} has {len(row)} values where {len(order)} are needed, "
            f"starting with {quote(order[0])}. Put null for a missing one."
        )
        raise Invalid("short_row" if len(row) < len(order) else "long_row", detail, row=number)
    return order
