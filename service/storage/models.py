"""The registry: models, their names and versions, and what a reference to one means."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import orjson
import sqlalchemy as sa

from service.errors import Conflict
from service.storage import datasets, holdings, lookups
from service.storage.artefacts import Artefact
from service.storage.documents import merged, validated_score
from service.storage.lookups import Row
from service.storage.schema import aliases, models, names, new_id, now, revision

_REFERENCE = re.compile(r"(?P<name>[^:@\0]+)(:(?P<version>[0-9]{1,9})|@(?P<alias>[^:@\0]+))?")
_RECORD = sa.select(*(column for column in models.c if column.name != "overview"))


@dataclass(frozen=True)
class ModelRecord:
    id: str
    name: str | None
    version: int | None
    created_at: str
    dataset: str
    file: Artefact
    lineage: bytes | None = None  # JSON

    def document(self, description: bytes, **extra: Any) -> bytes:
        """The model as JSON. The description, rendered once at training, is not parsed again."""
        identity = vars(self) | {"report": f"/models/{self.id}/report"} | extra
        del identity["file"]
        if lineage := identity.pop("lineage"):
            identity["lineage"] = orjson.Fragment(lineage)
        return merged(orjson.dumps(identity), description)


def add(
    db: sa.Connection,
    name: str | None,
    dataset: str,
    file: Artefact,
    overview: bytes,
    lineage: bytes | None = None,
) -> ModelRecord:
    version = _next_version(db, name) if name else None
    row: dict[str, Any] = {"name": name, "version": version, "dataset": dataset}
    row |= {"id": new_id(), "created_at": now(), "lineage": lineage}
    db.execute(models.insert(), row | file._asdict() | {"overview": overview})
    holdings.hold(db, row["id"], [file.key])
    if name:
        announce_change(db)
    return ModelRecord(**row, file=file)


def find(db: sa.Connection, reference: str) -> ModelRecord:
    """Finds a model by id, `name` (its newest version), `name:version` or `name@alias`."""
    if parts := _REFERENCE.fullmatch(reference):
        for query in _readings(**parts.groupdict()):
            if row := db.execute(query).first():
                return _record(row)
    raise lookups.not_found("model", reference)


def overview(db: sa.Connection, model: str) -> bytes:
    return lookups.by_id(db, models, model, "overview").overview


def page(
    db: sa.Connection, limit: int, cursor: str | None, filters: dict[str, str]
) -> tuple[list[bytes], str | None]:
    rows, following = lookups.page(db, models.select().filter_by(**filters), limit, cursor)
    return list(map(_summary, rows)), following


def delete(db: sa.Connection, reference: str) -> None:
    model = find(db, reference)
    if alias := db.scalar(sa.select(aliases.c.alias).where(aliases.c.model == model.id).limit(1)):
        raise Conflict(
            "model_in_use",
            f'The alias "{alias}" points to {model.name}:{model.version}. Move it to another '
            f"version, or DELETE /models/{model.name}/aliases/{alias}.",
        )
    db.execute(models.delete().where(models.c.id == model.id))
    holdings.release(db, model.id)
    datasets.delete_if_abandoned(db, model.dataset)
    announce_change(db)


def announce_change(db: sa.Connection) -> None:
    db.execute(revision.update().values(number=revision.c.number + 1))


def changes(db: sa.Connection) -> int:
    return db.execute(revision.select()).scalar_one()


def _readings(name: str, version: str | None, alias: str | None) -> Sequence[sa.Select[Any]]:
    if alias:
        return [_RECORD.join(aliases).where(aliases.c.name == name, aliases.c.alias == alias)]
    named = _RECORD.where(models.c.name == name)
    if version:
        return [named.where(models.c.version == int(version))]
    return [_RECORD.where(models.c.id == name), named.order_by(models.c.version.desc()).limit(1)]


def _next_version(db: sa.Connection, name: str) -> int:
    # Two statements, since SQLite has RETURNING only from 3.35. Writers take turns.
    if last := db.scalar(sa.select(names.c.last_version).where(names.c.name == name)):
        db.execute(names.update().where(names.c.name == name).values(last_version=last + 1))
        return last + 1
    db.execute(names.insert(), {"name": name, "last_version": 1})
    return 1


def _summary(row: Row) -> bytes:
    validated = validated_score(orjson.loads(row.overview))
    return _record(row).document(row.overview, lineage=None, validated=validated)


def _record(row: Row) -> ModelRecord:
    file = Artefact(row.key, row.sha256)
    return ModelRecord(
        row.id, row.name, row.version, row.created_at, row.dataset, file, row.lineage
    )
