"""The columns to which a spec gives a role."""

from collections.abc import Container

from api_schemas.specs import AnySpec
from service.errors import Invalid
from service.tables.encoding.choices import require_columns
from service.tables.table import Table


def roles(spec: AnySpec) -> list[tuple[str, str]]:
    """The columns with a role, each after the field that names it."""
    cv = getattr(spec, "cv", None)
    others = {
        "weight": spec.weight,
        "offset": getattr(spec, "offset", None),
        "holdout.train_column": spec.holdout.train_column if spec.holdout else None,
        "cv.group": cv and cv.group,
        "cv.time": cv and cv.time,
    }
    named = [(field, name) for field, name in others.items() if name is not None]
    return [("target", name) for name in spec.targets] + named


def reserved(spec: AnySpec) -> list[str]:
    """The columns that cannot be features. A time can, since new rows have one too."""
    return [name for field, name in roles(spec) if field != "cv.time"]


def require_role(table: Table, name: str, field: str, targets: Container[str]) -> None:
    """The column must be there and sound, and be a target only if that is its role."""
    require_columns(table, [name], field)
    table.require([name])
    if name in targets:
        detail = f'Column "{name}" is a target, and `{field}` names it again. Keep one use.'
        raise Invalid("column_has_two_roles", detail, name)
