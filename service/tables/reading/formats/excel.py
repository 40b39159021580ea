"""Excel workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Set
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetVisibleEnum,
)

from api_schemas.notices import Notice
from service.errors import Invalid
from service.limits import Limits
from service.tables.reading.formats.json_records import to_batch
from service.tables.reading.formats.sheet_cells import Body
from service.tables.reading.formats.sheet_xml import SheetXml, column_number
from service.tables.reading.layout.headers import is_value
from service.tables.reading.layout.table_start import find_layout
from service.tables.reading.names import fold
from service.tables.reading.raw import Batch, RawTable, Request, batch_rows, too_large
from service.tables.reading.types.scalars import quote, spell

Rows = list[list[Any]]
_HEAD_ROWS = 60
_CELL_BYTES = 32  # what calamine spends on each cell of the rectangle in use, empty or not
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br\s*=\s*["']([A-Za-z]+)(\d+)[^<>]*(?<!/)>""")
_UNPLACED_CELL = re.compile(rb"<(?:\w+:)?c(?=[\s/>])(?![^<>]*\br\s*=)")
_ROW = re.compile(rb"""<(?:\w+:)?row(?=[\s/>])(?:[^<>]*?\br\s*=\s*["'](\d+))?""")
_SHARED_CELL = re.compile(rb"""\bt\s*=\s*["']s["'][^<>]*>\s*<(?:\w+:)?v>\s*(\d{1,12})""")


def open_workbook(source: Path | bytes, request: Request) -> RawTable:
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            archive = zipfile.ZipFile(file)
            _check_size(archive, request.limits)
            file.seek(0)
            with CalamineWorkbook.from_filelike(file) as book:
                sheet, rows, notices = _choose_sheet(book, request)
            top, left = sheet.start or (0, 0)
            skip = max((request.options.skip_rows or 0) - top, 0)
            layout = find_layout(_spelled(rows[skip : skip + _HEAD_ROWS]), request)
            body = Body(rows[skip + layout.body :], layout.names, top + skip + layout.body, left)
            xml = SheetXml(archive, sheet.name)
            body.check_formulas(xml, request)
            body.apply_formats(xml, request)
            body.fill_merged(sheet.merged_cell_ranges)
    except (
        CalamineError, zipfile.BadZipFile, zlib.error, ParseError,
        EOFError, RuntimeError, StopIteration, ValueError, OSError,
    ) as error:  # fmt: skip
        detail = f"The workbook is damaged ({error}). Save it again as .xlsx or CSV."
        raise Invalid("damaged_file", detail) from error

    def batches(_: Set[int]) -> Iterator[Batch]:
        step = batch_rows(len(layout.names))
        for start in range(0, len(body.rows), step):
            columns = zip(*body.rows[start : start + step], strict=True)
            yield to_batch(columns, raw, request, start + 1)

    read = {
        "format": "xlsx",
        "sheet": sheet.name,
        **layout.read,
        "skip_rows": top + skip + layout.start,
    }
    raw = RawTable(layout.names, batches, read, notices + layout.notices)
    raw.header = [cell for cell in rows[skip + layout.start] if isinstance(cell, str)]
    return raw


def _spelled(rows: Rows) -> list[list[str]]:
    return [[spell(cell) or "" for cell in row] for row in rows]


def _choose_sheet(
    book: CalamineWorkbook, request: Request
) -> tuple[CalamineSheet, Rows, list[Notice]]:
    """The first visible sheet that looks like the table, or else the fullest."""
    names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if wanted := request.options.sheet:
        names = [n for n in book.sheet_names if fold(n) == fold(wanted)]
        if not names:
            choices = ", ".join(map(quote, book.sheet_names[:20]))
            detail = f"The workbook has no sheet {quote(wanted)}. Set sheet to one of {choices}."
            raise Invalid("unknown_sheet", detail)
    best = None
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        if _is_table(_spelled(sheet.to_python(nrows=_HEAD_ROWS)), request.expected_names):
            best = sheet
            break
        if best is None or sheet.height * sheet.width > best.height * best.width:
            best = sheet
    if best is None:
        raise Invalid("empty_file", "The workbook has no visible sheet. Set sheet to a hidden one.")
    rows: Rows = best.to_python(preserve_errors=True, empty_as_none=True)
    for row in rows:
        if CellError in map(type, row):
            row[:] = [cell.value if isinstance(cell, CellError) else cell for cell in row]
    notices = []
    if len(names) > 1:
        message = f"Read sheet {quote(best.name)} alone, of {len(names)}. Set sheet for another."
        notices.append(Notice(code="other_sheets", message=message))
    return best, rows, notices


def _is_table(head: list[list[str]], expected: list[str]) -> bool:
    if expected:
        wanted = set(map(fold, expected))
        return any(wanted <= set(map(fold, row)) for row in head)
    valued = [row for row in head if any(map(is_value, row[:50])) and len(row) - row.count("") > 1]
    return len(valued) >= 3 and 2 * len(valued) > sum(map(any, head))


def _check_size(archive: zipfile.ZipFile, limits: Limits) -> None:
    """Refuse a small file that would fill the memory, before calamine opens it."""
    members = archive.infolist()
    packed_plainly = all(
        m.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members
    )
    if "xl/workbook.xml" not in archive.namelist() or not packed_plainly:
        detail = (
            "The file is a zip archive, but no .xlsx workbook. Send the table itself, or gzip it."
        )
        raise Invalid("unsupported_format", detail)
    unpacked = sum(member.file_size for member in members)
    if unpacked > limits.max_decompressed_bytes:
        raise too_large("bytes unpacked", "max_decompressed_bytes", limits)
    refusal = too_large("bytes as an open workbook", "max_workbook_bytes", limits)
    if unpacked > limits.max_workbook_bytes:
        raise refusal

    def text_of(member: zipfile.ZipInfo) -> bytes:
        # Stops at the declared size, so an understated one fails its checksum.
        with archive.open(member) as file:
            return file.read(member.file_size + 1)

    shared = [m for m in members if m.filename.lower().endswith("sharedstrings.xml")]
    starts = [m.start() for x in map(text_of, shared) for m in re.finditer(rb"<(\w+:)?si[\s/>]", x)]
    ends = [*starts[1:], sum(member.file_size for member in shared)]
    for member in members:
        if member not in shared and b"sheetData" in (xml := text_of(member)):
            # Each cell gets its own copy of a shared string.
            used = (int(match[1]) for match in _SHARED_CELL.finditer(xml))
            copies = sum(abs(ends[i] - starts[i]) for i in used if i < len(starts))
            if copies + _CELL_BYTES * _area(xml) > limits.max_workbook_bytes:
                raise refusal


def _area(xml: bytes) -> int:
    """An upper bound on the cells from A1 to the last one in use."""
    height = 0
    letters: set[bytes] = set()
    for start in range(0, len(xml), 2**22):
        end = xml.find(b"<", start + 2**22)
        if cells := _FILLED_CELL.findall(xml, start, end if end > 0 else len(xml)):
            columns, rows = zip(*cells, strict=True)
            letters.update(columns)
            height = max(height, *map(int, set(rows)))
    width = max(map(column_number, letters), default=-1) + 1
    if _UNPLACED_CELL.search(xml):  # a cell need not say where it is; it then follows the last
        pieces = _ROW.split(xml)
        numbers = pieces[1::2]
        height += max((int(n) for n in numbers if n), default=0) + numbers.count(None)
        width += max(len(_UNPLACED_CELL.findall(row)) for row in pieces[::2])
    return height * width
