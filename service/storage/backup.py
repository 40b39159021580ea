"""Backup and restore: one consistent, checked copy from a store of either kind to an empty one."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import orjson
import sqlalchemy as sa

from service.errors import Conflict, NotFound, RiataError
from service.settings import Settings
from service.storage import jobs, migrating, schema
from service.storage.artefacts import Artefact, Damaged, digest, sync
from service.storage.store import (
    ARTEFACTS_FOLDER,
    CATALOGUE_FILE,
    MANIFEST_FILE,
    UNFINISHED_FILE,
    Store,
    require_finished,
)

# Leases and the trash belong to the source's own processes and files.
_NOT_COPIED = (schema.runners, schema.trash, schema.revision)
_ROWS_AT_ONCE = 100
_UNFINISHED_TEXT = (
    "A backup or restore into this folder is under way or broke off. Do not use it.\n"
)


def back_up(settings: Settings, folder: Path) -> list[str]:
    """Copies a service's storage, running or not, to a new data folder.

    The copy keeps the source's revision of the schema, so the version that wrote the source can
    restore it. The result lists the files that the source has lost or holds damaged.
    """
    if not settings.database_url:
        _require_data_folder(settings.data_dir)
    with closing(Store(settings)) as source:
        if not (revision := source.database.ask(migrating.current_revision)):
            raise NotFound("no_catalogue", "The database holds no catalogue. Check its URL.")
        with _filling(_embedded(settings, folder), revision) as (target, scratch):
            damaged = _copy(source, target, scratch, allow_damaged=True)
            target.close()  # which folds SQLite's log into the file
            manifest = {"catalogue_sha256": digest(folder / CATALOGUE_FILE), "damaged": damaged}
            (folder / MANIFEST_FILE).write_bytes(orjson.dumps(manifest))
            sync(folder / MANIFEST_FILE)
    return damaged


def restore(settings: Settings, folder: Path, allow_damaged: bool = False) -> list[str]:
    """Copies a backup into a service's empty storage, and leaves the backup as it is.

    A backup with missing or damaged files is refused, unless `allow_damaged`; the result then
    lists them.
    """
    _require_data_folder(folder)
    with (
        tempfile.TemporaryDirectory() as name,
        closing(_open(settings, folder, Path(name))) as source,
    ):
        # Without a manifest, an empty catalogue is the only trace of a backup that broke off.
        if not (folder / MANIFEST_FILE).exists() and source.database.ask(_is_empty):
            raise _incomplete(folder, "its catalogue is empty, as when a backup breaks off")
        if not allow_damaged and (damaged := _damaged(source, Path(name))):
            raise _refusal(damaged)
        with _filling(settings) as (target, scratch):
            return _copy(source, target, scratch, allow_damaged)


def _embedded(settings: Settings, folder: Path, artefacts: Path | None = None) -> Settings:
    place = {"data_dir": folder.resolve(), "database_url": None}
    return settings.model_copy(update=place | {"artefacts_url": artefacts and str(artefacts)})


def _require_data_folder(folder: Path) -> None:
    require_finished(folder)
    if not (folder / CATALOGUE_FILE).is_file():
        raise NotFound(
            "no_catalogue", f"{folder} is not a data folder: it has no {CATALOGUE_FILE}."
        )


def _open(settings: Settings, folder: Path, scratch: Path) -> Store:
    """Opens the backup's files, under a checked and migrated copy of its catalogue."""
    for name in (CATALOGUE_FILE, f"{CATALOGUE_FILE}-wal"):
        with suppress(FileNotFoundError):
            shutil.copyfile(folder / name, scratch / name)
    damage = _incomplete(folder, "its catalogue is damaged")
    store = Store(_embedded(settings, scratch, folder / ARTEFACTS_FOLDER))
    try:
        if (manifest := folder / MANIFEST_FILE).exists():
            recorded = orjson.loads(manifest.read_bytes())["catalogue_sha256"]
            if digest(scratch / CATALOGUE_FILE) != recorded:
                raise damage
        with store.database.read() as db:
            if db.exec_driver_sql("PRAGMA integrity_check").scalar() != "ok":
                raise damage
    except orjson.JSONDecodeError:
        raise _incomplete(folder, f"its {MANIFEST_FILE} is damaged") from None
    except sa.exc.DatabaseError:
        raise damage from None
    store.migrate()
    return store


