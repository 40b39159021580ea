"""Category columns, and their levels as indicator terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import repeat
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from api_schemas.datasets import Column
from service.tables.reading.names import fold
from service.tables.reading.types.scalars import as_written
from solvers import Indices

UNSEEN = -1
MISSING_LABEL = "(missing)"
# Up to here, Python's dictionaries are done before polars has planned a query.
FEW_ROWS = 5000


@dataclass(frozen=True)
class Category:
    """`levels` are sorted text or numbers, then None if training rows lacked a value."""

    column: str
    levels: Sequence[Any]
    has_reference: bool = False  # the first level has no term

    @property
    def width(self) -> int:
        return len(self.levels) - self.has_reference

    def labels(self, column: Column) -> list[str]:
        return [label(as_written(level, column)) for level in self.levels]

    @cached_property
    def code_of(self) -> dict[Any, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def _code_of_folded(self) -> dict[str, int]:
        codes: dict[str, int] = {}
        for code, level in enumerate(self.levels):
            if isinstance(level, str):
                folded = fold(level)
                codes[folded] = UNSEEN if folded in codes else code
        return codes

    def find(self, value: Any) -> int:
        """Its place among the levels, despite letter case where just one fits; else `UNSEEN`."""
        if value in self.code_of or not isinstance(value, str):
            return self.code_of.get(value, UNSEEN)
        return self._code_of_folded.get(fold(value), UNSEEN)

    def codes(self, values: pl.Series) -> Indices:
        """`find` for each value."""
        codes = self._exact_codes(values)
        if values.dtype != pl.String or not (unseen := codes == UNSEEN).any():
            return codes
        others, codes = values.filter(unseen).to_list(), codes.copy()
        codes[unseen] = list(map(cache(self.find), others))
        return codes

    def _exact_codes(self, values: pl.Series) -> Indices:
        if len(values) <= FEW_ROWS:
            codes = map(self.code_of.get, values.to_list(), repeat(UNSEEN))
            return np.fromiter(codes, np.int32, len(values))
        known = pl.Series(self.levels, dtype=values.dtype)
        places = pl.Series(np.arange(len(known), dtype=np.int32))
        return values.replace_strict(known, places, default=UNSEEN).to_numpy()


def label(level: Any) -> str:
    if level is None:
        return MISSING_LABEL
    if isinstance(level, bool):
        return str(level).lower()
    return repr(level + 0.0).removesuffix(".0") if isinstance(level, float) else str(level)


def indicators(categories: Sequence[Category], codes: Indices) -> sp.csr_array:
    """One column a term. A reference or unseen level leaves its row empty."""
    widths = [category.width for category in categories]
    own = codes - np.array([category.has_reference for category in categories], np.int32)
    present = own >= 0
    columns = (own + np.cumsum([0, *widths[:-1]], dtype=np.int32))[present]
    starts = np.zeros(len(codes) + 1, np.int32 if codes.size < 2**31 else np.int64)
    np.cumsum(present.sum(axis=1), out=starts[1:])
    return sp.csr_array((np.ones(len(columns)), columns, starts), (len(codes), sum(widths)))
