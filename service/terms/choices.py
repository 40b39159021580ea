"""What a spec asks of the encoding, checked against a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from api_schemas.datasets import Column
from service.errors import Invalid
from service.tables.table import Table


@dataclass(frozen=True)
class Choices:
    """The fields of a spec that decide a model's terms."""

    features: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    reserved: Sequence[str] = ()  # columns with another role: target, weight, group and so on
    time: str | None = None  # orders the folds, so it is no mere counter, whatever its name
    categorical: Sequence[str] = ()
    degree: int = 1
    interaction_only: bool = False
    reference_levels: bool = False  # each category has one level with no term
    intercept: bool = True
    centre_powers: bool = False  # sound only where a change of basis leaves the fit alone
    weight: str | None = None

    @property
    def named(self) -> set[str]:
        """The columns that the spec names as features, which are never screened out."""
        return {*(self.features or ()), *self.categorical}


def candidates(table: Table, choices: Choices) -> list[Column]:
    """The columns that the spec allows as features, in the file's order."""
    for field in ("features", "exclude", "categorical"):
        require_columns(table, getattr(choices, field) or (), field)
    reserved, excluded = set(choices.reserved), set(choices.exclude)
    for name in choices.features or ():
        if name in reserved:
            detail = f'Column "{name}" has another role in the spec. Take it out of `features`.'
            raise Invalid("column_has_two_roles", detail, name)
    named = table.by_name if choices.features is None else set(choices.features)
    return [
        column
        for column in table.columns
        if column.name in named and column.name not in reserved and column.name not in excluded
    ]


def require_columns(table: Table, names: Iterable[str], field: str) -> None:
    for name in names:
        if name not in table.by_name:
            near = get_close_matches(name[:100], list(table.by_name)[:2000], 1)
            advice = f'Did you mean "{near[0]}"?' if near else f"It has {listed(table.by_name)}."
            detail = f'`{field}` names "{name}", but the table has no such column. {advice}'
            raise Invalid("unknown_column", detail, name)


def listed(names: Iterable[str], most: int = 10) -> str:
    every = list(names)
    shown = ", ".join(f'"{name}"' for name in every[:most])
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"
