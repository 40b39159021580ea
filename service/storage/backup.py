"""Backup and restore: one consistent copy from a store of either kind to an empty one."""

import tempfile
from pathlib import Path

import sqlalchemy as sa

from service.errors import Conflict, NotFound
from service.settings import Settings
from service.storage import jobs, schema
from service.storage.store import CATALOGUE_FILE, Store

# Leases and the trash belong to the source's own processes and files.
_COPIED = [
    table
    for table in schema.metadata.sorted_tables
    if table not in (schema.runners, schema.trash, schema.revision)
]
_ROWS_AT_ONCE = 100


def back_up(settings: Settings, folder: Path) -> list[str]:
    """Copy a service's storage, running or not, to a new data folder. Gives any keys missing."""
    if not settings.database_url:
        _require_catalogue(settings.data_dir)
    return _copy(Store(settings), _embedded(settings, folder), folder)


def restore(settings: Settings, folder: Path) -> list[str]:
    """Copy a data folder into a service's empty storage. Gives any keys missing."""
    _require_catalogue(folder)
    source = _embedded(settings, folder)
    source.database.migrate()
    return _copy(source, Store(settings), settings.data_dir)


def _embedded(settings: Settings, folder: Path) -> Store:
    place = {"data_dir": folder.resolve(), "database_url": None, "artefacts_url": None}
    return Store(settings.model_copy(update=place))


def _require_catalogue(folder: Path) -> None:
    if not (folder / CATALOGUE_FILE).is_file():
        raise NotFound(
            "no_catalogue", f"{folder} is not a data folder: it has no {CATALOGUE_FILE}."
        )


def _copy(source: Store, target: Store, target_dir: Path) -> list[str]:
    try:
        target.database.migrate()
        target.database.ask(_require_empty)
        with tempfile.TemporaryDirectory(dir=target_dir) as scratch:
            return _copy_snapshot(source, target, Path(scratch))
    finally:
        for store in (source, target):
            store.database.engine.dispose()


def _copy_snapshot(source: Store, target: Store, scratch: Path) -> list[str]:
    """Files first and rows last, so that a copy that breaks off shows nothing."""
    copied: set[str] = set()
    while True:
        with source.database.snapshot() as snapshot:
            held = _held(snapshot)
            copied |= {
                key
                for key in held - copied
                if source.artefacts.copy_to(target.artefacts, key, scratch)
            }
            if held - copied - source.database.ask(_held):
                continue  # one was deleted under us, so catch up from a later moment
            target.artefacts.delete(copied - held)
            target.database.change(_copy_rows, snapshot)
            return sorted(held - copied)


def _copy_rows(db: sa.Connection, snapshot: sa.Connection) -> None:
    _require_empty(db)
    for table in _COPIED:
        # Positions are left for the target to number, which keeps PostgreSQL's sequences right.
        columns = [column for column in table.c if column.name != "position"]
        query = sa.select(*columns).order_by(*table.primary_key)
        rows = snapshot.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)).mappings()
        for batch in rows.partitions():
            db.execute(table.insert(), [dict(row) for row in batch])
    for runner in {job.runner for job in jobs.unfinished(db) if job.runner}:
        jobs.hand_on(db, runner, crashed=False)


def _held(db: sa.Connection) -> set[str]:
    return set(db.scalars(sa.select(schema.holdings.c.key)))


def _require_empty(db: sa.Connection) -> None:
    if any(db.execute(table.select().limit(1)).first() for table in _COPIED):
        raise Conflict("not_empty", "The target holds data already. Choose an empty one.")
