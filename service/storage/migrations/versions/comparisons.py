"""Comparisons get a table, and a classifier's overview says how it chooses its labels."""

import logging

import orjson
import sqlalchemy as sa
from alembic import op

from service.storage import format_1, packing
from service.storage.artefacts import Artefact, Damaged
from service.storage.comparisons import summary_of

revision = "0002"
down_revision = "0001"

log = logging.getLogger(__name__)

# Format 1 kept a comparison among the derived files of its best model, under this key.
_COMPARISON = "9bde589bc904b55f056e7c4d8403742fbab59c4df37d05fa262adbe050596963"
_MODELS = sa.table("models", sa.column("id"), sa.column("overview", sa.LargeBinary))
_DERIVATIONS = sa.table(
    "derivations", *map(sa.column, ("model", "question", "created_at", "key", "sha256"))
)
_ROWS_AT_ONCE = 100


def upgrade() -> None:
    comparisons = op.create_table(
        "comparisons",
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        sa.Column("created_at", sa.Text, nullable=False),
        sa.Column("dataset", sa.Text, nullable=False, index=True),
        sa.Column("idempotency_key", sa.Text, unique=True),
        sa.Column("fingerprint", sa.Text),
        sa.Column("summary", sa.LargeBinary, nullable=False),
        sa.Column("results", sa.LargeBinary, nullable=False),
    )
    _copy_comparisons(op.get_bind(), comparisons)
    _add_decisions(op.get_bind())


def _copy_comparisons(db: sa.Connection, comparisons: sa.Table) -> None:
    """Each takes its best model's id, which is in the path of its report."""
    config = op.get_context().config
    assert config is not None
    kept = _DERIVATIONS.select().filter_by(question=_COMPARISON).order_by("created_at")
    for row in db.execute(kept).all():
        try:
            content = config.attributes["artefacts"].read(Artefact(row.key, row.sha256))
        except Damaged as error:  # One lost file must not keep the service from starting.
            log.warning("A comparison cannot be migrated. %s", error.detail)
            continue
        results = orjson.loads(packing.unpack(content)["answer"])
        del results["report"]
        for entry in results["models"]:
            format_1.with_decision(entry)["name"] = entry["spec"]["name"]
        identity = {"id": row.model, "created_at": row.created_at, "dataset": results["dataset"]}
        documents = {"summary": summary_of(results), "results": orjson.dumps(results)}
        db.execute(comparisons.insert(), identity | documents)


def _add_decisions(db: sa.Connection) -> None:
    last = ""
    in_order = _MODELS.select().order_by("id").limit(_ROWS_AT_ONCE)
    while rows := db.execute(in_order.where(_MODELS.c.id > last)).all():
        for row in rows:
            if b'"ridge-classifier' in row.overview:
                overview = orjson.dumps(format_1.with_decision(orjson.loads(row.overview)))
                db.execute(_MODELS.update().filter_by(id=row.id).values(overview=overview))
        last = rows[-1].id
