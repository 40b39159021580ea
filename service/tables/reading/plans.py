"""From the evidence of the whole file, how to read each column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from api_schemas.datasets import Column, ColumnType, DateOrder, ReadOptions
from service.errors import Invalid
from service.tables.reading.evidence import Evidence
from service.tables.reading.names import named_like_identifier
from service.tables.reading.raw import RawTable
from service.tables.reading.scalars import BOOLEAN_PAIRS, quote

# Missing among numbers, but too often meant as a level for that to carry over to words.
_LIKELY_LEVELS = frozenset(["None", "none", "NONE", "nil", "-", "--", "."])


class Plan(NamedTuple):
    type: ColumnType  # `category` stands for `text` too: the count of levels parts them later
    na_values: frozenset[str] = frozenset()
    decimal: str = "."
    unit: str | None = None
    date_order: DateOrder | None = None


@dataclass(slots=True)
class Field:
    """A column while it is being read."""

    name: str
    unnamed: bool
    evidence: Evidence
    given: ColumnType | None = None  # by the caller or by the model
    model: Column | None = None
    needed: bool = True  # false for a column that the model does not use
    doubt: Invalid | None = None  # set while the evidence leaves two readings open


def make_plans(fields: Sequence[Field], raw: RawTable, options: ReadOptions) -> list[Plan]:
    types = [_type_of(field) for field in fields]
    marks, orders, markers = set(raw.marks), set[str](), set(raw.markers)
    for field, kind in zip(fields, types, strict=True):
        seen = field.evidence
        if kind == "number" and seen.numbers:
            marks |= seen.marks
            markers |= seen.markers
        elif kind == "date":
            orders |= seen.orders
            markers |= seen.markers
    listed = frozenset(value.strip() for value in options.na_values or ())
    # A file that writes NA for a missing number means the same by it among words.
    among_words = listed | (markers - _LIKELY_LEVELS)
    plans = []
    for field, kind in zip(fields, types, strict=True):
        field.doubt = None
        missing = among_words if kind == "category" else listed
        if field.model:
            missing = listed.union(field.model.na_values or ())
        if kind == "number":
            decimal = options.decimal or _decimal(field, marks, raw.read.get("delimiter"))
            plans.append(Plan(kind, missing, decimal, _unit(field)))
        elif kind == "date":
            plans.append(
                Plan(kind, missing, date_order=options.date_order or _order(field, orders))
            )
        else:
            plans.append(Plan(kind, missing))
    return plans


def _type_of(field: Field) -> ColumnType:
    if field.given:
        return "category" if field.given == "text" else field.given
    seen = field.evidence
    if len(seen.numbers) == 1 and not (
        seen.words or seen.dates or seen.truths or seen.long_integers
    ):
        return "number"
    numbers = count_numbers(field)
    total = sum(seen.numbers.values()) + seen.dates + seen.words + seen.truths
    if not total:
        return "category" if seen.markers & {"None", "none", "NONE"} else "number"
    if _prevails(numbers, total, seen):
        return "category" if seen.long_integers and _is_code(field) else "number"
    if _prevails(seen.dates, total, seen):
        return "date"
    return "boolean" if not seen.numbers and not seen.dates and _is_boolean(seen) else "category"


def count_numbers(field: Field) -> float:
    numbers, unit = field.evidence.numbers, _unit(field)
    return numbers.get(None, 0) + (numbers.get(unit, 0) if unit else 0)


def _prevails(count: float, total: float, seen: Evidence) -> bool:
    """Whether the other cells are strays, rather than levels such as "5+" beside 1 to 4."""
    if count >= 0.9 * total:
        return True
    few_words = len(seen.word_rows) <= 3 and len(seen.spellings) > 10
    return count > total / 2 and (total - count <= 3 or few_words)


def _is_boolean(seen: Evidence) -> bool:
    if seen.not_boolean or seen.markers & _LIKELY_LEVELS:
        return False
    words = {word.lower() for word in seen.word_rows}
    # A lone F or N is more likely an initial.
    return words <= set(BOOLEAN_PAIRS[0]) or (not seen.truths and words in map(set, BOOLEAN_PAIRS))


def _is_code(field: Field) -> bool:
    """Whether integers too long for a float name things, so that every digit counts."""
    spellings = field.evidence.spellings
    long = [text for text in spellings if text.isdecimal() and len(text) > 15]
    return (
        field.unnamed
        or named_like_identifier(field.name)
        or len(set(map(float, long))) < len(long)
        or 2 * len(spellings) <= sum(spellings.values())
    )


def _unit(field: Field) -> str | None:
    if field.model:
        return field.model.unit
    numbers = field.evidence.numbers
    if len(numbers) < 2:
        return next(iter(numbers), None)
    unit = max(numbers, key=numbers.__getitem__)
    return None if unit == "%" and None in numbers else unit  # 7 beside 5% may be 7% or 700%


def _decimal(field: Field, file_marks: set[str], delimiter: str | None) -> str:
    seen = field.evidence
    marks = seen.marks or file_marks
    if not seen.doubtful_number:
        return "," if "," in seen.marks and not _stray_commas(seen) else "."
    if len(marks) == 1:
        return next(iter(marks))
    text, row = seen.doubtful_number
    # Where commas part the cells, they are no decimal marks; where semicolons do, they often are.
    settled = (
        (delimiter == "," and not marks) if "," in text else not (seen.marks or delimiter == ";")
    )
    if not settled:
        detail = (
            f"Column {quote(field.name)} holds {quote(text)} in row {row}, where the mark may "
            'stand for thousands or for decimals. Set decimal to "." or ",".'
        )
        field.doubt = Invalid("ambiguous_decimal", detail, field.name, row)
    return "."


def _stray_commas(seen: Evidence) -> bool:
    commas = sum(times for text, times in seen.spellings.items() if "," in text)
    points = sum(times for text, times in seen.spellings.items() if "." in text)
    return points > commas


def _order(field: Field, file_orders: set[str]) -> DateOrder | None:
    seen, trained = field.evidence, field.model and field.model.date_order
    orders = seen.orders or ({trained} if trained else file_orders if seen.doubtful_date else set())
    if trained == "ymd":
        return "ymd"
    if len(orders) == 1:
        return "dmy" if "dmy" in orders else "mdy"
    if seen.doubtful_date:
        text, row = seen.doubtful_date
        cause = f"holds {quote(text)} in row {row}, where the day or the month may come first"
    elif orders:
        row, cause = None, "has some dates with the day first and some with the month first"
    else:
        return None
    detail = f"Column {quote(field.name)} {cause}. Set date_order to dmy or mdy."
    field.doubt = Invalid("ambiguous_date", detail, field.name, row)
    return None
