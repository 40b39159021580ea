"""Stored things as the JSON that callers see."""

from typing import Any, NamedTuple

import orjson

from api_schemas.datasets import Column, Dataset
from service.storage.datasets import DatasetRecord

# The first of these that a model has stands for it in a list. Under squared error, D² is R².
_OF_SQUARED_ERROR = {"auc": "AUC", "accuracy": "accuracy", "r2": "R²", "d2": "R²", "mse": "MSE"}
_OF_A_FAMILY = {"auc": "AUC", "concordance": "concordance", "d2": "D²", "deviance": "deviance"}
_COLUMN_DEFAULTS = Column(name="", type="number").model_dump(mode="json", exclude_none=True)


class Stored(NamedTuple):
    id: str
    document: bytes


def merged(first: bytes, second: bytes) -> bytes:
    """Two JSON objects as one, without parsing either."""
    return b"%s,%s" % (memoryview(first)[:-1], memoryview(second)[1:])


def validated_score(overview: dict[str, Any]) -> dict[str, Any] | None:
    """Picks one figure from rows that the model was not fitted to, for a list to show."""
    is_gaussian = overview["spec"].get("family") in (None, "gaussian")
    labels = _OF_SQUARED_ERROR if is_gaussian else _OF_A_FAMILY
    for source in ("holdout", "cv"):
        metrics = overview["metrics"].get(source) or {}
        for metric, label in labels.items():
            if metrics.get(metric) is not None:
                if source == "cv" and overview["spec"].get("target_transform"):
                    label = f"log-scale {label}"
                return {
                    "source": source,
                    "metric": metric,
                    "label": label,
                    "value": metrics[metric],
                }
    return None


def dataset_document(dataset: DatasetRecord) -> Stored:
    layout = dataset.layout
    fields = {"rows": dataset.rows, "warnings": layout["notices"], **layout, **vars(dataset)}
    document = Dataset.model_validate(fields | {"columns": []}).model_dump(
        mode="json", exclude_none=True
    )
    # The columns were stored as JSON, less their defaults. Validating 200,000 would take a second.
    document["columns"] = [_COLUMN_DEFAULTS | column for column in layout["columns"]]
    return Stored(dataset.id, orjson.dumps(document))
