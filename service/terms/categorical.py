"""Category columns, and their levels as indicator terms."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np
import polars as pl
import scipy.sparse as sp

from api_schemas.datasets import Column
from service.errors import Invalid
from service.tables.reading.names import fold
from service.tables.reading.types.scalars import as_written
from service.terms.block import LevelEffects, Piece, TermBlock
from service.terms.choices import Choices
from service.terms.inputs import Inputs
from service.terms.survey import Survey, TrainingRows, count_values, sorted_levels
from service.wording import listed
from solvers import Floats, Indices

UNSEEN = -1
MISSING_LABEL = "(missing)"
# Up to here, Python's dictionaries are done before polars has planned a query.
_FEW_ROWS = 5000


@dataclass(frozen=True)
class Category:
    """A category lists a column's levels in order, with None last if a value was missing."""

    column: str
    levels: Sequence[Any]
    has_reference: bool = False  # the first level has no term
    first_is_chosen: bool = False  # the spec put it there, out of its sorted place

    @property
    def width(self) -> int:
        return len(self.levels) - self.has_reference

    def starting_with(self, first: Any) -> "Category":
        others = (level for level in self.levels if level != first)
        return replace(self, levels=[first, *others], first_is_chosen=True)

    def with_levels(self, further: Iterable[Any]) -> "Category":
        wider = replace(self, levels=sorted_levels({*self.levels, *further}))
        return wider.starting_with(self.levels[0]) if self.first_is_chosen else wider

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
        """Gives the value's code, or `UNSEEN`.

        Letter case is ignored where just one level then fits.
        """
        if value in self.code_of or not isinstance(value, str):
            return self.code_of.get(value, UNSEEN)
        return self._code_of_folded.get(fold(value), UNSEEN)

    def codes(self, values: pl.Series) -> Indices:
        """Gives the code of each value, as `find` gives it."""
        codes = self._exact_codes(values)
        if values.dtype != pl.String or not (unseen := codes == UNSEEN).any():
            return codes
        others, codes = values.filter(unseen).to_list(), codes.copy()
        codes[unseen] = list(map(cache(self.find), others))
        return codes

    def _exact_codes(self, values: pl.Series) -> Indices:
        if len(values) <= _FEW_ROWS:
            codes = map(self.code_of.get, values.to_list(), repeat(UNSEEN))
            return np.fromiter(codes, np.int32, len(values))
        known = pl.Series(self.levels, dtype=values.dtype)
        places = pl.Series(np.arange(len(known), dtype=np.int32))
        return values.replace_strict(known, places, default=UNSEEN).to_numpy()


@dataclass(frozen=True, eq=False)
class Categorical(TermBlock):
    """Each term is 1 in the rows that hold one level of one category."""

    categories: Sequence[Category]

    @classmethod
    def learn(cls, survey: Survey) -> Sequence[TermBlock]:
        choices, categories = survey.choices, list[Category]()
        for name, levels in survey.levels.items():
            # With no intercept, the first category's levels stand in for it.
            reference = choices.drop_references and (choices.intercept or bool(categories))
            category = Category(name, levels, reference and len(levels) > 1)
            if name in choices.reference_levels:
                labels = category.labels(survey.rows.table.by_name[name])
                category = category.starting_with(levels[reference_among(labels, name, choices)])
            categories.append(category)
        return [cls(categories)]

    @property
    def width(self) -> int:
        return sum(category.width for category in self.categories)

    def names(self, columns: Mapping[str, Column]) -> list[str]:
        return [
            f"{category.column}={name}"
            for category in self.categories
            for name in category.labels(columns[category.column])[category.has_reference :]
        ]

    def features(self) -> list[tuple[str, ...]]:
        return [name for each in self.categories for name in [(each.column,)] * each.width]

    def columns(self, inputs: Inputs) -> sp.csr_array:
        return indicators(self.categories, inputs.codes)

    def formula(self, weights: Floats, means: Floats) -> Sequence[Piece]:
        return list(map(LevelEffects, self.categories, self.effects(weights, means)))

    def named_spans(self) -> dict[str, slice]:
        return {each.column: span for each, span in zip(self.categories, self.spans(), strict=True)}

    def references(self, columns: Mapping[str, Column]) -> dict[str, str]:
        categories = (category for category in self.categories if category.has_reference)
        return {each.column: each.labels(columns[each.column])[0] for each in categories}

    def spans(self, start: int = 0) -> list[slice]:
        """Gives the terms of each category, if the block's first term is at `start`."""
        ends = np.cumsum([start, *(category.width for category in self.categories)]).tolist()
        return list(map(slice, ends, ends[1:]))

    def effects(self, weights: Floats, means: Floats) -> list[Floats]:
        """Gives, for each category, what an unseen level adds, and then what each level does."""
        reference = np.zeros((1, weights.shape[1]))
        return [
            np.vstack([means[span] @ weights[span], reference[: each.has_reference], weights[span]])
            for each, span in zip(self.categories, self.spans(), strict=True)
        ]

    def extended(self, rows: TrainingRows, share: float) -> Self | None:
        block = self.with_levels_from(rows)
        pairs = zip(self.categories, block.categories, strict=True)
        moved = any(old.has_reference and old.levels[0] != new.levels[0] for old, new in pairs)
        return None if moved else block

    def with_levels_from(self, rows: TrainingRows) -> Self:
        """Gives the block with any further levels that these rows hold."""
        if not rows.mask.any():
            return self
        names = [category.column for category in self.categories]
        counted = count_values(rows.table, names, rows.mask, rows.table.rows)
        return replace(self, categories=list(map(Category.with_levels, self.categories, counted)))

    def without_references(self) -> "Categorical":
        return Categorical([replace(each, has_reference=False) for each in self.categories])


def label(level: Any) -> str:
    if level is None:
        return MISSING_LABEL
    if isinstance(level, bool):
        return str(level).lower()
    return repr(level + 0.0).removesuffix(".0") if isinstance(level, float) else str(level)


def reference_among(labels: list[str], name: str, choices: Choices) -> int:
    """Gives the index of the level that `reference_levels` gives for this name, or else 0."""
    if name not in choices.reference_levels:
        return 0
    wanted = label(choices.reference_levels[name])
    for spelling in (str, fold, lambda text: text.lstrip("0")):
        spelled = list(map(spelling, labels))
        if spelled.count(spelling(wanted)) == 1:
            return spelled.index(spelling(wanted))
    detail = (
        f'`reference_levels` gives "{wanted[:80]}" for "{name}", but no training row has that '
        f"level. Choose among {listed(labels)}."
    )
    raise Invalid("invalid_spec", detail, name)


def indicators(categories: Sequence[Category], codes: Indices) -> sp.csr_array:
    """Gives the terms of these categories. A reference or unseen level leaves its row empty."""
    widths = [category.width for category in categories]
    terms = codes - np.array([category.has_reference for category in categories], np.int32)
    present = terms >= 0
    columns = (terms + np.cumsum([0, *widths[:-1]], dtype=np.int32))[present]
    starts = np.zeros(len(codes) + 1, np.int32 if codes.size < 2**31 else np.int64)
    np.cumsum(present.sum(axis=1), out=starts[1:])
    return sp.csr_array((np.ones(len(columns)), columns, starts), (len(codes), sum(widths)))
