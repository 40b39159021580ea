"""Datasets get their names, models their lineage, and aliases a history."""

import orjson
import sqlalchemy as sa
from alembic import op

from service.storage import lineage
from service.storage.datasets import file_name

revision = "0004"
down_revision = "0003"

_NEW_COLUMNS = ("name", "filename", "parent")
_DATASETS = sa.table(
    "datasets", *map(sa.column, ("id", *_NEW_COLUMNS)), sa.column("layout", sa.LargeBinary)
)
_MODELS = sa.table(
    "models", *map(sa.column, ("id", "version", "dataset")), sa.column("lineage", sa.LargeBinary)
)
_ALIASES = sa.table("aliases", *map(sa.column, ("name", "alias", "model")))


def upgrade() -> None:
    for column in _NEW_COLUMNS:
        op.add_column("datasets", sa.Column(column, sa.Text))
    op.add_column("models", sa.Column("lineage", sa.LargeBinary))
    moves = op.create_table(
        "alias_moves",
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("name", sa.Text, nullable=False, index=True),
        sa.Column("alias", sa.Text, nullable=False),
        sa.Column("moved_at", sa.Text),
        sa.Column("model", sa.Text),
        sa.Column("version", sa.Integer),
        sa.Column("previous_version", sa.Integer),
    )
    db = op.get_bind()
    present = sa.select(_ALIASES, _MODELS.c.version).where(_ALIASES.c.model == _MODELS.c.id)
    db.execute(moves.insert().from_select(["name", "alias", "model", "version"], present))
    # One layout is held at a time, since a wide table's is large. Parents come first.
    for dataset in db.scalars(sa.select(_DATASETS.c.id).order_by(sa.column("position"))).all():
        query = sa.select(_DATASETS.c.layout).filter_by(id=dataset)
        layout = orjson.loads(db.execute(query).scalar_one())
        origin = {"filename": file_name(layout.get("uri")), "parent": layout.get("parent")}
        db.execute(_DATASETS.update().filter_by(id=dataset).values(origin))
        ids = [*layout.get("ancestors", ()), dataset]
        known = lineage.describe(db, ids, None, None)
        db.execute(_MODELS.update().filter_by(dataset=dataset).values(lineage=known))
