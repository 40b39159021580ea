"""A table's parts as artefacts, and back."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from service.storage.artefacts import Artefact, Artefacts, open_artefacts
from service.storage.datasets import DatasetRecord
from service.tables.table import Part, Table

_LOCAL_WRITERS = 4


@dataclass(frozen=True)
class StoredPart:
    """Fetches a part when it is first loaded."""

    location: str
    artefact: Artefact
    timeout: int
    scratch: Path | None = None

    def __call__(self) -> Path | bytes:
        artefacts = open_artefacts(self.location, self.timeout)
        if self.scratch:
            return artefacts.as_file(self.artefact, self.scratch)
        return artefacts.read(self.artefact)

    def __reduce__(self) -> tuple[Any, ...]:
        # The scratch folder belongs to this process; a copy sent elsewhere reads into memory.
        return StoredPart, (self.location, self.artefact, self.timeout)


def write_table(artefacts: Artefacts, folder: str, table: Table, sha256: str) -> DatasetRecord:
    """Stores the table's parts. On a local disk, some are hashed while others are synced."""

    def write(number: int, part: Part) -> Artefact:
        return artefacts.put(f"{folder}/part-{number}.arrow", part.to_ipc())

    with ThreadPoolExecutor(_LOCAL_WRITERS if artefacts.root else 1) as writers:
        parts = writers.map(write, count(), table.parts)
        return DatasetRecord(sha256, table.describe(), list(parts))


def open_table(artefacts: Artefacts, dataset: DatasetRecord, scratch: Path) -> Table:
    sources = [
        StoredPart(artefacts.location, part, artefacts.timeout, scratch) for part in dataset.parts
    ]
    return Table.rebuild(dataset.layout, sources)
