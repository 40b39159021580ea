"""Stored things as the JSON that callers see."""

from typing import NamedTuple

from api_schemas.datasets import Dataset
from service.storage.datasets import DatasetRecord


class Stored(NamedTuple):
    id: str
    document: bytes


def merged(first: bytes, second: bytes) -> bytes:
    """Two JSON objects as one, without parsing either."""
    return b"%s,%s" % (memoryview(first)[:-1], memoryview(second)[1:])


def dataset_document(dataset: DatasetRecord) -> Stored:
    layout = dataset.layout
    fields = {"rows": dataset.rows, "warnings": layout["notices"], **layout, **vars(dataset)}
    document = Dataset.model_validate(fields).model_dump_json(exclude_none=True)
    return Stored(dataset.id, document.encode())
