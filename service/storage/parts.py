"""A table's parts as artefacts, and back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from service.storage.artefacts import Artefact, Artefacts, open_artefacts
from service.storage.datasets import DatasetRecord
from service.tables.table import Table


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
    parts = [
        artefacts.put(f"{folder}/part-{number}.arrow", part.to_ipc())
        for number, part in enumerate(table.parts)
    ]
    return DatasetRecord(sha256, table.describe(), parts)


def open_table(artefacts: Artefacts, dataset: DatasetRecord, scratch: Path) -> Table:
    sources = [
        StoredPart(artefacts.location, part, artefacts.timeout, scratch) for part in dataset.parts
    ]
    return Table.rebuild(dataset.layout, sources)
