"""Excel workbooks."""

import io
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
from service.tables.reading.formats.python_values import to_batch
from service.tables.reading.formats.sheet_cells import Body
from service.tables.reading.formats.sheet_xml import SheetXml
from service.tables.reading.formats.workbook_sizes import check_size
from service.tables.reading.layout.headers import is_value
from service.tables.reading.layout.table_start import find_layout
from service.tables.reading.names import fold
from service.tables.reading.raw import HEAD_ROWS, Batch, RawTable, Request, batch_rows
from service.tables.reading.types.scalars import quote, spell

Rows = list[list[Any]]


def open_workbook(source: Path | bytes, request: Request) -> RawTable:
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            archive = zipfile.ZipFile(file)
            check_size(archive, request.limits)
            file.seek(0)
            with CalamineWorkbook.from_filelike(file) as book:
                sheet, rows, notices = _choose_sheet(book, request)
            top, left = sheet.start or (0, 0)
            skip = max((request.options.skip_rows or 0) - top, 0)
            layout = find_layout(_spelled(rows[skip : skip + HEAD_ROWS]), request)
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
        if _is_table(_spelled(sheet.to_python(nrows=HEAD_ROWS)), request.folded_names):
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
        message = (
            f"The workbook has {len(names)} sheets, and only {quote(best.name)} was read. Set "
            "sheet to read another."
        )
        notices.append(Notice(code="other_sheets", message=message))
    return best, rows, notices


def _is_table(head: list[list[str]], wanted: set[str]) -> bool:
    if wanted:
        return any(wanted <= set(map(fold, row)) for row in head)
    valued = [row for row in head if any(map(is_value, row[:50])) and len(row) - row.count("") > 1]
    return len(valued) >= 3 and 2 * len(valued) > sum(map(any, head))
