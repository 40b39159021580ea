"""Aliases: movable labels on one version of a name."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from service.errors import Conflict, NotFound
from service.storage import lookups, models, schema, succession
from service.storage.lookups import Row
from service.storage.schema import alias_moves, aliases, now

_WITH_VERSION = sa.select(aliases, schema.models.c.version).join(schema.models)


def point(db: sa.Connection, name: str, alias: str, version: int, force: bool = False) -> str:
    """Gives the id of the model that the alias now points to."""
    model = models.find(db, f"{name}:{version}").id
    old = _present(db, name, alias)
    if old and not force:
        overviews = models.overview(db, old.model), models.overview(db, model)
        if change := succession.change_of_answer(*overviews):
            raise Conflict(
                "incompatible_model",
                f"{name}:{version} {change}, so callers of {name}@{alias} would misread its "
                'answers. Choose another version, or send "force": true to move the alias anyway.',
            )
    db.execute(aliases.delete().filter_by(name=name, alias=alias))
    db.execute(aliases.insert(), {"name": name, "alias": alias, "model": model})
    if not old or old.model != model:
        _record_move(db, name, alias, old, model=model, version=version)
    models.announce_change(db)
    return model


def delete(db: sa.Connection, name: str, alias: str) -> None:
    if not (old := _present(db, name, alias)):
        raise _not_found(name, alias)
    db.execute(aliases.delete().filter_by(name=name, alias=alias))
    _record_move(db, name, alias, old)
    models.announce_change(db)


def of_name(db: sa.Connection, name: str) -> Sequence[Row]:
    if models.find(db, name).name != name:
        raise lookups.not_found("model", name)
    return of_names(db, [name])


def of_names(db: sa.Connection, names: Collection[str]) -> Sequence[Row]:
    query = _WITH_VERSION.where(aliases.c.name.in_(names))
    return db.execute(query.order_by(aliases.c.alias)).all()


def history(
    db: sa.Connection, name: str, alias: str, limit: int, cursor: str | None
) -> tuple[Sequence[Row], str | None]:
    query = alias_moves.select().filter_by(name=name, alias=alias)
    moves, following = lookups.page(db, query, limit, cursor)
    if not moves and not cursor:
        raise _not_found(name, alias)
    return moves, following


def _present(db: sa.Connection, name: str, alias: str) -> Row | None:
    return db.execute(_WITH_VERSION.where(aliases.c.name == name, aliases.c.alias == alias)).first()


def _record_move(db: sa.Connection, name: str, alias: str, old: Row | None, **to: object) -> None:
    move = {"name": name, "alias": alias, "moved_at": now(), **to}
    db.execute(alias_moves.insert(), move | {"previous_version": old.version if old else None})


def _not_found(name: str, alias: str) -> NotFound:
    return NotFound(
        "alias_not_found",
        f'"{name}" has no alias "{alias}". GET /models/{name}/aliases lists those it has.',
    )
