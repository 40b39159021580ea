"""Finds the columns that would only let a model memorise its rows."""

from collections.abc import Sequence
from typing import Any

from api_schemas.datasets import Column
from api_schemas.notices import Notice
from service.tables.table import Table
from service.terms.counters import counts_rows, may_count_rows
from service.terms.survey import ValueCounts
from solvers import Mask

_FEW_LEVELS = 20
_ADVICE = "It is left out. To use it, name it in `features`."


def is_index(table: Table, column: Column) -> bool:
    """Only pandas' index has no name in a typed file. One of dates says when, and so stays."""
    return column.unnamed and column.type != "date" and table.read.format in ("parquet", "arrow")


def index(column: Column) -> Notice:
    message = f'Column "{column.name}" is the index of a pandas frame. {_ADVICE}'
    return Notice(code="identifier_column", column=column.name, message=message)


def screen_number(table: Table, column: Column, mask: Mask) -> Notice | None:
    """Screens whole numbers. A year or a dose can be unique too, so the name must agree."""
    if not (column.unnamed or may_count_rows(column.name)):
        return None
    values = table.column(column.name).filter(mask).drop_nulls()
    if not counts_rows(column.name, bool(column.unnamed), values):
        return None
    message = f'Column "{column.name}" numbers the rows, and measures nothing. {_ADVICE}'
    return Notice(code="identifier_column", column=column.name, message=message)


def screen_levels(column: Column, counts: ValueCounts) -> Notice | None:
    """The share of rows alone in their level estimates how often a new row's level is unseen.

    That is Good and Turing's rule. Where it passes a half, the column is no category, however
    few its values; where it does not, it is one, however many.
    """
    sizes = [count for value, count in counts.items() if value is not None]
    alone, rows = sizes.count(1), sum(sizes)
    all_differ = alone == rows > 1 and None not in counts
    if not all_differ and (2 * alone <= rows or len(sizes) <= _FEW_LEVELS):
        return None
    prose = 2 * sum(" " in (value or "") for value in counts) > len(sizes)
    message = (
        f'Column "{column.name}" looks like {"free text" if prose else "an identifier"}: in '
        f"{alone / rows:.0%} of its rows the value occurs nowhere else. {_ADVICE}"
    )
    code = "text_column" if prose else "identifier_column"
    return Notice(code=code, column=column.name, message=message)


def may_be_identifier(column: Column, levels: Sequence[Any], rows: int) -> bool:
    """Says whether `screen_levels` could reject these levels, if all but one had one row."""
    worst = dict.fromkeys(levels, 1)
    worst[levels[0]] += max(rows - column.missing - len(worst), 0)
    return screen_levels(column, worst) is not None


def empty(column: Column) -> Notice:
    message = f'Column "{column.name}" has no value in the training rows, and is left out.'
    return Notice(code="empty_column", column=column.name, message=message)
