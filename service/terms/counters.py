"""Columns of whole numbers that count or label the rows, told by name and values together.

Values alone cannot tell, since a year, a dose or an evenly spaced x looks the same.
"""

import re
from functools import lru_cache

import numpy as np
import polars as pl

from service.tables.reading.names import named_like_identifier

# Names are matched as lower-case words, with a space between them.
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+|[#№]")
_NUMBER = r"(no|nos|nr|nbr|num|number|nummer|numero|número|[#№])"
_RECORD = (
    r"(account|acct|application|booking|card|case|claim|client|contract|cust|customer|emp|"
    r"employee|entry|invoice|item|loan|member|obs|observation|order|participant|passenger|"
    r"patient|person|policy|rec|receipt|record|ref|reference|respondent|roll|sample|student|"
    r"subject|ticket|transaction|user)"
)
_POSITION = re.compile(
    rf"row ?({_NUMBER}|names?|id|idx|index|labels?)( \d+)?|(s|sl|sr|serial) ?{_NUMBER}"
    r"|unnamed \d+( \d+)?|(index )?level 0"
)
_LABEL = re.compile(
    rf"(.+ )?({_RECORD}|row|serial) ?({_NUMBER}|id|idx|key|code|ref)|serial|seqn|pk"
)
_COUNT = re.compile(
    rf"(.+ )?({_NUMBER}|idx|key|seq|counter)|{_RECORD}( index)?|instant|line|sequence|sn|rn"
)
_ANY = re.compile("|".join(pattern.pattern for pattern in (_POSITION, _LABEL, _COUNT)))
# A week's or an element's number is a quantity.
_QUANTITY = re.compile(
    r"\b(year|quarter|month|week|day|hour|minute|period|season|cycle|step|epoch|round|trial|"
    r"visit|dose|atomic|mass|mach|reynolds)\b"
)
_REPAIRED = re.compile(r"\.\.\.\d+")  # what readr calls a column with no name
_DIGITS = re.compile(r"\d+")
_NEARLY_ALL = 0.95  # A few repeated rows do not make a counter a measurement.
_MOSTLY = 0.75


def may_count_rows(name: str) -> bool:
    """Says whether a column of this name is worth reading, to see if it is a counter."""
    return _may_count_rows(_DIGITS.sub("0", name))  # A wide table's names differ by their digits.


@lru_cache(1024)
def _may_count_rows(name: str) -> bool:
    return bool(
        _ANY.fullmatch(_words(name)) or _REPAIRED.fullmatch(name) or named_like_identifier(name)
    )


def counts_rows(name: str, unnamed: bool, values: pl.Series) -> bool:
    """`values` are the column's whole numbers in the file's order, with no nulls."""
    words, distinct = _words(name), values.n_unique() > max(1, _NEARLY_ALL * len(values))
    # pandas and R write their row labels first, under no name.
    if _POSITION.fullmatch(words) or _REPAIRED.fullmatch(name) or (unnamed and name == "column_1"):
        # Files that were joined end to end start their count again.
        return distinct or (values.diff() > 0).sum() > _MOSTLY * len(values)
    if not distinct or unnamed or named_like_identifier(name) or _LABEL.fullmatch(words):
        return distinct
    # Sorting the file by another column leaves a count's values as closely packed as they were.
    packed = np.ptp(values.to_numpy()) < 2 * len(values)
    return bool(packed and _COUNT.fullmatch(words) and not _QUANTITY.search(words))


def _words(name: str) -> str:
    return " ".join(_WORDS.findall(name)).lower()
