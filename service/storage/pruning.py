"""Pruning deletes a name's old versions, and the appended datasets that only they used."""

import sqlalchemy as sa

from api_schemas.registry import Pruned
from service.storage import datasets, lookups, models, schema


def prune(db: sa.Connection, name: str, keep: int, dry_run: bool) -> Pruned:
    """Keeps the newest `keep` versions, and any that an alias points to."""
    table = schema.models
    query = sa.select(*table.c["id", "version", "dataset"]).filter_by(name=name)
    versions = db.execute(query.order_by(table.c.version.desc())).all()
    if not versions:
        raise lookups.not_found("model", name)
    aliased = set(db.scalars(sa.select(schema.aliases.c.model).filter_by(name=name)))
    old = [model for model in versions[keep:] if model.id not in aliased]
    used = list(dict.fromkeys(model.dataset for model in old))
    with db.begin_nested() as savepoint:
        for model in old:
            models.delete(db, model.id)
        for dataset in used:
            datasets.delete_if_appended_and_unused(db, dataset)
        freed = [dataset for dataset in used if not datasets.exists(db, dataset)]
        if dry_run:
            savepoint.rollback()
    gone = [model.version for model in old]
    kept = sorted({model.version for model in versions}.difference(gone), reverse=True)
    return Pruned(name=name, deleted=gone, kept=kept, datasets=freed, dry_run=dry_run)
