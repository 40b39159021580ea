"""A model's lineage is written down as it is stored, so it outlives the records that it names."""

from collections.abc import Sequence
from typing import Any

import orjson
import sqlalchemy as sa

from service.storage.lookups import Row
from service.storage.schema import datasets, models

# Each model holds a copy, so a name that is refreshed daily needs a bound.
_MOST_GENERATIONS = 100


def describe(
    db: sa.Connection, dataset_ids: Sequence[str], made_by: str | None, parent: str | None
) -> bytes:
    """Gives the JSON of a `Lineage`. The datasets come oldest first, and end with the model's."""
    earlier: dict[str, Any] = {"models": [], "datasets": []}
    if parent:
        query = sa.select(*models.c["id", "name", "version", "lineage"]).filter_by(id=parent)
        identity = _fields(row) if (row := db.execute(query).first()) else {"id": parent}
        if stored := identity.pop("lineage", None):
            earlier = orjson.loads(stored)
        earlier["models"] = [identity, *earlier["models"]][:_MOST_GENERATIONS]
    ids = list(reversed(dataset_ids))[:_MOST_GENERATIONS]
    stored_datasets = sa.select(*datasets.c["id", "name", "filename", "rows"])
    # The parent remembers the datasets that have been deleted since.
    known = {each["id"]: each for each in earlier["datasets"]} | {
        row.id: _fields(row) for row in db.execute(stored_datasets.where(datasets.c.id.in_(ids)))
    }
    return orjson.dumps(
        {
            "made_by": made_by,
            "parent": parent,
            "models": earlier["models"],
            "datasets": [known.get(each, {"id": each}) for each in ids],
        }
    )


def _fields(row: Row) -> dict[str, Any]:
    """orjson refuses SQLAlchemy's subclass of `str` as a key."""
    return {str(name): value for name, value in row._mapping.items()}
