"""Subtotals among the rows, as a spreadsheet or a report puts them below each group."""

import numpy as np
import polars as pl

from api_schemas.notices import Notice
from service.tables.reading.raw import list_rows
from service.tables.table import Table

# The first pattern warrants a warning by itself. The looser one needs sums that match.
_SUBTOTAL = r"(?i)^((sub|grand)[- ]?totals?\b|totals?(:?$| (for|of) ))| (sub)?total$"
_LABEL = r"(?i)^(sub[- ]?)?totals?\b|\b(sub[- ]?)?totals?:?$"
_JUDGED_COLUMNS, _MOST_NESTED = 20, 50
_ROUNDING = 1e-3


def labelled_totals(cells: pl.Series, rows: int) -> np.ndarray:
    """The rows, of some stacked text columns, that call themselves a total."""
    return np.unique(cells.str.contains(_SUBTOTAL).arg_true().to_numpy() % rows)


def find_subtotals(table: Table) -> np.ndarray:
    """The indices of the rows that are labelled as totals, and do sum the rows above them."""
    words = [c.name for c in table.columns if c.type in ("category", "text")][:_JUDGED_COLUMNS]
    numbers = [c.name for c in table.columns if c.type == "number"][:_JUDGED_COLUMNS]
    labelled = np.zeros(table.rows, bool)
    for name in words:
        labelled |= table.column(name).str.contains(_LABEL).fill_null(False).to_numpy()
    rows = np.flatnonzero(labelled)
    # A total of subtotals starts several labelled rows back, or at the top.
    back = np.arange(len(rows))[:, None] - np.append(np.arange(_MOST_NESTED), len(rows))
    starts = np.append(0, rows + 1)[np.maximum(back, 0)]
    matches, filled = np.zeros(starts.shape, int), np.zeros((len(rows), 1), int)
    for name in numbers if len(rows) else ():
        values = table.column(name).fill_null(0).to_numpy()
        sums, shown = np.append(0, np.where(labelled, 0, values).cumsum()), values[rows, None]
        matches += (shown != 0) & np.isclose(sums[rows, None] - sums[starts], shown, _ROUNDING, 0)
        filled += shown != 0
    summing = 2 * matches >= np.maximum(filled, 1)
    # One sum in many tries, or a row that equals the one above it, may be chance.
    is_sure = summing[:, 0] & (rows - starts[:, 0] > 1)
    found = summing.any(axis=1)
    return rows[found] if is_sure.any() and 2 * found.sum() > len(rows) else rows[:0]


def left_out(rows: np.ndarray) -> Notice:
    message = (
        f"The table leaves out {list_rows((rows[:5] + 1).tolist(), len(rows))}, where the rows "
        "above are summed. Set subtotals to `keep` if such rows are data."
    )
    return Notice(code="subtotal_rows", message=message)
