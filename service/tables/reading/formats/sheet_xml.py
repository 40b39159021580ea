"""`SheetXml` reads what calamine does not pass on: a sheet's number formats and formulas."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from service.tables.reading.types.numbers import CURRENCY_SIGN

DATE, PERCENT = "date", "%"
# Built-in formats, from ECMA-376 part 1, 18.8.30. calamine reads these dates as numbers.
_EAST_ASIAN_DATES, _THAI_DATES = [*range(27, 32), 36, *range(50, 59)], [71, 72, 73, 74, 77, 81]
_BUILT_IN = {9: PERCENT, 10: PERCENT} | dict.fromkeys(_EAST_ASIAN_DATES + _THAI_DATES, DATE)
_PLACE = rb"""<(?:\w+:)?c(?=[^<>]*?\sr\s*=\s*["']([A-Za-z]{1,3})(\d{1,9}))"""
_FORMULA = re.compile(
    _PLACE + rb"([^<>]*)>\s*<(?:\w+:)?f(?:\s[^<>]*)?(?:/>|(?<!/)>([^<]*)</[\w:]+>)\s*"
    rb"(?:<(?:\w+:)?v(?:\s[^<>]*)?>([^<]*)|(<(?:\w+:)?is>))?"
)


class Formula(NamedTuple):
    row: int  # counted from 0, as is the column
    column: int
    letters: str
    text: str


class SheetXml:
    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self._archive = archive
        self._book = self._tree("xl/workbook.xml")
        sheet = next(s for s in self._book.iterfind(".//{*}sheet") if s.get("name") == name)
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        links = self._tree("xl/_rels/workbook.xml.rels")
        target = next(each.get("Target", "") for each in links if each.get("Id") == link)
        self._xml = self._read(posixpath.normpath(posixpath.join("/xl", target))[1:])

    def _read(self, path: str) -> bytes:
        paths = (name for name in self._archive.namelist() if name.lower() == path.lower())
        return next(map(self._archive.read, paths), b"<absent/>")

    def _tree(self, path: str) -> ElementTree.Element:
        return ElementTree.fromstring(self._read(path))

    def has_flag(self, element: str, attribute: str) -> bool:
        found = self._book.find(f"{{*}}{element}")
        return found is not None and found.get(attribute) in ("1", "true")

    def formatted_cells(self) -> Iterator[tuple[int, int, str]]:
        """The row, column and format of each cell whose format says what its number means.

        A format is given as DATE, PERCENT, a currency's sign, or the zeros that pad a code.
        """
        styles = self._tree("xl/styles.xml")
        meanings: dict[int, str | None] = dict(_BUILT_IN)
        for custom in styles.iterfind("{*}numFmts/{*}numFmt"):
            meanings[int(custom.get("numFmtId", 0))] = _meaning(custom.get("formatCode", ""))
        by_style = {
            b"%d" % number: meaning
            for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
            if (meaning := meanings.get(int(style.get("numFmtId", 0))))
        }
        styled = re.compile(_PLACE + rb"""[^<>]*?\ss\s*=\s*["'](\d+)""")
        for cell in styled.finditer(self._xml) if by_style else ():
            if meaning := by_style.get(cell[3]):
                yield int(cell[2]) - 1, column_number(cell[1]), meaning

    def formulas_without_values(self) -> list[Formula]:
        """Libraries write formulas but cannot work them out. XlsxWriter puts 0 for every one."""
        if not re.search(rb"[<:]f[\s>]", self._xml):
            return []
        every, empty, zeros = [], [], True
        for cell in _FORMULA.finditer(self._xml):
            letters, row, attributes, text, value, inline = cell.groups(b"")
            formula = Formula(int(row) - 1, column_number(letters), letters.decode(), text.decode())
            zeros = zeros and value in (b"", b"0")
            if zeros:
                every.append(formula)
            if not (value or inline or re.search(rb"""["']str["']""", attributes)):
                empty.append(formula)
        return every if zeros and self.has_flag("calcPr", "fullCalcOnLoad") else empty


def column_number(letters: bytes) -> int:
    """A is 0, and AA is 26."""
    return sum((c - 64) * 26**i for i, c in enumerate(letters.upper()[:-9:-1])) - 1


def _meaning(code: str) -> str | None:
    code = code.partition(";")[0]  # the section for positive numbers
    if re.fullmatch("00+", code):
        return code
    if "%" in re.sub(r'"[^"]*"|[\\_*].|\[.*?\]', "", code):  # in quotes, it scales nothing
        return PERCENT
    # In [$€-407], the dollar only opens a currency and a locale.
    sign = re.search(CURRENCY_SIGN, re.sub(r"\[\$|[_*].", "", code))
    return sign[0] if sign else None
