"""Finding one row, or one page of rows, in a table of the catalogue."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from service.errors import Conflict, NotFound

Row = sa.Row[Any]


@dataclass(frozen=True)
class Retry:
    """A caller's Idempotency-Key, and a hash of the request that came with it."""

    idempotency_key: str
    fingerprint: str


def not_found(noun: str, reference: str) -> NotFound:
    return NotFound(
        f"{noun}_not_found",
        f'There is no {noun} "{reference[:200]}". GET /{noun}s lists those that exist.',
    )


def by_id(db: sa.Connection, table: sa.Table, identifier: str, *columns: str) -> Row:
    query = sa.select(*(table.c[columns] if columns else table.c)).where(table.c.id == identifier)
    # Only text that could be an id is sent: PostgreSQL refuses a NUL.
    if identifier.isalnum() and (row := db.execute(query).first()):
        return row
    raise not_found(table.name.removesuffix("s"), identifier)


def earlier(db: sa.Connection, table: sa.Table, retry: Retry | None) -> Row | None:
    """Finds what the first request with this key made."""
    if retry is None:
        return None
    row = db.execute(table.select().where(table.c.idempotency_key == retry.idempotency_key)).first()
    if row and row.fingerprint != retry.fingerprint:
        raise Conflict(
            "idempotency_key_reused",
            "This Idempotency-Key came with another request before. Use a new key for each new "
            "request, and the same key only to retry.",
        )
    return row


def page(
    db: sa.Connection, query: sa.Select[Any], limit: int, cursor: str | None
) -> tuple[Sequence[Row], str | None]:
    """Gives a page, newest first. Unlike an offset, a position never skips or repeats a row."""
    position = query.selected_columns.position
    if cursor:
        query = query.where(position < sa.literal(int(cursor), sa.BigInteger))
    rows = db.execute(query.order_by(position.desc()).limit(limit + 1)).all()
    return rows[:limit], str(rows[limit - 1].position) if len(rows) > limit else None
