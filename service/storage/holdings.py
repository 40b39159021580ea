"""Records which dataset, model or job needs each artefact. One that none needs is trashed."""

from collections.abc import Iterable

import sqlalchemy as sa

from service.storage.schema import holdings, trash

_others = holdings.alias()
_HELD = holdings.c.holder == sa.bindparam("holder")
_TRASH_UNSHARED = trash.insert().from_select(
    ["key"],
    sa.select(holdings.c.key).where(
        _HELD,
        ~sa.exists().where(_others.c.key == holdings.c.key, _others.c.holder != holdings.c.holder),
    ),
)
_RELEASE = holdings.delete().where(_HELD)


def hold(db: sa.Connection, holder: str, keys: Iterable[str]) -> None:
    if rows := [{"holder": holder, "key": key, "folder": key.partition("/")[0]} for key in keys]:
        db.execute(holdings.insert(), rows)


def held_by(db: sa.Connection, holder: str) -> list[str]:
    return list(db.scalars(sa.select(holdings.c.key).where(_HELD), {"holder": holder}))


def release(db: sa.Connection, holder: str) -> None:
    db.execute(_TRASH_UNSHARED, {"holder": holder})
    db.execute(_RELEASE, {"holder": holder})


def discard(db: sa.Connection, key: str) -> None:
    db.execute(holdings.delete().where(holdings.c.key == key))
    db.execute(trash.insert(), {"key": key})


def unheld(db: sa.Connection, folders: Iterable[str]) -> list[str]:
    holds = sa.select(holdings.c.key).where(holdings.c.folder == sa.bindparam("folder")).limit(1)
    return [folder for folder in folders if not db.scalar(holds, {"folder": folder})]


def trashed(db: sa.Connection) -> list[str]:
    return list(db.scalars(sa.select(trash.c.key).limit(500)))


def forget(db: sa.Connection, keys: list[str]) -> None:
    db.execute(trash.delete().where(trash.c.key.in_(keys)))
