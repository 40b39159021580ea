"""The statistics of the whole file decide each column's type, and how to parse its cells."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from api_schemas.datasets import Column, ColumnType, DateOrder, ReadOptions
from service.errors import Invalid
from service.tables.reading.names import named_like_identifier
from service.tables.reading.raw import RawTable
from service.tables.reading.types.ambiguity import settle_decimal, settle_order
from service.tables.reading.types.cell_statistics import CellStatistics
from service.tables.reading.types.date_statistics import ORDERS, DateStatistics
from service.tables.reading.types.dates import POSIX_CENTURY
from service.tables.reading.types.numbers import DASHES, is_money
from service.tables.reading.types.scalars import BOOLEAN_PAIRS

# Missing among numbers, but too often meant as a level for that to carry over to words.
_LIKELY_LEVELS = frozenset(["None", "none", "NONE", "nil", "-", "--", "."])


class Plan(NamedTuple):
    type: ColumnType  # `category` stands for `text` too: the count of levels parts them later
    na_values: frozenset[str] = frozenset()
    decimal: str = "."
    unit: str | None = None
    magnitude_letters: bool = False
    dash_is_zero: bool = False
    date_order: DateOrder | None = None
    either_order: bool = False  # a date that cannot have that order is read in its own
    century_start: int = POSIX_CENTURY
    respellings: frozenset[tuple[str, str]] = frozenset()  # a level, and the one that it joins


@dataclass(slots=True)
class Field:
    """A column while it is being read."""

    name: str
    unnamed: bool
    stats: CellStatistics = dataclasses.field(default_factory=CellStatistics)
    given: ColumnType | None = None  # by the caller or by the model
    trained: Column | None = None  # as the model knows it
    needed: bool = True  # false for a column that the model does not use
    respellings: frozenset[tuple[str, str]] = frozenset()
    ambiguity: Invalid | None = None  # set while the cells leave two readings open


@dataclass
class FileStyle:
    """What the columns of a file show between them."""

    marks: set[str]  # decimal marks that some spelling proves
    markers: set[str]  # words for a missing number or date
    orders: frozenset[DateOrder] = ORDERS
    accounts: bool = False


def _file_style(fields: Sequence[Field], types: Sequence[ColumnType], raw: RawTable) -> FileStyle:
    # A typed float says nothing of how a model's rows write numbers as text.
    written = raw.read["format"] == "csv" or not any(
        f.trained and f.trained.decimal for f in fields
    )
    style = FileStyle(set(raw.marks if written else ()), set(raw.markers))
    for field, kind in zip(fields, types, strict=True):
        seen = field.stats
        if kind == "number" and seen.numbers:
            style.marks |= seen.marks
            style.markers |= seen.markers
            style.accounts |= seen.accounts
        elif kind == "date":
            style.orders &= seen.date_stats.orders if seen.date_stats else ORDERS
            style.markers |= seen.markers
    return style


def infer_plans(fields: Sequence[Field], raw: RawTable, options: ReadOptions) -> list[Plan]:
    types = [_type_of(field) for field in fields]
    style = _file_style(fields, types, raw)
    listed = frozenset(value.strip() for value in options.na_values or ())
    # A file that writes NA for a missing number means the same by it among words.
    among_words = listed | (style.markers - _LIKELY_LEVELS)
    plans = []
    for field, kind in zip(fields, types, strict=True):
        field.ambiguity = None
        missing = among_words if kind == "category" else listed
        if field.trained:
            missing = listed.union(field.trained.na_values or ())
        if kind == "number":
            plans.append(_number_plan(field, missing, style, options, raw.read.get("delimiter")))
        elif kind == "date":
            plans.append(_date_plan(field, missing, style, options))
        else:
            plans.append(Plan(kind, missing, respellings=field.respellings))
    return plans


def _number_plan(
    field: Field,
    missing: frozenset[str],
    style: FileStyle,
    options: ReadOptions,
    delimiter: str | None,
) -> Plan:
    seen, model, unit = field.stats, field.trained, _unit(field)
    try:
        decimal = options.decimal or settle_decimal(field.name, seen, model, style.marks, delimiter)
    except Invalid as ambiguity:
        decimal, field.ambiguity = ".", ambiguity
    if model:
        dash_is_zero = bool(model.dash_is_zero)
    else:
        dash_is_zero = seen.accounts or (style.accounts and (seen.grouped or is_money(unit)))
    dash_is_zero = dash_is_zero and missing.isdisjoint(DASHES)
    return Plan("number", missing, decimal, unit, _takes_letters(field), dash_is_zero)


def _date_plan(
    field: Field, missing: frozenset[str], style: FileStyle, options: ReadOptions
) -> Plan:
    seen, model = field.stats.date_stats or DateStatistics(), field.trained
    try:
        order = options.date_order or settle_order(field.name, seen, model, style.orders)
    except Invalid as ambiguity:
        order, field.ambiguity = None, ambiguity
    century = (model.century_start or POSIX_CENTURY) if model else seen.century(order)
    return Plan(
        "date",
        missing,
        date_order=order,
        either_order=bool(model and not options.date_order),
        century_start=options.century_start or century,
    )


def _type_of(field: Field) -> ColumnType:
    if field.given:
        return "category" if field.given == "text" else field.given
    seen = field.stats
    if len(seen.numbers) == 1 and not (
        seen.words or seen.dates or seen.truths or seen.long_integers or seen.letters
    ):
        return "number"
    numbers = count_numbers(field)
    total = sum(seen.numbers.values()) + seen.dates + seen.words + seen.truths
    if not total:
        return "category" if seen.markers & {"None", "none", "NONE"} else "number"
    if _prevails(numbers, total, seen):
        return "category" if seen.long_integers and _is_code(field) else "number"
    if _prevails(seen.dates, total, seen) and not (seen.date_stats and seen.date_stats.lacks_years):
        return "date"
    return "boolean" if not seen.numbers and not seen.dates and _is_boolean(seen) else "category"


def count_numbers(field: Field) -> float:
    numbers, unit = field.stats.numbers, _unit(field)
    count = numbers.get(None, 0) + (numbers.get(unit, 0) if unit else 0)
    if _takes_letters(field) or _letter_unit(field.stats):
        return count
    return count - sum(field.stats.letters.values())


def _takes_letters(field: Field) -> bool:
    """Whether K, M and B are magnitudes. Alone, 221B may be a house, 12M a term and 5m a length."""
    if field.trained:
        return bool(field.trained.magnitude_letters)
    seen, unit = field.stats, _unit(field)
    if not seen.letters or (unit and not is_money(unit)):
        return False
    if unit or len({shape[-1] for shape in seen.letters}) > 1:
        return True
    doubtful = {"9m", "9.9m", "9b", "9.9b"} | (set() if field.given else {"9B", "9M"})
    return not doubtful.issuperset(seen.letters)


def _letter_unit(seen: CellStatistics) -> str | None:
    """A letter that stands apart after every number, as K does for kelvins."""
    endings = {shape[-2:] for shape in seen.letters}
    if len(endings) != 1 or sum(seen.letters.values()) < 0.999 * sum(seen.numbers.values()):
        return None
    ending = endings.pop()
    return ending[1] if ending[0] == " " else None


def _prevails(count: float, total: float, seen: CellStatistics) -> bool:
    """Whether the other cells are strays, rather than levels such as "5+" beside 1 to 4."""
    if count >= 0.9 * total:
        return True
    few_words = len(seen.word_rows) <= 3 and len(seen.spellings) > 10
    return count > total / 2 and (total - count <= 3 or few_words)


def _is_boolean(seen: CellStatistics) -> bool:
    if seen.not_boolean or seen.markers & _LIKELY_LEVELS:
        return False
    words = {word.lower() for word in seen.word_rows}
    # A lone F or N is more likely an initial.
    return words <= set(BOOLEAN_PAIRS[0]) or (not seen.truths and words in map(set, BOOLEAN_PAIRS))


def _is_code(field: Field) -> bool:
    """Whether integers too long for a float name things, so that every digit counts."""
    spellings = field.stats.spellings
    long = [text for text in spellings if text.isdecimal() and len(text) > 15]
    return (
        field.unnamed
        or named_like_identifier(field.name)
        or len(set(map(float, long))) < len(long)
        or 2 * len(spellings) <= sum(spellings.values())
    )


def _unit(field: Field) -> str | None:
    if field.trained:
        return field.trained.unit
    if field.stats.letters and (letter := _letter_unit(field.stats)):
        return letter
    numbers = field.stats.numbers
    if len(numbers) < 2:
        return next(iter(numbers), None)
    unit = max(numbers, key=numbers.__getitem__)
    if unit is None and len(numbers) == 2:  # An account puts the sign on its first and last rows.
        return next(filter(is_money, numbers), None)
    return None if unit == "%" and None in numbers else unit  # 7 beside 5% may be 7% or 700%
