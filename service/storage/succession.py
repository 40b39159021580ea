"""Decides whether a model may replace another, under an alias or as a name's newest version."""

from typing import Any

import orjson
import sqlalchemy as sa

from service.errors import Conflict, NotFound
from service.storage import datasets, models
from service.storage.models import ModelRecord
from service.wording import listed


def newest(db: sa.Connection, name: str | None) -> ModelRecord | None:
    try:
        return models.find(db, name) if name else None
    except NotFound:
        return None


def change_of_answer(old_overview: bytes, new_overview: bytes) -> str | None:
    """Says how the new model's predictions mean something else, if they do.

    A further class is no such change, since every old label keeps its meaning.
    """
    (old_targets, old_classes), (targets, classes) = map(_answer, (old_overview, new_overview))
    if targets != old_targets:
        return f"predicts {listed(targets)} in place of {listed(old_targets)}"
    if bool(classes) != bool(old_classes) or not set(old_classes) <= set(classes):
        new, old = (
            f"the labels {', '.join(labels[:10])}" if labels else "a number"
            for labels in (classes, old_classes)
        )
        return f"answers with {new} in place of {old}"
    old, new = map(_estimate, (old_overview, new_overview))
    return None if old == new else f"answers with {new} in place of {old}"


def require_newest_rows(db: sa.Connection, name: str | None, dataset_id: str) -> None:
    """Refuses a refresh that would take from a name the rows of its newest version."""
    if not (model := newest(db, name)):
        return
    dataset = datasets.find(db, dataset_id)
    if dataset.grew_from(model.dataset):
        return
    if not set(datasets.find(db, model.dataset).files) <= set(dataset.files):
        raise Conflict(
            "newer_rows_dropped",
            f"The newest version, {name}:{model.version}, was trained on rows that this dataset "
            f"lacks, and the refresh would replace it without them. Append to its dataset, "
            f'{model.dataset}, and refresh "{name}"; or send "force": true to leave them out.',
        )


def _answer(overview: bytes) -> tuple[list[str], list[str]]:
    """The targets, and any labels as JSON, in which 1, "1" and true all differ."""
    fields = orjson.loads(overview)
    target: Any = fields["spec"]["target"]
    labels = fields["metrics"]["train"].get("classes", ())
    targets = target if isinstance(target, list) else [target]
    return targets, [orjson.dumps(label).decode() for label in labels]


def _estimate(overview: bytes) -> str:
    """What a predicted number stands for. Medians and robust means can stand in for a mean."""
    spec = orjson.loads(overview)["spec"]
    if spec.get("event"):
        return "a relative hazard"
    quantile = spec.get("quantile", 0.5)
    return "a typical value" if quantile == 0.5 else f"the {quantile:g} quantile"
