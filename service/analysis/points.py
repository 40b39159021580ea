"""Writes the spec of another point on a stored model's path."""

from typing import Any

from api_schemas.models import Overview
from api_schemas.paths import PathPoint
from api_schemas.specs import SPEC_TYPES, AnySpec, Capped, Stepwise
from service.errors import Invalid
from service.training.families import as_stored


def why_no_path(spec: AnySpec) -> str | None:
    if spec.type != "gam":
        return None
    return (
        "A `gam` chooses its own terms and a smoothness for each, so it has no one alpha and no "
        "path. Ask for its `effects`, or train `lasso-cv` with `splines`."
    )


def require_path(spec: AnySpec) -> None:
    if reason := why_no_path(spec):
        raise Invalid("no_path", reason)


def spec_at(model: Overview, point: PathPoint) -> AnySpec:
    """Trained on the model's dataset, this spec gives the model at `point`."""
    spec = as_stored(model.spec)
    require_path(spec)
    fields: dict[str, Any] = spec.model_dump() | {"name": point.name}
    if point.max_features is not None:
        if not isinstance(spec, Capped):
            raise _off_the_path(spec, "max_features", "Give an `alpha`, or train a lasso.")
        fields["max_features"] = point.max_features
    if point.steps is not None:
        if not isinstance(spec, Stepwise):
            raise _off_the_path(spec, "steps", "Give an `alpha`.")
        fields |= {"max_iter": point.steps, "max_features": point.max_features}
        fields |= {"alpha": None, "cv": None, "criterion": None}
    if point.alpha is not None:
        if isinstance(spec, Stepwise) and spec.type != "lars":
            raise _off_the_path(spec, "alpha", "Give `steps` or `max_features`.")
        fields |= {"alpha": point.alpha, "l1_ratio": model.l1_ratio, "relax": model.relax}
        fields |= {"cv": None, "criterion": None}
        fields["type"] = "ridge" if spec.type in ("ols", "glm") else spec.type.removesuffix("-cv")
    kind = SPEC_TYPES[fields["type"]]
    return kind.model_validate({key: fields[key] for key in fields.keys() & kind.model_fields})


def _off_the_path(spec: AnySpec, field: str, advice: str) -> Invalid:
    return Invalid("invalid_spec", f"`{field}` names no point on a path of `{spec.type}`. {advice}")
