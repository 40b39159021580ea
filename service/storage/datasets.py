"""Datasets in the catalogue: each a description and a list of immutable Arrow parts."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import orjson
import sqlalchemy as sa

from service.errors import Conflict
from service.storage import holdings, lookups
from service.storage.artefacts import Artefact
from service.storage.lookups import Retry, Row
from service.storage.schema import datasets, jobs, models, new_id, now

_LISTED = ("position", "id", "created_at", "rows", "column_count", "sha256")


@dataclass(frozen=True)
class DatasetRecord:
    sha256: str
    layout: dict[str, Any]
    parts: Sequence[Artefact]
    id: str = field(default_factory=new_id)
    created_at: str = field(default_factory=now)

    @property
    def rows(self) -> int:
        return sum(self.layout["part_rows"])

    @property
    def files(self) -> list[str]:
        """Each file that its rows came from: its hash, and then the sheet of a workbook."""
        return self.layout.get("files") or [file_key(self.sha256, self.layout["read"].get("sheet"))]

    def grew_from(self, dataset: str) -> bool:
        """Whether this is that dataset, or was made by appending to it."""
        return dataset in (self.id, *self.layout.get("ancestors", ()))


def file_key(sha256: str, sheet: str | None) -> str:
    return sha256 + (sheet or "")


def add(db: sa.Connection, dataset: DatasetRecord, kept: bool, retry: Retry | None = None) -> None:
    row = {
        "id": dataset.id,
        "created_at": dataset.created_at,
        "rows": dataset.rows,
        "column_count": len(dataset.layout["columns"]),
        "sha256": dataset.sha256,
        "kept": kept,
        "parts": orjson.dumps([tuple(part) for part in dataset.parts]),
        "layout": orjson.dumps(dataset.layout),
    }
    db.execute(datasets.insert(), row | (asdict(retry) if retry else {}))
    holdings.hold(db, dataset.id, [part.key for part in dataset.parts])


def find(db: sa.Connection, dataset: str) -> DatasetRecord:
    return _record(lookups.by_id(db, datasets, dataset))


def made_earlier(db: sa.Connection, retry: Retry | None) -> DatasetRecord | None:
    row = lookups.earlier(db, datasets, retry)
    return _record(row) if row else None


def page(db: sa.Connection, limit: int, cursor: str | None) -> tuple[Sequence[Row], str | None]:
    return lookups.page(db, sa.select(*datasets.c[_LISTED]), limit, cursor)


def require(db: sa.Connection, dataset: str, keep: bool) -> None:
    """With `keep`, a dataset that came with a training request now outlives its models."""
    if not lookups.by_id(db, datasets, dataset, "kept").kept and keep:
        db.execute(datasets.update().where(datasets.c.id == dataset).values(kept=True))


def delete(db: sa.Connection, dataset: str) -> None:
    lookups.by_id(db, datasets, dataset, "id")
    if user := _first_user(db, dataset):
        raise Conflict("dataset_in_use", f'The dataset "{dataset}" is in use by {user}')
    _remove(db, dataset)


def delete_if_abandoned(db: sa.Connection, dataset: str) -> None:
    if not lookups.by_id(db, datasets, dataset, "kept").kept and not _first_user(db, dataset):
        _remove(db, dataset)


def _first_user(db: sa.Connection, dataset: str) -> str | None:
    if model := db.scalar(sa.select(models.c.id).where(models.c.dataset == dataset).limit(1)):
        return f'the model "{model}". Delete its models first: GET /models?dataset={dataset}.'
    unfinished = (jobs.c.dataset == dataset) & jobs.c.finished_at.is_(None)
    if job := db.scalar(sa.select(jobs.c.id).where(unfinished).limit(1)):
        return f'the job "{job}". Cancel that job first.'
    return None


def _remove(db: sa.Connection, dataset: str) -> None:
    db.execute(datasets.delete().where(datasets.c.id == dataset))
    holdings.release(db, dataset)


def _record(row: Row) -> DatasetRecord:
    parts = [Artefact(*part) for part in orjson.loads(row.parts)]
    return DatasetRecord(row.sha256, orjson.loads(row.layout), parts, row.id, row.created_at)
