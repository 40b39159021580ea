"""What a spec asks of the encoding, checked against a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, cast, get_args

from api_schemas.datasets import Column
from api_schemas.terms import DatePart
from service.errors import Invalid
from service.tables.reading.types.scalars import TRUTHS
from service.tables.table import Table
from service.wording import listed

# The types of column that a field takes.
_TYPES = {
    "splines": ["number", "date"],
    "date_parts": ["date"],
    "reference_levels": ["category"],
}


@dataclass(frozen=True)
class Choices:
    """These are the fields of a spec that decide a model's terms."""

    features: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    reserved: Sequence[str] = ()  # columns with another role: target, weight, group and so on
    time: str | None = None  # orders the folds, so it is no mere counter, whatever its name
    categorical: Sequence[str] = ()
    degree: int = 1
    interaction_only: bool = False
    splines: Mapping[str, int | None] = field(default_factory=dict)  # with the count of knots
    all_splines: bool = False
    date_parts: Mapping[str, Sequence[DatePart]] = field(default_factory=dict)
    recurring_parts: bool = False  # each date gets the parts that vary and recur
    interactions: Sequence[Sequence[str]] = ()  # of columns, or of parts as `part_name` gives them
    missing_indicators: bool = False
    drop_references: bool = False  # each category has one level with no term
    reference_levels: Mapping[str, Any] = field(default_factory=dict)
    intercept: bool = True
    centre_powers: bool = False  # sound only where a change of basis leaves the fit alone
    weight: str | None = None

    @property
    def named(self) -> set[str]:
        """Gives the columns that the spec names as features, which are never screened out."""
        given = (name for names in self.columns_by_field.values() for name in names)
        return {*(self.features or ()), *self.categorical, *given}

    @property
    def columns_by_field(self) -> dict[str, list[str]]:
        """Gives the columns that each of the fields about terms names."""
        parts = {part_name(name, part) for name, each in self.date_parts.items() for part in each}
        if self.recurring_parts:
            parts |= {name for name in self.reference_levels if split_part(name)}
        return {
            "splines": list(self.splines),
            "date_parts": list(self.date_parts),
            "interactions": [
                name for pair in self.interactions for name in pair if name not in parts
            ],
            "reference_levels": [name for name in self.reference_levels if name not in parts],
        }


def part_name(column: str, part: DatePart) -> str:
    return f"{column}.{part}"


def split_part(name: str) -> tuple[str, DatePart] | None:
    """Gives the date and the part, if the name has the form that `part_name` gives."""
    column, _, part = name.rpartition(".")
    return (column, cast(DatePart, part)) if column and part in get_args(DatePart) else None


def candidates(table: Table, choices: Choices) -> list[Column]:
    """Gives the columns that the spec allows as features, in the file's order."""
    for key in ("features", "exclude", "categorical"):
        require_columns(table, getattr(choices, key) or (), key)
    reserved, excluded = set(choices.reserved), set(choices.exclude)
    for name in choices.features or ():
        if name in reserved:
            detail = f'Column "{name}" has another role in the spec. Take it out of `features`.'
            raise Invalid("column_has_two_roles", detail, name)
    named = table.by_name if choices.features is None else set(choices.features)
    columns = [
        column
        for column in table.columns
        if column.name in named and column.name not in reserved and column.name not in excluded
    ]
    for key, names in choices.columns_by_field.items():
        require_columns(table, names, key)
        allowed = {column.name for column in columns} if names else ()
        for name in names:
            if name not in allowed:
                detail = (
                    f'`{key}` names "{name}", which is not a feature. Make it one, or take it out.'
                )
                raise Invalid("invalid_spec", detail, name)
            _check_type(table.by_name[name], key, choices)
    return columns


def _check_type(column: Column, key: str, choices: Choices) -> None:
    name, kind = column.name, column.type
    if kind == "text" or (kind == "number" and name in choices.categorical):
        kind = "category"
    if kind in (types := _TYPES.get(key, [kind])):
        return
    advice = "Take it out, or read the table with other `types`."
    if key == "reference_levels" and kind == "number":
        advice = "Take it out, or add it to `categorical`."
    elif key == "reference_levels" and kind == "boolean":
        if TRUTHS.get(str(choices.reference_levels[name]).lower()) is False:
            return
        advice = f'Its reference is false. For true, read the table with types="{name}:category".'
    detail = f'`{key}` is for a {" or a ".join(types)}, and "{name}" is a {kind}. {advice}'
    raise Invalid("invalid_spec", detail, name)


def require_columns(table: Table, names: Iterable[str], key: str) -> None:
    for name in names:
        if name not in table.by_name:
            near = get_close_matches(name[:100], list(table.by_name)[:2000], 1)
            advice = f'Did you mean "{near[0]}"?' if near else f"It has {listed(table.by_name)}."
            detail = f'`{key}` names "{name}", but the table has no such column. {advice}'
            raise Invalid("unknown_column", detail, name)
