"""A column's public record is made here, once all its cells are read."""

from api_schemas.datasets import Column, Flaw
from service.tables.reading.profiles import USUAL_MARKERS, Profile
from service.tables.reading.raw import list_rows
from service.tables.reading.types.date_spellings import unknown_zone
from service.tables.reading.types.dates import year_of
from service.tables.reading.types.numbers import may_be_magnitude, parse_number
from service.tables.reading.types.scalars import BOOLEAN_PAIRS, BOOLEAN_WORDS, quote, set_type
from service.tables.reading.types.type_inference import Field, Plan


def describe_column(
    field: Field,
    plan: Plan,
    profile: Profile,
    rows: int,
    nested_row: int | None,
    file_decimal: str | None,
) -> Column:
    facts: dict[str, object] = {"name": field.name, "type": plan.type}
    if plan.type in ("number", "date") and profile.present:
        facts |= {"min": profile.low, "max": profile.high, "mean": profile.mean}
    if plan.type == "number":
        facts |= {"integer": profile.integer, "unit": plan.unit}
        seen = field.stats
        facts["decimal"] = decimal = plan.decimal if seen.marks or seen.ambiguous else file_decimal
        facts["thousands"] = "," if seen.grouped and decimal == "." else None
        facts["magnitude_letters"] = plan.magnitude_letters or None
        facts["dash_is_zero"] = plan.dash_is_zero or None
        padded = field.stats.padded or ""
        if len(padded) == field.stats.fewest_digits and profile.integer and profile.low >= 0:
            facts["labels"] = ["0" * len(padded)]
    elif plan.type == "date":
        facts |= {"date_order": plan.date_order, "century_start": _century(field, plan, profile)}
    elif plan.type == "boolean":
        labels = (field.trained and field.trained.labels) or _labels(field)
        trues = round(profile.mean * profile.present)
        counts = zip(labels, (profile.present - trues, trues), strict=True)
        top = {x if isinstance(x, str) else str(x).lower(): n for x, n in counts if n}
        facts |= {"labels": labels, "top": top, "distinct": len(top)}
    else:
        kind = field.given or ("text" if is_text(profile, rows) else "category")
        top = {level[:200]: count for level, count in profile.top.items()}
        facts |= {"type": kind, "distinct": profile.distinct, "top": top}
        facts["case_merged"] = bool(plan.respellings) or None
        if holds_codes(field):
            facts["integer"] = True
    facts["missing"] = rows - profile.present - profile.strays.count - profile.infinities.count
    facts["unnamed"] = field.unnamed
    facts["na_values"] = sorted(plan.na_values) or None
    facts["flaw"] = _flaw(field, plan, profile, nested_row)
    return Column.model_validate(facts)


def has_short_years(field: Field) -> bool:
    return bool(field.stats.date_stats and field.stats.date_stats.lasts)


def _century(field: Field, plan: Plan, profile: Profile) -> int:
    """Where every year was written in full, later ones of two digits are to fall near them."""
    if has_short_years(field) or not profile.present:
        return plan.century_start
    first, last = year_of(profile.low), year_of(min(profile.high, 4e9))  # 9999 means "never".
    if plan.century_start <= first <= last < plan.century_start + 100:
        return plan.century_start
    return max((first + last) // 2 - 49, last - 99, 1)


def holds_codes(field: Field) -> bool:
    seen = field.stats
    return seen.long_integers and not seen.words and not seen.marks


def _labels(field: Field) -> list[bool | str]:
    spelled = {word.lower(): word for word in reversed(field.stats.word_rows)}
    pair = next((pair for pair in BOOLEAN_PAIRS if spelled.keys() & set(pair)), BOOLEAN_PAIRS[0])
    return [BOOLEAN_WORDS[w] if pair == BOOLEAN_PAIRS[0] else spelled.get(w, w) for w in pair]


def is_text(profile: Profile, rows: int) -> bool:
    """Tells names and remarks, whose values seldom recur, from levels."""
    distinct, counted = profile.distinct, profile.counted
    if distinct == counted >= 10 or (distinct > 20 and distinct > 0.6 * counted):
        return True
    sentences = sum(level[-1] in ".!?" and level.count(" ") > 1 for level in profile.top)
    return distinct >= 5 and 2 * sentences > len(profile.top) and 2 * profile.present < rows


def _flaw(field: Field, plan: Plan, profile: Profile, nested_row: int | None) -> Flaw | None:
    if nested_row is None and not profile.strays.count and not profile.infinities.count:
        return (
            None if field.given or plan.type != "number" else _suspect_numbers(field, plan, profile)
        )
    start = f"Column {quote(field.name)} holds"
    if nested_row is not None:
        message = f"{start} a list, an object or bytes in row {nested_row}. Flatten or exclude it."
        return Flaw(code="nested_value", message=message, row=nested_row)
    if not profile.strays.count:
        message = (
            f"{start} an infinite number in {profile.infinities}. "
            "Correct it, or add inf and -inf to na_values."
        )
        return Flaw(code="infinite_value", message=message, row=profile.infinities.first[0])
    first, *others = profile.strays.first
    message = f"{start} {quote(profile.stray or '')} in row {first}"
    if others:
        message += f" (and the like in {list_rows(others, profile.strays.count - 1)})"
    message += f", {_objection(profile.stray or '', plan)}. Correct it, or list it in na_values."
    if not field.given:
        message += f" If these are levels, {set_type(field.name, 'category')}."
    return Flaw(code=f"not_a_{plan.type}", message=message, row=first)


def _suspect_numbers(field: Field, plan: Plan, profile: Profile) -> Flaw | None:
    """Finds numbers that convert, but hardly mean what they seem to."""
    name, keep = quote(field.name), set_type(field.name, "number")
    if profile.low in USUAL_MARKERS and profile.low_unmarked >= profile.low / 4:
        message = (
            f"Column {name} holds {profile.low:g}, far below its other numbers. If it means a "
            f"missing value, list it in na_values; if not, {keep}."
        )
        return Flaw(code="marker_kept_as_number", message=message)
    seen = field.stats
    if plan.unit and may_be_magnitude(plan.unit) and profile.high >= 1000 and None in seen.numbers:
        cell = next((text for text in seen.spellings if plan.unit in text), plan.unit)
        message = (
            f"Column {name} holds {quote(cell)} beside plain numbers. If {plan.unit} is a "
            f"magnitude, write the numbers in full; if it is a unit, {keep}."
        )
        return None if seen.letters else Flaw(code="not_a_number", message=message)
    return None


def _objection(stray: str, plan: Plan) -> str:
    number = parse_number(stray, plan.unit)
    if plan.type == "number" and number and number.unit not in (None, plan.unit):
        return "but its numbers " + (f"are in {plan.unit}" if plan.unit else "have no unit")
    if plan.type == "number" and number and number.letter:
        return f"where {number.letter} may be a magnitude or not, unlike in the other rows"
    if plan.type == "date" and (zone := unknown_zone(stray)):
        return f"but {zone} can mean several time zones, unlike an offset such as +05:30"
    return f"which is not a {plan.type}"
