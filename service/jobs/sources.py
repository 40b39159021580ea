"""The places where a task finds its table, and the request for a model."""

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
    filename: str | None = None


@dataclass(frozen=True)
class DatasetUri:
    """Files that a worker fetches, if the operator's roots allow it."""

    uri: str
    options: ReadOptions


@dataclass(frozen=True)
class StoredDataset:
    id: str


Source = Upload | StoredDataset


@dataclass(frozen=True)
class TrainingRequest:
    spec: AnySpec
    source: Source
    keep_dataset: bool = True  # a dataset that a caller has named by its id outlives its models
    refreshes: str | None = None  # the id of a model of this spec on the dataset's earlier rows
    force: bool = False  # a refresh may leave out rows that its name's newest version has
    path_of: str | None = None  # the id of the model on whose path this one lies

    def to_json(self) -> bytes:
        """Gives what a queued job stores. It leaves out an upload's content, but has its hash."""
        request = {"spec": self.spec.model_dump(mode="json")}
        if isinstance(self.source, StoredDataset):
            asked = {"refreshes": self.refreshes, "force": self.force, "path_of": self.path_of}
            given = {name: value for name, value in asked.items() if value}
            return orjson.dumps(request | {"dataset": self.source.id} | given)
        read = self.source.options.model_dump(mode="json", exclude_none=True)
        named = {"filename": self.source.filename} if self.source.filename else {}
        return orjson.dumps(request | {"sha256": self.source.sha256, "read": read} | named)

    @classmethod
    def from_json(cls, text: bytes, upload_key: str | None) -> Self:
        request = orjson.loads(text)
        spec = SpecDocument.model_validate(request["spec"]).root
        if upload_key is None:
            given = {
                key: request[key] for key in request.keys() & {"refreshes", "force", "path_of"}
            }
            return cls(spec, StoredDataset(request["dataset"]), **given)
        file = Artefact(upload_key, request["sha256"])
        options = ReadOptions.model_validate(request["read"])
        return cls(spec, Upload(file, options, file.sha256, request.get("filename")))
