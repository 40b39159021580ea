"""Matches the column names in a spec to those of the table."""

from typing import Any, TypeVar

from pydantic import BaseModel

from api_schemas.options import Options
from service.tables.reading.names import match_names
from service.tables.table import Table

Asked = TypeVar("Asked", bound=BaseModel)

# The fields, of a spec or of an object within it, that name columns.
_NAMING = frozenset(
    {"target", "features", "exclude", "categorical", "weight", "offset", "exposure", "event"}
    | {"bounds", "penalty_factors", "train_column", "group", "time"}
    | {"splines", "date_parts", "monotone", "reference_levels"}
)


def resolve_columns(asked: Asked, table: Table) -> Asked:
    """Ignores case and spaces where just one column fits. Other names stay, to be refused."""
    changes: dict[str, Any] = {}
    for field, value in asked:
        if isinstance(value, Options):
            changes[field] = resolve_columns(value, table)
        elif field == "groups" and isinstance(value, dict):
            changes[field] = {group: _matched_names(names, table) for group, names in value.items()}
        elif field == "interactions" and isinstance(value, list):
            changes[field] = [_matched_names(pair, table) for pair in value]
        elif value and value is not True and field in _NAMING:
            changes[field] = _matched_names(value, table)
    return asked.model_copy(update=changes)


def _matched_names(given: str | list[str] | dict[str, Any], table: Table) -> Any:
    names = [given] if isinstance(given, str) else given
    matches = match_names(table.by_name, names)
    spelt = [matches.get(name, name) for name in names]
    if isinstance(given, dict):
        return dict(zip(spelt, given.values(), strict=True))
    return spelt[0] if isinstance(given, str) else spelt
