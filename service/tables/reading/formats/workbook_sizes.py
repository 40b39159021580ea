"""A workbook's size in memory is bounded here from its XML, before calamine opens it."""

import re
import zipfile

from service.errors import Invalid
from service.limits import Limits
from service.tables.reading.formats.sheet_xml import column_number
from service.tables.reading.raw import check_limit

_CELL_BYTES = 32  # what calamine spends on each cell of the rectangle in use, empty or not
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br\s*=\s*["']([A-Za-z]+)(\d+)[^<>]*(?<!/)>""")
_UNPLACED_CELL = re.compile(rb"<(?:\w+:)?c(?=[\s/>])(?![^<>]*\br\s*=)")
_ROW = re.compile(rb"""<(?:\w+:)?row(?=[\s/>])(?:[^<>]*?\br\s*=\s*["'](\d+))?""")
_SHARED_CELL = re.compile(rb"""\bt\s*=\s*["']s["'][^<>]*>\s*<(?:\w+:)?v>\s*(\d{1,12})""")


def check_size(archive: zipfile.ZipFile, limits: Limits) -> None:
    members = archive.infolist()
    packed_plainly = all(
        m.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members
    )
    if "xl/workbook.xml" not in archive.namelist() or not packed_plainly:
        detail = (
            "The file is a zip archive, but not an .xlsx workbook. Send the table itself, or "
            "gzip it."
        )
        raise Invalid("unsupported_format", detail)
    unpacked = sum(member.file_size for member in members)
    check_limit(unpacked, "max_decompressed_bytes", limits)
    check_limit(unpacked, "max_workbook_bytes", limits)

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
            check_limit(copies + _CELL_BYTES * _area(xml), "max_workbook_bytes", limits)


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
