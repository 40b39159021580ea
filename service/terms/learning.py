"""Learns an encoding from the training rows, or extends one with further rows."""

from dataclasses import replace

import numpy as np

from api_schemas.datasets import Column
from api_schemas.notices import Notice
from service.errors import Invalid, TooLarge
from service.limits import Limits
from service.tables.table import Table
from service.terms import screening
from service.terms.block import TermBlock
from service.terms.categorical import MISSING_LABEL, Categorical
from service.terms.choices import Choices, candidates
from service.terms.date_parts import DateParts
from service.terms.encoding import Encoding
from service.terms.interactions import Interaction
from service.terms.missing import MissingIndicator
from service.terms.numeric import Numeric
from service.terms.polynomial import Polynomial
from service.terms.splines import Spline
from service.terms.survey import Survey, TrainingRows, count_values, ranges, sorted_levels
from service.wording import listed
from solvers import Mask

# The terms come in this order.
KINDS: tuple[type[TermBlock], ...] = (
    Numeric,
    Polynomial,
    Categorical,
    Spline,
    MissingIndicator,
    DateParts,
    Interaction,
)


def learn_encoding(
    table: Table, choices: Choices, mask: Mask, limits: Limits
) -> tuple[Encoding, list[Notice]]:
    """Gives the encoding, with a notice for each column that is left out and for any imputation."""
    columns = candidates(table, choices)
    survey, left_out = _screen(TrainingRows(table, mask, choices.weight), columns, choices, limits)
    inputs = [column for column in columns if column.name not in left_out]
    _check_left_out(inputs, left_out, choices.named)
    for kind in KINDS:
        survey.blocks.extend(kind.learn(survey))
    sparse = table.sparse and choices.degree == 1 and bool(survey.numbers) and not survey.blocks[2:]
    encoding = Encoding(inputs, survey.blocks, sparse, survey.low, survey.high)
    _check_references(encoding, choices)
    check_size(encoding, int(mask.sum()), limits)
    return encoding, [*left_out.values(), *imputation_notices(encoding)]


def extend_encoding(
    old: Encoding, rows: TrainingRows, old_weight: float, choices: Choices, limits: Limits
) -> Encoding | None:
    """Gives what `learn_encoding` would for the old rows and these, but reads only these.

    The result is None if an old term would change its meaning, or these rows call for a new block.
    """
    table, blocks, low, high = rows.table, old.blocks, old.low, old.high
    if rows.mask.any():
        weight = rows.total_weight()
        extended = [block.extended(rows, weight / (weight + old_weight)) for block in blocks]
        if None in extended:
            return None
        blocks = list(filter(None, extended))
        numbers = [table.by_name[name] for name in old.numeric]
        least, greatest = ranges(table, numbers, rows.mask)
        low, high = np.fmin(low, least), np.fmax(high, greatest)
        # The old blocks have checked their reference levels, which the new rows may lack.
        survey = Survey(rows, replace(choices, reference_levels={}), limits, numbers, low, high, {})
        wanted = (block for kind in (MissingIndicator, DateParts) for block in kind.learn(survey))
        names = (name for block in wanted for name in block.named_spans())
        if survey.curved or not all(map(old.terms_of, names)):
            return None
    return Encoding([table.by_name[name] for name in old.features], blocks, False, low, high)


