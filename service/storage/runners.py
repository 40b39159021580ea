"""A runner is an HTTP process with a lease. If that lapses, another process clears up."""

import sqlalchemy as sa

from service.errors import Unavailable
from service.storage.schema import new_id, runners

# The database's clock, so that replicas' own clocks need not agree.
_NOW = sa.cast(sa.extract("epoch", sa.func.now()), sa.BigInteger)
_ALIVE = (runners.c.id == sa.bindparam("runner")) & runners.c.expires.is_not(None)
_FIND_ALIVE = sa.select(runners.c.id).where(_ALIVE)


def register(db: sa.Connection, seconds: int) -> str:
    runner = new_id()
    db.execute(runners.insert().values(id=runner, expires=_NOW + seconds))
    return runner


def renew(db: sa.Connection, runner: str, seconds: int) -> bool:
    """Extends the lease. It gives False if the runner has been taken for dead."""
    renewal = runners.update().where(_ALIVE).values(expires=_NOW + seconds)
    return db.execute(renewal, {"runner": runner}).rowcount == 1


def require_alive(db: sa.Connection, runner: str) -> None:
    """Call before recording files: those of a runner taken for dead may have been swept."""
    if not db.scalar(_FIND_ALIVE, {"runner": runner}):
        require_writable(db)  # no lease can be had from a read-only catalogue
        raise interrupted()


def require_writable(db: sa.Connection) -> None:
    """Changes nothing, but fails wherever a change would."""
    db.execute(runners.update().where(sa.false()).values(expires=None))


def interrupted() -> Unavailable:
    return Unavailable(
        "interrupted",
        "The process doing this work stopped before it finished, and nothing was stored. "
        "Send the request again.",
    )


def lapsed(db: sa.Connection) -> list[str]:
    over = runners.c.expires.is_(None) | (runners.c.expires < _NOW)
    return list(db.scalars(sa.select(runners.c.id).where(over)))


def everyone(db: sa.Connection) -> set[str]:
    return set(db.scalars(sa.select(runners.c.id)))


def declare_dead(db: sa.Connection, runner: str) -> None:
    db.execute(runners.update().where(runners.c.id == runner).values(expires=None))


def forget(db: sa.Connection, runner: str) -> None:
    db.execute(runners.delete().where(runners.c.id == runner))
