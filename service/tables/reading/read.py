"""These functions read a file, or a list of rows, into a typed table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from api_schemas.datasets import Column, ReadOptions
from api_schemas.notices import Notice
from service.errors import Invalid
from service.limits import Limits
from service.tables.reading.assembly import assemble
from service.tables.reading.content import Content, unsupported
from service.tables.reading.formats.delimited import open_delimited
from service.tables.reading.formats.json_records import open_json, open_json_lines, open_rows
from service.tables.reading.formats.wide_csv import read_wide
from service.tables.reading.layout.subtotals import find_subtotals, left_out
from service.tables.reading.names import tidy
from service.tables.reading.raw import RawTable, Request
from service.tables.table import Table

_JSON = re.compile(r'\s*(\{\s*["\'}]|\[\s*([\[{\]]|$))')
_WRAPPED_JSON = re.compile(r'\s*(```|//|/\*).*\n\s*(\{\s*"|\[\s*[\[{])')
_SVMLIGHT = re.compile(r"\s*[-+\d.eE,]+([ \t]+qid:\d+)?[ \t]+\d+:[-+\w.]+(\s|$)")
_UNLABELLED = re.compile(r"\s*\d+:[-+\w.]+(\s+\d+:.*|\s*)")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")


def read_table(
    source: Path | bytes,
    options: ReadOptions,
    limits: Limits,
    scratch: Path | None = None,
    expected: Sequence[Column] | None = None,
    keeps_text: bool = False,
) -> Table:
    """Read a file of any supported format, which is told from its content.

    With `scratch`, a table of several parts is written there and not held in memory; the folder
    is made if it is needed. `expected` are the columns that a model was trained on: those found
    get their names and types. With `keeps_text`, parts also keep cells as written: see `sidecars`.
    """
    request = Request(options, limits, expected, keeps_text)
    content = Content(source, limits, options.encoding)
    if kind := content.binary_format():
        return _table(_open_binary(kind, content, request, scratch), request, scratch)
    if options.format in ("xlsx", "parquet", "arrow"):
        detail = f"The file is not {options.format}. Leave format out, and it will be recognised."
        raise Invalid("damaged_file", detail)
    start = next(content.text(2**18), b"")[: 2**16].decode(errors="ignore")
    kind = options.format or _text_format(start, content, request)
    if kind == "svmlight":
        from service.tables.reading.formats.svmlight import read_svmlight

        return read_svmlight(content, request, scratch)
    if kind == "csv":
        raw = open_delimited(content, content.head(options.skip_rows or 0), request)
    else:
        raw = (open_json if kind == "json" else open_json_lines)(content, request)
    return _with_encoding(_table(raw, request, scratch), content.encoding or "utf-8")


def table_from_rows(
    rows: Sequence[Any],
    limits: Limits,
    options: ReadOptions | None = None,
    expected: Sequence[Column] | None = None,
) -> Table:
    """Rows are objects keyed by column name, or arrays in the order of `expected`."""
    request = Request(options or ReadOptions(), limits, expected)
    return _table(open_rows(rows, request), request, None)


def _table(raw: RawTable, request: Request, scratch: Path | None) -> Table:
    table = read_wide(raw, request, scratch) or assemble(raw, request, scratch)
    suspect = raw.laid_out and any(notice.code == "totals_row" for notice in table.notices)
    if suspect and request.options.subtotals != "keep" and len(rows := find_subtotals(table)):
        notices = [*raw.notices, left_out(rows)]
        table = assemble(replace(raw, subtotals=rows, notices=notices), request, scratch)
    return table if request.expected is not None else _with_headers(table, raw)


def _with_headers(table: Table, raw: RawTable) -> Table:
    """Exports look for a column under its name as the file wrote it."""
    cells = raw.header or raw.names
    untidy = {name: cell for cell in cells if (name := tidy(cell)) != cell}
    if not untidy:
        return table
    untidy = {name: untidy[name] for name in untidy.keys() - set(cells)}
    columns = (
        c.model_copy(update={"header": untidy[c.name]}) if c.name in untidy else c
        for c in table.columns
    )
    return replace(table, columns=tuple(columns))


def _open_binary(kind: str, content: Content, request: Request, scratch: Path | None) -> RawTable:
    # Imported here because pyarrow is slow to load, and most processes never need it.
    if kind == "xlsx":
        from service.tables.reading.formats.excel import open_workbook

        return open_workbook(content.unpacked(scratch), request)
    from service.tables.reading.formats.arrow import open_arrow, open_parquet

    return (open_parquet if kind == "parquet" else open_arrow)(content.unpacked(scratch), request)


def _text_format(start: str, content: Content, request: Request) -> str:
    if _JSON.match(start) or _WRAPPED_JSON.match(start):
        # An object that ends on its line, with another on the next.
        if re.match(r"\s*(\{.*\}\s*\n\s*\{|\[.*\]\s*\n\s*\[)", start):
            return "jsonl"
        if len(start) > 2**15 and start[0] == "{" and start.count("\n") < 2:
            return "jsonl" if _has_second_object(content) else "json"
        return "json"
    if len(_CONTROL.findall(start[:2000])) > max(len(start[:2000]) // 20, 8):
        raise unsupported("not a table")
    lines = [x for x in start.split("\n", 50)[:50] if x.strip() and not x.startswith("#")]
    names = request.expected_names
    if names and lines and _UNLABELLED.fullmatch(lines[0]) and re.fullmatch(r"x\d+", names[0]):
        return "svmlight"
    bare = all(re.fullmatch(r"\s*[-+\d.eE]+\s*", x) or _SVMLIGHT.match(x) for x in lines)
    return "svmlight" if bare and any(map(_SVMLIGHT.match, lines)) else "csv"


def _has_second_object(content: Content) -> bool:
    """Tells JSON Lines from JSON where the first line is too long to see its end."""
    seen = 0
    for block in content.text(2**22):
        if re.search(rb"\}\s*\n\s*\{", block):
            return True
        if (seen := seen + len(block)) > 2**26:
            break
    return False


def _with_encoding(table: Table, encoding: str) -> Table:
    notices = table.notices
    if table.read.encoding is None and not encoding.startswith("utf"):
        message = (
            f"The file is not UTF-8, and was read as {encoding}. If that is wrong, set encoding."
        )
        notices += (Notice(code="encoding_guessed", message=message),)
    return replace(
        table, read=table.read.model_copy(update={"encoding": encoding}), notices=notices
    )
