"""Lists the columns to which a spec gives a role."""

from collections.abc import Container

from api_schemas.options import CrossValidation
from api_schemas.specs import AnySpec
from service.errors import Invalid
from service.tables.table import Table
from service.terms.choices import require_columns


def roles(spec: AnySpec) -> list[tuple[str, str]]:
    """Returns the field and the column of each role."""
    cv = spec.cv
    others = {
        "weight": spec.weight,
        "offset": getattr(spec, "offset", None),
        "exposure": getattr(spec, "exposure", None),
        "event": getattr(spec, "event", None),
        "holdout.train_column": spec.holdout.train_column if spec.holdout else None,
        "holdout.group": spec.holdout.group if spec.holdout else None,
        "holdout.time": spec.holdout.time if spec.holdout else None,
        "cv.group": cv.group if cv else None,
        "cv.time": cv.time if cv else None,
    }
    named = [(field, name) for field, name in others.items() if name is not None]
    return [("target", name) for name in spec.targets] + named


def reserved(spec: AnySpec) -> list[str]:
    """Returns the columns that cannot be features. A time can, since new rows have one too."""
    return [name for field, name in roles(spec) if not field.endswith(".time")]


def with_holdout_like(cv: CrossValidation | None, spec: AnySpec) -> AnySpec:
    """A holdout that ignored the folds' groups or times would leak what they keep apart."""
    if cv is None or spec.holdout is None or spec.holdout.ways:
        return spec
    holdout = spec.holdout.model_copy(update={"group": cv.group, "time": cv.time})
    return spec.model_copy(update={"holdout": holdout})


def require_role(table: Table, name: str, field: str, targets: Container[str]) -> None:
    """The column must be there and sound, and be a target only if that is its role."""
    require_columns(table, [name], field)
    table.require([name])
    if name in targets:
        detail = (
            f'Column "{name}" is a target, and `{field}` names it again. Remove one of the two.'
        )
        raise Invalid("column_has_two_roles", detail, name)
