"""Totals and notes below a table are found here."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from api_schemas.notices import Notice
from service.tables.reading.profiles import Profile
from service.tables.reading.types.scalars import quote
from service.tables.reading.types.type_inference import Plan

TAIL_ROWS = 12
_TOTAL = re.compile(
    r"\W*((grand|sub|column|overall)[- ]?)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt\w*"
    r"|all|overall|合计|合計|总计|итого|всего)(\W.{0,30})?",
    re.IGNORECASE,
)
_AVERAGE = re.compile(r"\W*(average|avg|mean)\W*", re.IGNORECASE)
_NOTE = re.compile(r"[#*(`]|(sources?|notes?|generated|exported)\b|.*: |(\S+ ){3}", re.IGNORECASE)


Cell = tuple[object, object]  # as written, and as converted


@dataclass(frozen=True)
class Footer:
    rows: int
    notices: list[Notice]


def find_footer(
    tail: "Tail", plans: Sequence[Plan], profiles: Sequence[Profile], may_drop: bool
) -> Footer:
    """Work upwards from the last row for as long as the rows are notes or totals."""
    numbers = [j for j, plan in enumerate(plans) if plan.type == "number"]
    sums = {j: (profiles[j].mean * profiles[j].present, profiles[j].present) for j in numbers}
    notices: list[Notice] = []
    for up in range(min(tail.length, tail.rows - 1)):
        cells, row = tail.row(up), tail.rows - up
        values = {j: value for j in numbers if isinstance(value := cells[j][1], float)}
        sums |= {j: (sums[j][0] - value, sums[j][1] - 1) for j, value in values.items()}
        if may_drop and _is_note(cells, tail.is_short(up)):
            message = f"The note below the table, {quote(str(cells[0][0]))}, was left out."
            code = "footer_rows"
        else:
            varied = {j: v for j, v in values.items() if v and profiles[j].low < profiles[j].high}
            certain = _is_total(cells, varied, sums, plans)
            if certain is None:
                break
            if not (certain and may_drop):
                advice = "set skip_footer" if may_drop else "remove it"
                message = (
                    f"Row {row} looks like a totals row, but was kept. If it is one, {advice}."
                )
                return Footer(len(notices), [*notices, Notice(code="totals_row", message=message)])
            code, message = (
                "totals_row",
                f"Row {row} was left out, since it sums up the rows above.",
            )
        notices.append(Notice(code=code, message=f"{message} Set skip_footer to 0 to keep it."))
    return Footer(len(notices), notices)


def _is_note(cells: Sequence[Cell], short: bool) -> bool:
    text, value = cells[0]
    if len(cells) < 2 or not isinstance(text, str) or any(c[0] is not None for c in cells[1:]):
        return False
    return bool(_NOTE.match(text) or _TOTAL.fullmatch(text)) or (short and value is None)


def _is_total(
    cells: Sequence[Cell],
    values: dict[int, float],
    sums: dict[int, tuple[float, int]],
    plans: Sequence[Plan],
) -> bool | None:
    """Gives True if the row is surely a total, False if it may be one, and None if not."""
    texts = {j: text for j, (text, _) in enumerate(cells) if isinstance(text, str)}

    def matching(tolerance: float, mean: bool = False) -> int:
        return sum(
            math.isclose(value, sums[j][0] / (sums[j][1] if mean else 1), rel_tol=tolerance)
            for j, value in values.items()
            if sums[j][1] > 1
        )

    for j, text in texts.items():
        out_of_place = plans[j].type != "category"
        if _TOTAL.fullmatch(text):
            if matching(1e-3) or (out_of_place and text.lower() != "all"):
                return True
            if text.lower().strip(":") in ("total", "totals", "grand total", "sum"):
                return False
        elif _AVERAGE.fullmatch(text) and (
            out_of_place or 1 < len(values) == matching(1e-3, mean=True)
        ):
            return True
    above = min((sums[j][1] for j in values), default=0)
    matches = matching(1e-9)
    if above < 3 or matches < max(len(values) - (len(values) > 3), 1):
        return None
    unlabelled = any(text is None for text, _ in cells)
    if matches == 1:
        return False if unlabelled and above > 4 else None
    return unlabelled or (matches > 2 and above > 4)


class Tail:
    """The last rows read, both as written and as converted."""

    def __init__(self) -> None:
        self.rows = self.length = 0
        self.short_from = math.inf
        self._batches: list[tuple[Sequence, Sequence]] = []

    def add(self, written: Sequence, converted: Sequence) -> None:
        count = len(written[0])
        # A full batch makes the earlier ones needless, and must not keep them in memory.
        earlier = self._batches[:TAIL_ROWS] if count < TAIL_ROWS else []
        self._batches = [(written, converted), *earlier]
        self.rows += count
        self.length = min(self.rows, TAIL_ROWS)

    def row(self, up: int) -> list[Cell]:
        for written, converted in self._batches:
            if up < (count := len(written[0])):
                at = count - 1 - up
                return [(a.item(at), b.item(at)) for a, b in zip(written, converted, strict=True)]
            up -= count
        raise IndexError(up)

    def is_short(self, up: int) -> bool:
        return self.rows - up >= self.short_from
