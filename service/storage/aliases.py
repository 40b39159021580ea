"""Aliases: movable labels on one version of a name."""

from collections.abc import Sequence

import sqlalchemy as sa

from service.errors import Conflict, NotFound
from service.storage import lookups, models, schema, succession
from service.storage.lookups import Row
from service.storage.schema import aliases


def point(db: sa.Connection, name: str, alias: str, version: int, force: bool = False) -> str:
    """Gives the id of the model that the alias now points to."""
    model = models.find(db, f"{name}:{version}").id
    old = db.scalar(sa.select(aliases.c.model).filter_by(name=name, alias=alias))
    if old and not force:
        overviews = models.overview(db, old), models.overview(db, model)
        if change := succession.change_of_answer(*overviews):
            raise Conflict(
                "incompatible_model",
                f"{name}:{version} {change}, so callers of {name}@{alias} would misread its "
                'answers. Choose another version, or send "force": true to move the alias anyway.',
            )
    db.execute(aliases.delete().filter_by(name=name, alias=alias))
    db.execute(aliases.insert(), {"name": name, "alias": alias, "model": model})
    models.announce_change(db)
    return model


def delete(db: sa.Connection, name: str, alias: str) -> None:
    if not db.execute(aliases.delete().filter_by(name=name, alias=alias)).rowcount:
        raise NotFound(
            "alias_not_found",
            f'"{name}" has no alias "{alias}". GET /models/{name}/aliases lists those it has.',
        )
    models.announce_change(db)


def of_name(db: sa.Connection, name: str) -> Sequence[Row]:
    if models.find(db, name).name != name:
        raise lookups.not_found("model", name)
    query = sa.select(aliases, schema.models.c.version).join(schema.models)
    return db.execute(query.where(aliases.c.name == name).order_by(aliases.c.alias)).all()