def _screen(
    rows: TrainingRows, columns: list[Column], choices: Choices, limits: Limits
) -> tuple[Survey, dict[str, Notice]]:
    """Surveys the columns that can be features, and says why each of the others cannot."""
    table, mask, named = rows.table, rows.mask, choices.named
    table.require(column.name for column in columns if column.flaw)
    left_out = {
        column.name: screening.index(column)
        for column in columns
        if screening.is_index(table, column) and column.name not in named
    }
    columns = [column for column in columns if column.name not in left_out]
    categorical = _categorical(columns, set(choices.categorical))
    numbers = [column for column in columns if column.name not in categorical]

    low, high = ranges(table, numbers, mask)
    for column, blank in zip(numbers, np.isnan(low).tolist(), strict=True):
        if blank and not table.sparse:
            left_out[column.name] = screening.empty(column)
        elif not column.integer or column.name in named or column.name == choices.time:
            continue
        elif notice := screening.screen_number(table, column, mask):
            left_out[column.name] = notice
    used = np.array([column.name not in left_out for column in numbers], bool)
    numbers = [column for column in numbers if column.name not in left_out]

    levels, names = {}, [column.name for column in columns if column.name in categorical]
    for name, counts in zip(names, count_values(table, names, mask, limits.max_terms), strict=True):
        if counts.keys() == {None}:
            left_out[name] = screening.empty(table.by_name[name])
        elif name not in named and (notice := screening.screen_levels(table.by_name[name], counts)):
            left_out[name] = notice
        else:
            levels[name] = sorted_levels(counts.keys())
    return Survey(rows, choices, limits, numbers, low[used], high[used], levels), left_out


def _categorical(columns: list[Column], asked: set[str]) -> set[str]:
    for column in columns:
        if column.type == "date" and column.name in asked:
            detail = (
                f'Column "{column.name}" holds dates, and `categorical` is for numbers. To make '
                f'each date a level, read the table with types="{column.name}:category".'
            )
            raise Invalid("date_as_category", detail, column.name)
    return {
        column.name
        for column in columns
        if column.type in ("category", "text") or (column.type == "number" and column.name in asked)
    }


def _check_left_out(inputs: list[Column], left_out: dict[str, Notice], named: set[str]) -> None:
    for name in left_out:
        if name in named:
            detail = f'Column "{name}" has no value in the training rows. Take it out of the spec.'
            raise Invalid("empty_column", detail, name)
    if not inputs:
        advice = "Add a column to predict from, or exclude fewer."
        if left_out:
            advice = (
                f"These are empty, identifiers or free text: {listed(left_out)}. "
                "To use one all the same, name it in `features`."
            )
        raise Invalid("no_features", f"No column is left to be a feature. {advice}")


def _check_references(encoding: Encoding, choices: Choices) -> None:
    for name in choices.reference_levels:
        if name not in encoding.by_name and not encoding.terms_of(name):
            detail = (
                f'`reference_levels` names "{name}", which has no terms. Add it to `date_parts`.'
            )
            raise Invalid("invalid_spec", detail, name)


def check_size(encoding: Encoding, rows: int, limits: Limits) -> None:
    if encoding.width > limits.max_terms:
        widest = max(encoding.categories, key=lambda category: category.width, default=None)
        detail = (
            f"The features make over {limits.max_terms:,} terms. Leave out columns, above all "
            "categories with many levels, or raise RIATA_MAX_TERMS."
        )
        raise TooLarge("too_many_terms", detail, widest.column if widest else None)
    cells = rows * encoding.row_values
    if cells > limits.max_cells:
        detail = (
            f"Encoded, the table holds {cells:,} values, and the limit is {limits.max_cells:,}. "
            "Use fewer rows or features, or raise RIATA_MAX_CELLS."
        )
        raise TooLarge("too_many_cells", detail)


def imputation_notices(encoding: Encoding) -> list[Notice]:
    gappy = [name for name in encoding.numeric if encoding.by_name[name].missing]
    if gappy and encoding.sparse:
        detail = f'Column "{gappy[0]}" of a sparse table lacks values. Fill them, or exclude it.'
        raise Invalid("missing_in_sparse", detail, gappy[0])
    if not gappy:
        return []
    message = f"A missing value in {listed(gappy)} is given the column's average effect."
    if marked := [name for name in gappy if encoding.terms_of(f"{name}={MISSING_LABEL}")]:
        message += f" For {listed(marked)}, a term that marks missing values adds to that."
    column = gappy[0] if len(gappy) == 1 else None
    return [Notice(code="missing_imputed", column=column, message=message)]
