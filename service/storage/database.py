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
from service.limits import DATABASE_TIMEOUT_SECONDS
from service.storage.artefacts import Artefacts
from service.storage.breaker import CircuitBreaker
from service.storage.failures import explained

T = TypeVar("T")

_PLACE = "catalogue"
_LOG_PAGES = 250  # a megabyte, so the reserve covers what a checkpoint adds to the catalogue
_RESERVE_BYTES = 2**21
_MIGRATION_SECONDS = 3600


class Database:
    def __init__(self, address: str | sa.URL, timeout: int = DATABASE_TIMEOUT_SECONDS) -> None:
        """`timeout` is how many seconds PostgreSQL may take over one answer."""
        url = sa.make_url(address)
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        # Parameters stay out of errors, and so out of logs: they hold callers' data.
        options: dict[str, Any] = {"hide_parameters": True, "max_overflow": 10}
        if self.file:
            arguments = {"timeout": 30, "isolation_level": None}
            self.engine = sa.create_engine(url, connect_args=arguments, **options)
            sa.event.listen(self.engine, "connect", _configure_sqlite)
        else:
            from service.storage import postgresql  # its driver is an extra

            self.engine = postgresql.create_engine(url, timeout, **options)
        self._breaker = CircuitBreaker(_PLACE, timeout)

    @contextmanager
    def read(self, timeout: int | None = None) -> Iterator[sa.Connection]:
        """`timeout` replaces the usual one, for work that is known to take long."""
        with self._breaker.call():
            connection = self.engine.connect()
        with explained(_PLACE), connection:
            if timeout and not self.file:
                _driver(connection).timeout = timeout
            yield connection

    @contextmanager
    def write(self, synced: bool = True, timeout: int | None = None) -> Iterator[sa.Connection]:
        """A transaction. Writers take turns, so what one has read holds until it commits.

        One that is not `synced` survives the death of the process, but maybe not a power cut.
        """
        with self.read(timeout) as connection:
            if self.file:
                connection.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(_driver(connection).write_lock_statement(synced))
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

    def migrate(self, artefacts: Artefacts | None = None, revision: str = "head") -> None:
        """Bring the schema up to date. Any number of processes may do so at once."""
        from service.storage import migrating  # Alembic is slow to load, and workers never need it

        if self.file:
            # On a full disk the log's index needs the room; the reserve is restored below.
            self.file.with_suffix(".reserve").unlink(missing_ok=True)
            _prepare_file(self.file)
        with self.write(timeout=_MIGRATION_SECONDS) as connection:
            migrating.upgrade(connection, artefacts, revision)
        self.restore_reserve()


def _driver(connection: sa.Connection) -> Any:
    return connection.connection.driver_connection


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
