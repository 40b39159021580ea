"""Connections to the catalogue, on SQLite or PostgreSQL."""

import fcntl
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from service.errors import StorageFull, Unavailable
from service.storage.failures import explained

T = TypeVar("T")

_LOG_PAGES = 250  # a megabyte, so the reserve covers what a checkpoint adds to the catalogue
_RESERVE_BYTES = 2**21
# The timeout frees the lock if its holder freezes or is cut off.
_BEGIN_ON_POSTGRES = """SELECT pg_advisory_xact_lock(491328337000),
    set_config('idle_in_transaction_session_timeout', '30s', true)"""


class Database:
    def __init__(self, address: str | sa.URL) -> None:
        url = sa.make_url(address)
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        # Parameters stay out of errors, and so out of logs: they hold callers' data.
        options: dict[str, Any] = {"hide_parameters": True, "max_overflow": 10}
        if self.file:
            options["connect_args"] = {"timeout": 30, "isolation_level": None}
        else:
            url = url.set(
                drivername="postgresql+psycopg", query={"connect_timeout": "5", **url.query}
            )
            options["pool_pre_ping"] = True
        self.engine = sa.create_engine(url, **options)
        if self.file:
            sa.event.listen(self.engine, "connect", _configure_sqlite)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with explained("catalogue"), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self, synced: bool = True) -> Iterator[sa.Connection]:
        """A transaction. Writers take turns, so what one has read holds until it commits.

        One that is not `synced` survives the death of the process, but maybe not a power cut.
        """
        with self.read() as connection:
            if self.file:
                connection.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                relaxed = "" if synced else ", set_config('synchronous_commit', 'off', true)"
                connection.exec_driver_sql(_BEGIN_ON_POSTGRES + relaxed)
            yield connection
            connection.commit()

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """Reads that all see one moment, and hold up no writer."""
        with self.read() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    def ask(self, query: Callable[..., T], *args: Any) -> T:
        with self.read() as connection:
            return query(connection, *args)

    def change(self, change: Callable[..., T], *args: Any, synced: bool = True) -> T:
        with self.write(synced) as connection:
            return change(connection, *args)

    def change_even_if_full(self, change: Callable[..., T], *args: Any, synced: bool = True) -> T:
        """Deleting is how room is made, but SQLite needs room to delete: borrow the reserve."""
        try:
            return self.change(change, *args, synced=synced)
        except (StorageFull, Unavailable):
            if not self.file:
                raise
        self.file.with_suffix(".reserve").unlink(missing_ok=True)
        try:
            with self.read() as connection:  # so that the log is written over, and need not grow
                connection.exec_driver_sql("PRAGMA wal_checkpoint(RESTART)")
            return self.change(change, *args, synced=synced)
        finally:
            self.restore_reserve()

    def restore_reserve(self) -> None:
        """Take back as much of it as the disk has room for."""
        if self.file:
            with suppress(OSError), self.file.with_suffix(".reserve").open("ab", 0) as reserve:
                # Not zeros, which a file system might compress away.
                reserve.write(os.urandom(max(0, _RESERVE_BYTES - reserve.tell())))

    def migrate(self) -> None:
        """Bring the schema up to date. Any number of processes may do so at once."""
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        if self.file:
            # On a full disk the log's index needs the room; the reserve is restored below.
            self.file.with_suffix(".reserve").unlink(missing_ok=True)
            _prepare_file(self.file)
        config = Config()
        config.set_main_option("script_location", "service.storage:migrations")
        with self.write() as config.attributes["connection"]:
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise RuntimeError(
                    f"The catalogue was written by a later version of Riata ({error}). "
                    "Run that version, or restore a backup."
                ) from None
        self.restore_reserve()


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute(f"PRAGMA wal_autocheckpoint = {_LOG_PAGES}")
    connection.execute(f"PRAGMA journal_size_limit = {_RESERVE_BYTES}")


def _prepare_file(file: Path) -> None:
    # The switch to WAL does not wait for other connections, so processes queue on a file lock.
    with file.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with closing(sqlite3.connect(file, timeout=30)) as connection:
            if not file.stat().st_size:
                connection.execute("PRAGMA auto_vacuum = FULL")  # the file shrinks on deletion
            connection.execute("PRAGMA journal_mode = WAL")
