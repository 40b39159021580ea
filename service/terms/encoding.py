"""From a table's columns to a model's terms, alike in training and prediction."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import cast

import numpy as np
import polars as pl
import scipy.sparse as sp

from api_schemas.datasets import Column
from service.tables import matrix
from service.tables.reading.sidecars import stored_offsets
from service.tables.table import Part
from service.terms.block import TermBlock
from service.terms.categorical import Categorical, Category
from service.terms.inputs import Inputs, as_numbers
from service.terms.numeric import Numeric
from service.terms.survey import TrainingRows
from solvers import Floats, Indices


@dataclass(frozen=True, eq=False)
class Encoding:
    """An encoding is a list of term blocks over some features.

    The first block is the numbers', and only its terms can be dense. The second is the
    categories'. Either may be empty. Any further blocks give `Piecewise` pieces of formula.
    """

    inputs: Sequence[Column]  # the features, in the file's order
    blocks: Sequence[TermBlock]
    sparse: bool  # the numbers come from a sparse table, and stay sparse
    low: Floats  # the training range of each numeric feature
    high: Floats

    @cached_property
    def numeric_block(self) -> Numeric:
        return cast(Numeric, self.blocks[0])

    @cached_property
    def categorical_block(self) -> Categorical:
        return cast(Categorical, self.blocks[1])

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.inputs}

    @cached_property
    def features(self) -> list[str]:
        return list(self.by_name)

    @cached_property
    def categories(self) -> Sequence[Category]:
        return self.categorical_block.categories

    @cached_property
    def numeric(self) -> list[str]:
        """Gives the features that are not categories."""
        categories = {category.column for category in self.categories}
        return [name for name in self.features if name not in categories]

    @property
    def transforms_numbers(self) -> bool:
        """Says whether some number enters the model otherwise than as one term of its own."""
        first = self.numeric_block
        return type(first) is not Numeric or first.selected is not None or len(self.blocks) > 2

    @cached_property
    def block_spans(self) -> list[slice]:
        """Gives the terms of each block."""
        ends = np.cumsum([0, *(block.width for block in self.blocks)]).tolist()
        return list(map(slice, ends, ends[1:]))

    @cached_property
    def further_blocks(self) -> list[tuple[TermBlock, slice]]:
        """Gives the blocks after the numbers' and the categories', each with its terms."""
        return list(zip(self.blocks, self.block_spans, strict=True))[2:]

    @cached_property
    def clock_dates(self) -> set[str]:
        """Gives the dates whose offsets from UTC some block reads."""
        return {name for block in self.blocks for name in block.clock_dates}

    @cached_property
    def row_values(self) -> int:
        """Says roughly how many of a row's terms are stored."""
        further = sum(block.row_values for block, _ in self.further_blocks)
        return self.dense_terms + len(self.categories) + further

    @property
    def width(self) -> int:
        return int(self.block_spans[-1].stop)

    @cached_property
    def numeric_terms(self) -> int:
        return self.numeric_block.width

    @property
    def dense_terms(self) -> int:
        return 0 if self.sparse else self.numeric_terms

    @property
    def sparse_terms(self) -> int:
        return self.width - self.dense_terms

    @cached_property
    def terms(self) -> list[str]:
        return distinct_names([name for block in self.blocks for name in block.names(self.by_name)])

    @cached_property
    def term_features(self) -> list[tuple[str, ...]]:
        """Gives, for each term, the distinct features that it is made from."""
        return list(chain.from_iterable(block.features() for block in self.blocks))

    @cached_property
    def spans(self) -> list[slice]:
        """Gives the terms of each category."""
        return self.categorical_block.spans(self.numeric_terms)

    @property
    def references(self) -> dict[str, str]:
        """Gives the label of each reference level, by its category or its date part."""
        found = (block.references(self.by_name) for block in self.blocks)
        return {name: label for each in found for name, label in each.items()}

    @cached_property
    def plausible(self) -> tuple[Floats, Floats]:
        """Gives the training range, widened by half of itself at each end."""
        low, high = self.low, self.high
        if self.sparse:  # A rare column's few training values say little of its range.
            low, high = np.fmin(low, 0.0), np.fmax(high, 0.0)
            low, high = np.full_like(low, low.min()), np.full_like(high, high.max())
        with np.errstate(over="ignore"):
            margin = high / 2 - low / 2
            return low - margin, high + margin

    def with_blocks(self, blocks: Sequence[TermBlock]) -> "Encoding":
        """Gives an encoding whose terms are the categories' and these.

        No number has a straight term.
        """
        none = Numeric([], selected=np.empty(0, int))
        every = [none, self.categorical_block, *blocks]
        return Encoding(self.inputs, every, False, self.low, self.high)

    @property
    def imputes(self) -> bool:
        """Says whether the terms depend on fills, which each fold must learn for itself."""
        return any(block.imputes(self.by_name) for block in self.blocks)

    def with_fills_from(self, rows: TrainingRows) -> "Encoding":
        return replace(self, blocks=[block.with_fills_from(rows) for block in self.blocks])

    @property
    def centred(self) -> bool:
        return self.numeric_block.centred

    def uncentred(self) -> "Encoding":
        return replace(self, blocks=[self.numeric_block.uncentred(), *self.blocks[1:]])

    def raw_units(self, values: Floats) -> Floats:
        return self.numeric_block.raw_units(values)

    def terms_of(self, name: str) -> list[int]:
        """Lists the terms of one feature, date part or interaction."""
        span = self.named_spans.get(name, slice(0, 0))
        return list(range(span.start, span.stop))

    @cached_property
    def named_spans(self) -> dict[str, slice]:
        """Gives the runs of terms that a spec can name at once.

        Powers are known by their own names.
        """
        spans: dict[str, slice] = {}
        for block, whole in zip(self.blocks, self.block_spans, strict=True):
            for name, span in block.named_spans().items():
                spans.setdefault(name, slice(whole.start + span.start, whole.start + span.stop))
        return spans

    def column_of(self, term: int) -> str:
        """Gives the feature behind a term. A power or a product goes by its own name."""
        first, *others = self.term_features[term]
        return self.terms[term] if others or term < self.numeric_terms else first

    def with_every_level(self, known: "Encoding | None", rows: TrainingRows) -> "Encoding":
        """Gives `known`, or else this encoding, with a term for every level in these rows too."""
        levels = (known or self).categorical_block.without_references().with_levels_from(rows)
        return Encoding(self.inputs, [self.numeric_block, levels], False, self.low, self.high)

    def positions_in(self, wider: "Encoding") -> Indices:
        """Says where each of these terms is in an encoding that has further levels."""
        positions = [np.arange(self.numeric_terms)]
        for old, new, span in zip(self.categories, wider.categories, wider.spans, strict=True):
            codes = np.array([new.code_of[level] for level in old.levels[old.has_reference :]], int)
            positions.append(span.start + codes - new.has_reference)
        further = np.arange(wider.block_spans[1].stop, wider.width)
        return np.concatenate([*positions, further])

    def read(self, part: Part) -> Inputs:
        if self.sparse and part.sparse:
            levels = [category.column for category in self.categories]
            frame = part.load(levels) if levels else pl.DataFrame(height=part.rows)
            return self._from_frame(frame)._replace(sparse=part.load_sparse(self.numeric))
        frame = part.load_packed(self.features)
        inputs = self._from_frame(frame)
        if self.sparse:
            return inputs._replace(sparse=sp.csr_array(as_numbers(frame, self.numeric)))
        return self.with_utc_offsets(inputs, part, self.clock_dates)

    def read_without(self, part: Part, omitted: Set[str]) -> Inputs:
        """Reads a part that lacks some features, as if their values were all missing."""
        present = [place for place, name in enumerate(self.numeric) if name not in omitted]
        names = [self.numeric[place] for place in present]
        numbers = np.full((part.rows, len(self.numeric)), 0.0 if self.sparse else np.nan)
        numbers[:, present] = as_numbers(part.load_packed(names), names) if names else 0.0
        codes = np.empty((part.rows, len(self.categories)), np.int32)
        for place, category in enumerate(self.categories):
            if category.column in omitted:
                codes[:, place] = category.find(None)
            else:
                codes[:, place] = category.codes(part.load([category.column]).to_series())
        if self.sparse:
            return Inputs(numbers[:, :0], codes, sp.csr_array(numbers))
        inputs = Inputs(numbers, codes)
        return self.with_utc_offsets(inputs, part, self.clock_dates - omitted)

    def with_utc_offsets(self, inputs: Inputs, part: Part, dates: Iterable[str]) -> Inputs:
        """Gives the part's inputs, with the offsets from UTC that it keeps for these dates."""
        offsets = None
        for name in dates:
            if (minutes := stored_offsets(part, name)) is not None:
                offsets = np.zeros(inputs.numbers.shape, np.int16) if offsets is None else offsets
                offsets[:, self.numeric.index(name)] = minutes
        return inputs._replace(utc_offsets=offsets)

    def _from_frame(self, frame: pl.DataFrame) -> Inputs:
        codes = np.empty((frame.height, len(self.categories)), np.int32)
        names = [category.column for category in self.categories]
        levels = matrix.unpack(frame, names) if matrix.holds_matrix(frame) else frame
        for place, category in enumerate(self.categories):
            codes[:, place] = category.codes(levels.get_column(category.column))
        return Inputs(as_numbers(frame, [] if self.sparse else self.numeric, self._floats), codes)

    @cached_property
    def _floats(self) -> bool:
        return not any(column.type in ("boolean", "date") for column in self.inputs)

    def expand(self, inputs: Inputs) -> tuple[Floats, sp.csr_array | None]:
        """Gives the dense terms, with NaN where the solver is to impute, and the sparse ones."""
        pieces = [block.columns(inputs) for block in self.blocks if block.width]
        dense = pieces.pop(0) if self.dense_terms else inputs.numbers[:, :0]
        return dense, sp.hstack(pieces, "csr") if len(pieces) > 1 else next(iter(pieces), None)


def distinct_names(names: list[str]) -> list[str]:
    """Adds primes to a name that an earlier one holds, as when a column is called `x^2`."""
    if len(set(names)) == len(names):
        return names
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "'"
        taken[name] = None
    return list(taken)
