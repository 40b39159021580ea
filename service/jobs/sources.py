"""Where a task finds its table, and an order for a model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import orjson

from api_schemas.datasets import ReadOptions
from api_schemas.specs import AnySpec, SpecDocument
from service.storage.artefacts import Artefact


@dataclass(frozen=True)
class Upload:
    """A file yet to be read: in memory, in scratch, or stored for a job that may run elsewhere."""

    content: bytes | Path | Artefact
    options: ReadOptions
    sha256: str


@dataclass(frozen=True)
class Reference:
    """Files that a worker fetches, if the operator's roots allow it."""

    uri: str
    options: ReadOptions


@dataclass(frozen=True)
class StoredDataset:
    id: str


Source = Upload | StoredDataset


@dataclass(frozen=True)
class TrainingOrder:
    spec: AnySpec
    source: Source
    keep_dataset: bool = True  # a dataset that a caller has named by its id outlives its models
    refreshes: str | None = None  # the id of a model of this spec on the dataset's earlier rows
    force: bool = False  # a refresh may leave out rows that its name's newest version has

    def to_json(self) -> bytes:
        """Without an upload's content: the same order and file always give the same text."""
        order = {"spec": self.spec.model_dump(mode="json")}
        if isinstance(self.source, StoredDataset):
            asked = {"refreshes": self.refreshes, "force": self.force}
            refreshes = {name: value for name, value in asked.items() if value}
            return orjson.dumps(order | {"dataset": self.source.id} | refreshes)
        read = self.source.options.model_dump(mode="json", exclude_none=True)
        return orjson.dumps(order | {"sha256": self.source.sha256, "read": read})

    @classmethod
    def from_json(cls, text: bytes, upload_key: str | None) -> Self:
        order = orjson.loads(text)
        spec = SpecDocument.model_validate(order["spec"]).root
        if upload_key is None:
            refreshes, force = order.get("refreshes"), order.get("force", False)
            return cls(spec, StoredDataset(order["dataset"]), refreshes=refreshes, force=force)
        file = Artefact(upload_key, order["sha256"])
        return cls(spec, Upload(file, ReadOptions.model_validate(order["read"]), file.sha256))
