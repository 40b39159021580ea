"""Datasets, models, aliases, jobs, and the records of who holds which artefact."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "datasets",
        *_listed(),
        *_required(rows=sa.BigInteger, column_count=sa.Integer, sha256=sa.Text, kept=sa.Boolean),
        *_retryable(),
        *_required(parts=sa.LargeBinary, layout=sa.LargeBinary),
    )
    op.create_table(
        "models",
        *_listed(),
        *_optional(name=sa.Text, version=sa.Integer),
        sa.Column("dataset", sa.Text, sa.ForeignKey("datasets.id"), nullable=False, index=True),
        *_required(key=sa.Text, sha256=sa.Text, overview=sa.LargeBinary),
        sa.UniqueConstraint("name", "version"),
    )
    op.create_table("names", *_keys("name"), *_required(last_version=sa.Integer))
    op.create_table(
        "aliases",
        *_keys("name", "alias"),
        sa.Column("model", sa.Text, sa.ForeignKey("models.id"), nullable=False, index=True),
    )
    op.create_table(
        "derivations",
        *_keys("model", "question"),
        *_required(created_at=sa.Text, key=sa.Text, sha256=sa.Text),
        sa.ForeignKeyConstraint(["model"], ["models.id"], ondelete="CASCADE"),
    )
    op.create_table(
        "jobs",
        *_listed(),
        sa.Column("state", sa.Text, nullable=False, index=True),
        *_required(progress=sa.Float, attempts=sa.Integer),
        sa.Column("finished_at", sa.Text, index=True),
        *_optional(runner=sa.Text, dataset=sa.Text, model=sa.Text),
        *_retryable(),
        *_optional(error=sa.LargeBinary, work=sa.LargeBinary),
    )
    op.create_table("runners", *_keys("id"), *_optional(expires=sa.BigInteger))
    op.create_table(
        "holdings",
        *_keys("holder"),
        sa.Column("key", sa.Text, primary_key=True, index=True),
        sa.Column("folder", sa.Text, nullable=False, index=True),
    )
    op.create_table("trash", *_keys("key"))
    op.bulk_insert(op.create_table("revision", *_required(number=sa.BigInteger)), [{"number": 0}])


def _listed() -> list[sa.Column[Any]]:
    return [
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        *_required(created_at=sa.Text),
    ]


def _retryable() -> list[sa.Column[Any]]:
    return [sa.Column("idempotency_key", sa.Text, unique=True), *_optional(fingerprint=sa.Text)]


def _keys(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Text, primary_key=True) for name in names]


def _required(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in types.items()]


def _optional(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name, kind in types.items()]
