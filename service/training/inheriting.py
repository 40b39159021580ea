"""Makes a refit or a refresh keep the features and the holdout of its model."""

from typing import Any

from api_schemas.specs import AnySpec
from service.terms.counters import may_count_rows
from service.training.families import as_stored
from service.training.roles import reserved


def with_features_of(description: dict[str, Any], spec: AnySpec) -> AnySpec:
    """Returns a spec that has the model's own features, whatever a fresh screening would say."""
    spec = as_stored(spec)
    features, cv = description["features"], description["spec"].get("cv") or {}
    if spec.holdout and not spec.holdout.ways and (cv.get("group") or cv.get("time")):
        # It was stored before a holdout followed the folds, and its rows must not move.
        spec = spec.model_copy(update={"holdout": spec.holdout.model_copy(update={"by_row": True})})
    if spec.features is not None:
        return spec
    terms = next(iter(description.get("outputs", {"": description}).values()))["coefficients"]
    if any(name in terms and may_count_rows(name) for name in features):
        return spec.model_copy(update={"features": features})
    settled = {None, *features, *spec.exclude, *reserved(spec)}
    unused = [name for name in (cv.get("group"), cv.get("time")) if name not in settled]
    return spec.model_copy(update={"exclude": [*spec.exclude, *unused]})
