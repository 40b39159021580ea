"""Learning an encoding from the training rows."""

from dataclasses import replace

import numpy as np

from api_schemas.datasets import Column
from api_schemas.notices import Notice
from service.errors import Invalid, TooLarge
from service.limits import Limits
from service.tables.table import Table
from service.terms import screening, survey
from service.terms.categorical import Category
from service.terms.choices import Choices, candidates, listed
from service.terms.encoding import Encoding
from service.terms.polynomial import Polynomial, count_products, round_centres
from solvers import Mask

# A term must stay finite when summed over any number of rows.
_LARGEST_POWER_OF_TEN = 290


def learn_encoding(
    table: Table, choices: Choices, mask: Mask, limits: Limits
) -> tuple[Encoding, list[Notice]]:
    columns = candidates(table, choices)
    table.require(column.name for column in columns if column.flaw)
    named = {*(choices.features or ()), *choices.categorical}
    left_out = {
        column.name: screening.index(column)
        for column in columns
        if screening.is_index(table, column) and column.name not in named
    }
    columns = [column for column in columns if column.name not in left_out]
    as_levels = _categorical(columns, set(choices.categorical))
    levelled = [column for column in columns if column.name in as_levels]
    numeric = [column for column in columns if column.name not in as_levels]

    low, high = survey.ranges(table, numeric, mask)
    for column, blank in zip(numeric, np.isnan(low).tolist(), strict=True):
        if blank and not table.sparse:
            left_out[column.name] = screening.empty(column)
        elif not column.integer or column.name in named or column.name == choices.time:
            continue
        elif notice := screening.screen_number(table, column, mask):
            left_out[column.name] = notice
    used = np.array([column.name not in left_out for column in numeric], bool)
    numeric = [column for column in numeric if column.name not in left_out]
    _check_expansion(sum(column.type == "number" for column in numeric), choices, limits)

    factors: list[Category] = []
    tallies = survey.count_values(table, [c.name for c in levelled], mask, limits.max_terms)
    for column, tally in zip(levelled, tallies, strict=True):
        if tally.keys() == {None}:
            left_out[column.name] = screening.empty(column)
        elif column.name not in named and (notice := screening.screen_levels(column, tally)):
            left_out[column.name] = notice
        else:
            # With no intercept, the first category's levels stand in for it.
            reference = choices.reference_levels and (choices.intercept or bool(factors))
            levels = survey.sorted_levels(tally)
            factors.append(Category(column.name, levels, reference and len(levels) > 1))

    inputs = [column for column in columns if column.name not in left_out]
    _check_left_out(inputs, left_out, named)
    sparse = table.sparse and choices.degree == 1 and bool(numeric)
    encoding = Encoding(inputs, factors, sparse, low[used], high[used])
    if choices.degree > 1 and any(column.type == "number" for column in numeric):
        encoding = replace(encoding, polynomial=_polynomial(encoding, table, choices, mask))
    check_size(encoding, int(mask.sum()), limits)
    return encoding, [*left_out.values(), *imputation_notices(numeric, sparse)]


def relearn_fills(encoding: Encoding, table: Table, mask: Mask, weight: str | None) -> Encoding:
    """The same terms, with missing values imputed from the rows of `mask`."""
    if encoding.polynomial is None:
        return encoding
    names = [encoding.numeric[position] for position in encoding.polynomial.positions]
    fills = survey.means(table, names, mask, weight)
    return replace(encoding, polynomial=replace(encoding.polynomial, fills=fills))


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


def _polynomial(encoding: Encoding, table: Table, choices: Choices, mask: Mask) -> Polynomial:
    positions = np.flatnonzero([table.by_name[name].type == "number" for name in encoding.numeric])
    names = [encoding.numeric[position] for position in positions]
    low, high = encoding.low[positions], encoding.high[positions]
    digits = np.log10(np.fmax(np.fmax(-low, high), 1.0))
    highest = np.sort(digits)[-choices.degree :].sum() if choices.interaction_only else None
    if (highest or digits.max() * choices.degree) > _LARGEST_POWER_OF_TEN:
        name = names[digits.argmax()]
        detail = f'Powers of column "{name}" overflow. Lower the degree, or rescale the column.'
        raise Invalid("polynomial_overflow", detail, name)
    fills = survey.means(table, names, mask, choices.weight)
    centres = round_centres(fills, high - low) if choices.centre_powers else np.zeros(len(names))
    width = len(encoding.numeric)
    return Polynomial(width, positions, choices.degree, choices.interaction_only, fills, centres)


def _check_expansion(numbers: int, choices: Choices, limits: Limits) -> None:
    most = limits.max_polynomial_terms
    if count_products(numbers, choices.degree, choices.interaction_only, most) > most:
        detail = (
            f"Degree {choices.degree} on {numbers:,} number columns makes over {most:,} terms. "
            "Lower the degree, name fewer `features`, or raise RIATA_MAX_POLYNOMIAL_TERMS."
        )
        raise TooLarge("too_many_terms", detail)


def _check_left_out(inputs: list[Column], left_out: dict[str, Notice], named: set[str]) -> None:
    for name in left_out:
        if name in named:
            detail = f'Column "{name}" has no value in the training rows. Take it out of the spec.'
            raise Invalid("empty_column", detail, name)
    if not inputs:
        mend = "Add a column to predict from, or exclude fewer."
        if left_out:
            mend = (
                f"These are empty, identifiers or free text: {listed(left_out)}. "
                "To use one all the same, name it in `features`."
            )
        raise Invalid("no_features", f"No column is left to be a feature. {mend}")


def check_size(encoding: Encoding, rows: int, limits: Limits) -> None:
    terms = encoding.dense_terms + encoding.sparse_terms
    if terms > limits.max_terms:
        widest = max(encoding.factors, key=lambda category: category.width, default=None)
        detail = (
            f"The features make over {limits.max_terms:,} terms. Leave out columns, above all "
            "categories with many levels, or raise RIATA_MAX_TERMS."
        )
        raise TooLarge("too_many_terms", detail, widest.column if widest else None)
    cells = rows * (encoding.dense_terms + len(encoding.factors))
    if cells > limits.max_cells:
        detail = (
            f"Encoded, the table holds {cells:,} values, and the limit is {limits.max_cells:,}. "
            "Use fewer rows or features, or raise RIATA_MAX_CELLS."
        )
        raise TooLarge("too_many_cells", detail)


def imputation_notices(numeric: list[Column], sparse: bool) -> list[Notice]:
    gappy = [column.name for column in numeric if column.missing]
    if gappy and sparse:
        detail = f'Column "{gappy[0]}" of a sparse table lacks values. Fill them, or exclude it.'
        raise Invalid("missing_in_sparse", detail, gappy[0])
    if not gappy:
        return []
    message = f"Missing values stand for the training mean in {listed(gappy)}."
    column = gappy[0] if len(gappy) == 1 else None
    return [Notice(code="missing_imputed", column=column, message=message)]
