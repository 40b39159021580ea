"""Datasets in the catalogue: each a description and a list of immutable Arrow parts."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import PureWindowsPath
from typing import Any

import orjson
import sqlalchemy as sa

from service.errors import Conflict
from service.storage import holdings, lookups
from service.storage.artefacts import Artefact
from service.storage.lookups import Retry, Row
from service.storage.schema import datasets, jobs, models, new_id, now

_LISTED = ("position", "id", "created_at", "rows", "column_count", "sha256")
_ORIGIN = ("name", "filename", "parent")


@dataclass(frozen=True)
class DatasetRecord:
    sha256: str
    layout: dict[str, Any]
    parts: Sequence[Artefact]
    id: str = field(default_factory=new_id)
    created_at: str = field(default_factory=now)
    name: str | None = None
    filename: str | None = None

    @property
    def rows(self) -> int:
        return sum(self.layout["part_rows"])

    @property
    def files(self) -> list[str]:
        """Gives each file that its rows came from: its hash, and then the sheet of a workbook."""
        return self.layout.get("files") or [file_key(self.sha256, self.layout["read"].get("sheet"))]

    @property
    def ancestry(self) -> list[str]:
        """Gives the ids of the datasets that it grew from, oldest first, and then its own."""
        return [*self.layout.get("ancestors", ()), self.id]

    def grew_from(self, dataset: str) -> bool:
        """Says whether this is that dataset, or was made by appending to it."""
        return dataset in self.ancestry


def file_key(sha256: str, sheet: str | None) -> str:
    return sha256 + (sheet or "")


def file_name(path: str | None) -> str | None:
    """Gives the last part of a path or a URI, without control characters."""
    last = PureWindowsPath(path or "").name  # It takes either kind of slash.
    return re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", "", last)[:255] or None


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
        "name": dataset.name,
        "filename": dataset.filename,
        "parent": dataset.layout.get("parent"),
    }
    db.execute(datasets.insert(), row | (asdict(retry) if retry else {}))
    holdings.hold(db, dataset.id, [part.key for part in dataset.parts])


def find(db: sa.Connection, dataset: str) -> DatasetRecord:
    return _record(lookups.by_id(db, datasets, dataset))


def exists(db: sa.Connection, dataset: str) -> bool:
    return db.scalar(sa.select(datasets.c.id).filter_by(id=dataset)) is not None


def latest_from(db: sa.Connection, dataset: str) -> DatasetRecord:
    """Finds the newest dataset that grew from this one, or else gives this one."""
    position = lookups.by_id(db, datasets, dataset, "position").position
    later = sa.select(datasets.c.id).where(
        datasets.c.position > position, datasets.c.parent.is_not(None)
    )
    appended = (find(db, each) for each in db.scalars(later.order_by(sa.desc("position"))).all())
    return next((each for each in appended if each.grew_from(dataset)), None) or find(db, dataset)


def made_earlier(db: sa.Connection, retry: Retry | None) -> DatasetRecord | None:
    row = lookups.earlier(db, datasets, retry)
    return _record(row) if row else None


def page(
    db: sa.Connection, limit: int, cursor: str | None, filters: dict[str, str]
) -> tuple[Sequence[Row], str | None]:
    return lookups.page(
        db, sa.select(*datasets.c[_LISTED + _ORIGIN]).filter_by(**filters), limit, cursor
    )


def require(db: sa.Connection, dataset: str, keep: bool) -> None:
    """Checks that a dataset exists. With `keep`, it will outlive the models trained on it."""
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


def delete_if_appended_and_unused(db: sa.Connection, dataset: str) -> None:
    parent = db.scalar(sa.select(datasets.c.parent).filter_by(id=dataset))
    if parent and not _first_user(db, dataset):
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
    identity = row.id, row.created_at, row.name, row.filename
    return DatasetRecord(row.sha256, orjson.loads(row.layout), parts, *identity)