def _incomplete(folder: Path, fault: str) -> Conflict:
    detail = f"The backup {folder} is incomplete: {fault}. Use another backup."
    return Conflict("incomplete_backup", detail)


@contextmanager
def _filling(settings: Settings, revision: str = "head") -> Iterator[tuple[Store, Path]]:
    """An empty store and a scratch folder. The store is marked unfinished until the block ends."""
    folder, marker = settings.data_dir, settings.data_dir / UNFINISHED_FILE
    with closing(Store(settings)) as target:
        target.database.ask(_require_empty)
        marker.write_text(_UNFINISHED_TEXT)
        sync(folder)
        target.migrate(revision)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            yield target, Path(scratch)
    marker.unlink()
    sync(folder)


def _copy(source: Store, target: Store, scratch: Path, allow_damaged: bool) -> list[str]:
    """Files first and rows last, so that a copy that breaks off shows nothing."""
    copied: set[str] = set()
    while True:
        with source.database.snapshot() as snapshot:
            files = _files(snapshot)
            held = set(files)
            for key in held - copied:
                with suppress(Damaged):
                    source.artefacts.copy_to(target.artefacts, files[key], scratch)
                    copied.add(key)
            if held - copied - source.database.ask(_held):
                continue  # one was deleted under us, so catch up from a later moment
            if (damaged := sorted(held - copied)) and not allow_damaged:
                raise _refusal(damaged)
            target.artefacts.delete(copied - held)
            target.database.change(_copy_rows, snapshot)
            return damaged


def _damaged(backup: Store, scratch: Path) -> list[str]:
    """Reads every file, so that a refusal comes before the target is touched."""
    damaged = []
    for artefact in backup.database.ask(_files).values():
        try:
            backup.artefacts.as_file(artefact, scratch)
        except Damaged:
            damaged.append(artefact.key)
    return sorted(damaged)


def _refusal(damaged: list[str]) -> RiataError:
    return Conflict(
        "incomplete_backup",
        f"The backup is incomplete. These files are missing or damaged: {', '.join(damaged)}. "
        "Use another backup, or add --allow-damaged to restore the rest.",
    )


def _copy_rows(db: sa.Connection, snapshot: sa.Connection) -> None:
    _require_empty(db)
    targets = {table.name: table for table in _tables(db)}
    for table in _tables(snapshot):
        # Positions are left for the target to number, which keeps PostgreSQL's sequences right.
        columns = [column for column in table.c if column.name != "position"]
        query = sa.select(*columns).order_by(*table.primary_key)
        rows = snapshot.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)).mappings()
        for batch in rows.partitions():
            db.execute(targets[table.name].insert(), [dict(row) for row in batch])
    for runner in {job.runner for job in jobs.unfinished(db) if job.runner}:
        jobs.hand_on(db, runner, crashed=False)


def _tables(db: sa.Connection) -> list[sa.Table]:
    """The tables to copy, as this catalogue has them: it may be of an earlier revision."""
    names = {table.name for table in schema.metadata.sorted_tables if table not in _NOT_COPIED}
    found = sa.MetaData()
    found.reflect(db, only=lambda name, _: name in names)
    return found.sorted_tables


def _held(db: sa.Connection) -> set[str]:
    return set(db.scalars(sa.select(schema.holdings.c.key)))


def _files(db: sa.Connection) -> dict[str, Artefact]:
    """Every file that the catalogue needs, by key, with the hash recorded when it was written."""
    hashes: dict[str, str] = {}
    for table in (schema.models, schema.derivations):
        hashes.update(iter(db.execute(sa.select(*table.c["key", "sha256"]))))
    for parts in db.scalars(sa.select(schema.datasets.c.parts)):
        hashes.update(orjson.loads(parts))
    uploads = sa.select(schema.holdings.c.key, schema.jobs.c.work)
    for key, work in db.execute(uploads.where(schema.holdings.c.holder == schema.jobs.c.id)):
        hashes[key] = orjson.loads(work)["sha256"]
    return {key: Artefact(key, hashes[key]) for key in _held(db)}


def _is_empty(db: sa.Connection) -> bool:
    if not migrating.current_revision(db):
        return True
    return not any(db.execute(table.select().limit(1)).first() for table in _tables(db))


def _require_empty(db: sa.Connection) -> None:
    if not _is_empty(db):
        raise Conflict("not_empty", "The target holds data already. Choose an empty one.")
