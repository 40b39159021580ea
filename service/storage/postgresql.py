"""Connections to PostgreSQL that time out, and that keep no state between transactions.

A pooler such as pgbouncer may run each transaction in another session, so every setting is local
to a transaction, and no statement is prepared.
"""

from typing import Any

import psycopg
import sqlalchemy as sa

from service.storage.failures import is_read_only

_WRITE_LOCK = 491328337000


class TimedConnection(psycopg.Connection[Any]):
    """The client keeps the time, since a frozen server enforces no `statement_timeout`."""

    timeout: int

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or self.timeout)
        except psycopg.OperationalError:
            if self.pgconn.transaction_status == psycopg.pq.TransactionStatus.ACTIVE:
                self.close()  # an answer is still owed, so the connection cannot be used again
            raise

    def write_lock_statement(self, synced: bool) -> str:
        """The server too stops waiting for the lock, and frees it if its holder goes silent."""
        settings = {
            "lock_timeout": f"{self.timeout}s",
            "idle_in_transaction_session_timeout": f"{3 * self.timeout}s",
            **({} if synced else {"synchronous_commit": "off"}),
        }
        calls = [f"set_config('{name}', '{value}', true)" for name, value in settings.items()]
        return f"SELECT {', '.join(calls)}, pg_advisory_xact_lock({_WRITE_LOCK})"


def create_engine(url: sa.URL, timeout: int, **options: Any) -> sa.Engine:
    query = {"connect_timeout": str(max(2, timeout // 2)), **url.query}
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg", query=query),
        # Under any stricter default, a writer would not see what was committed while it queued.
        isolation_level="READ COMMITTED",
        pool_pre_ping=True,
        pool_timeout=timeout,
        **options,
    )

    @sa.event.listens_for(engine, "do_connect")
    def connect(_dialect: Any, _record: Any, args: Any, parameters: Any) -> TimedConnection:
        connection = TimedConnection.connect(*args, **parameters, prepare_threshold=None)
        connection.timeout = timeout
        return connection

    @sa.event.listens_for(engine, "checkin")
    def restore_timeout(connection: TimedConnection | None, _record: Any) -> None:
        if connection:
            connection.timeout = timeout

    @sa.event.listens_for(engine, "handle_error")
    def reconnect_if_read_only(context: sa.engine.ExceptionContext) -> None:
        # A session stays read-only after the database has been mended, or the primary has moved.
        if is_read_only(context.original_exception):
            context.is_disconnect = True

    return engine
