"""A sheet's cells as a person sees them: merged, formatted, and with their formulas worked out."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from service.errors import Invalid
from service.tables.reading.formats.sheet_xml import DATE, PERCENT, SheetXml
from service.tables.reading.names import fold
from service.tables.reading.raw import Request
from service.tables.reading.types.scalars import quote

Place = tuple[int, int]
_LAST_SERIAL = 2_957_003  # 9999-12-31, counted from 1904


@dataclass(frozen=True)
class Body:
    """The rows below the header, which the methods change in place."""

    rows: list[list[Any]]
    names: Sequence[str]
    top: int  # the sheet's row and column of the first cell, counted from 0
    left: int

    def _holds(self, row: int, column: int) -> bool:
        return 0 <= row - self.top < len(self.rows) and 0 <= column - self.left < len(self.rows[0])

    def fill_merged(self, ranges: Iterable[tuple[Place, Place]]) -> None:
        """Give each cell of a merged range the value that the range shows."""
        room = len(self.rows) * len(self.names)
        for (top, left), (bottom, right) in ranges:
            if not self._holds(top, left):
                continue
            rows = self.rows[top - self.top : bottom - self.top + 1]
            start, stop = left - self.left, min(right - self.left + 1, len(rows[0]))
            if (room := room - len(rows) * (stop - start)) < 0:
                raise ValueError("its merged cells overlap")
            # Words across a row of their own are a heading or a note.
            value = rows[0][start]
            if stop - start == 1 or len(rows[0]) - rows[0].count(None) > 1:
                for row in rows:
                    row[start:stop] = [value] * (stop - start)

    def apply_formats(self, sheet: SheetXml, request: Request) -> None:
        """Spell numbers as a CSV of the sheet would, such as 5% or $5, but with every digit."""
        epoch = datetime(1904, 1, 1) if sheet.has_flag("workbookPr", "date1904") else None
        # A model that was trained on bare numbers takes the cell's value, whatever its format.
        bare = {fold(column.name) for column in request.expected or () if not column.unit}
        unitless = {j for j, name in enumerate(self.names) if fold(name) in bare}
        percents = Counter[int]()
        for row, column, meaning in sheet.formatted_cells():
            if not self._holds(row, column):
                continue
            cells, j = self.rows[row - self.top], column - self.left
            if not _is_number(value := cells[j]):
                continue
            if meaning == DATE:
                if 0 <= value <= _LAST_SERIAL:
                    since = timedelta(seconds=round(value * 86_400))
                    cells[j] = (epoch or datetime(1899, 12, 30)) + since
            elif meaning.isdigit():
                if value >= 0 and not value % 1:
                    cells[j] = f"{value:.0f}".zfill(len(meaning))
            elif j not in unitless:
                if meaning == PERCENT:
                    percents[j] += 1
                else:
                    cells[j] = meaning + _digits(value, 0)
        for j, count in percents.items():
            numbers = [cells for cells in self.rows if _is_number(cells[j])]
            # A cell without the format holds the same kind of fraction as those with it.
            for cells in numbers if 2 * count > len(numbers) else ():
                cells[j] = _digits(cells[j], 2) + PERCENT

    def check_formulas(self, sheet: SheetXml, request: Request) -> None:
        """Refuse a formula that was never worked out, unless it is a total or is not needed."""
        last = self.top + len(self.rows) - 1 - (request.options.skip_footer or 0)
        for row, column, letters, text in sheet.formulas_without_values():
            j = column - self.left
            name = self.names[j] if 0 <= j < len(self.names) else ""
            is_total = re.match(rf"(SUM|SUBTOTAL|AVERAGE)\((\d+,)?\$?{letters}\$?\d+:", text)
            if row < self.top or not name or (row >= last and is_total):
                continue
            if (row <= last or not request.options.skip_footer) and request.needs(name):
                detail = (
                    f"The formulas of column {quote(name)} hold no values, from cell "
                    f"{letters}{row + 1} on. Open the workbook in a spreadsheet program, "
                    "recalculate and save it, or write the values themselves."
                )
                raise Invalid("formula_without_value", detail, name, row - self.top + 1)


def _is_number(value: object) -> bool:
    return type(value) in (int, float) and abs(value) < 1e15  # type: ignore[arg-type]


def _digits(value: float, shift: int) -> str:
    """The value times 10**shift, exactly, and never with three decimals, which may be thousands."""
    text = f"{Decimal(repr(value)).scaleb(shift).normalize():f}"
    return text + "0" * (text[-4:-3] == ".")
