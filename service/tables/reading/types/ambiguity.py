"""Settles or refuses cells that have two readings, such as 1,234 and 01/02/24.

For a model, a cell is read as it was in training. If the other new rows contradict that reading,
the rows are refused.
"""

from api_schemas.datasets import Column, DateOrder
from service.errors import Invalid
from service.tables.reading.types.cell_statistics import CellStatistics
from service.tables.reading.types.date_statistics import ORDERS, DateStatistics
from service.tables.reading.types.scalars import quote, remembered_decimal

_FIRST = {"dmy": "the day", "mdy": "the month", "ymd": "the year"}


def settle_decimal(
    name: str,
    seen: CellStatistics,
    model: Column | None,
    file_marks: set[str],
    delimiter: str | None,
) -> str:
    if not seen.ambiguous:
        return "," if "," in seen.marks and not _stray_commas(seen) else "."
    marks = seen.marks or file_marks
    for mark, (text, row) in seen.ambiguous.items() if model else ():
        if model and (trained := _trained_decimal(model, mark, delimiter)) and marks - {trained}:
            cause = (
                f"where earlier rows had the decimal mark {quote(trained)}, "
                "but other numbers here do not"
            )
            raise _decimal_refusal(name, text, row, cause)
    if len(marks) == 1:
        return next(iter(marks))
    mark = "," if "," in seen.ambiguous else "."
    if model and (trained := _trained_decimal(model, mark, delimiter)):
        return trained
    # Where commas part the cells, they are no decimal marks; where semicolons do, they often are.
    if (delimiter == "," and not marks) if mark == "," else not (seen.marks or delimiter == ";"):
        return "."
    cause = "where the mark may stand for thousands or for decimals"
    raise _decimal_refusal(name, *seen.ambiguous[mark], cause)


def _trained_decimal(model: Column, mark: str, delimiter: str | None) -> str | None:
    """What a doubtful number would be read with, in a file of that row alone."""
    if model.decimal == "." and mark == "," and delimiter == ",":
        return "."
    if model.decimal == "." and mark == "." and delimiter == ";" and model.integer:
        return None  # Where training had no fractions, 1.250 among semicolons is hardly one.
    return remembered_decimal(model, mark)


def _stray_commas(seen: CellStatistics) -> bool:
    commas = sum(times for text, times in seen.spellings.items() if "," in text)
    points = sum(times for text, times in seen.spellings.items() if "." in text)
    return points > commas


def _decimal_refusal(name: str, text: str, row: int, cause: str) -> Invalid:
    detail = f"Column {quote(name)} holds {quote(text)} in row {row}, {cause}. "
    detail += 'Set decimal to "." or ",".'
    return Invalid("ambiguous_decimal", detail, name, row)


def settle_order(
    name: str, seen: DateStatistics, model: Column | None, file_orders: frozenset[DateOrder]
) -> DateOrder | None:
    """`file_orders` are those that the file's dates leave open, over all its columns."""
    orders = seen.orders
    if model and (trained := model.date_order):
        if trained not in seen.fitting and (cell := seen.dispute(seen.fitting | {trained})):
            cause = f"Earlier rows had {_FIRST[trained]} first, but other dates here do not."
            raise _order_refusal(name, cell, cause, ORDERS)
        return trained
    if model and model.century_start is None:  # Such a model took no year to come first.
        orders -= {"ymd"}
    if len(orders) > 1 and seen.dispute(orders) and len(orders & file_orders) == 1:
        orders &= file_orders
    if len(orders) == 1:
        return next(iter(orders))
    if cell := seen.dispute(orders):
        firsts = " or ".join(_FIRST[order] for order in sorted(orders)).capitalize()
        raise _order_refusal(name, cell, f"{firsts} may come first.", orders)
    if not orders:
        detail = (
            f"Column {quote(name)} has dates in several orders, such as day first and month first. "
            "Write them alike, and set date_order to dmy, mdy or ymd."
        )
        raise Invalid("ambiguous_date", detail, name)
    # Those that remain read every date alike, but an order that was ruled out may not.
    return min(orders) if seen.disputes else None


def _order_refusal(
    name: str, cell: tuple[str, int], cause: str, orders: frozenset[DateOrder]
) -> Invalid:
    text, row = cell
    detail = (
        f"Column {quote(name)} holds {quote(text)} in row {row}. {cause} "
        f"Set date_order to {' or '.join(sorted(orders))}."
    )
    return Invalid("ambiguous_date", detail, name, row)
