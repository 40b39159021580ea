"""The catalogue's tables. A change here needs a revision in migrations/versions."""

import secrets
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData()


def new_id() -> str:
    return secrets.token_hex(12)


def now() -> str:
    """Gives the time as text, which both databases return unchanged and which sorts in order."""
    return timestamp(datetime.now(UTC))


def timestamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _position() -> sa.Column[Any]:
    """Numbers the rows as they are added, which orders the pages of a list."""
    serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    return sa.Column("position", serial, primary_key=True)


def _retryable() -> list[sa.Column[Any]]:
    return [sa.Column("idempotency_key", sa.Text, unique=True), sa.Column("fingerprint", sa.Text)]


def _listed() -> list[sa.Column[Any]]:
    return [
        _position(),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        sa.Column("created_at", sa.Text, nullable=False),
    ]


datasets = sa.Table(
    "datasets",
    metadata,
    *_listed(),
    sa.Column("rows", sa.BigInteger, nullable=False),
    sa.Column("column_count", sa.Integer, nullable=False),
    sa.Column("sha256", sa.Text, nullable=False),
    sa.Column("kept", sa.Boolean, nullable=False),  # if not, it goes with its last model
    *_retryable(),
    sa.Column("parts", sa.LargeBinary, nullable=False),  # JSON: each part's key and hash
    sa.Column("layout", sa.LargeBinary, nullable=False),  # JSON: `Table.describe()`
    sa.Column("name", sa.Text),
    sa.Column("filename", sa.Text),
    sa.Column("parent", sa.Text),  # the dataset that it was appended to, which may be gone
)

models = sa.Table(
    "models",
    metadata,
    *_listed(),
    sa.Column("name", sa.Text),
    sa.Column("version", sa.Integer),
    sa.Column("dataset", sa.Text, sa.ForeignKey("datasets.id"), nullable=False, index=True),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("sha256", sa.Text, nullable=False),
    sa.Column("overview", sa.LargeBinary, nullable=False),  # JSON: what a list shows
    sa.Column("lineage", sa.LargeBinary),  # JSON
    sa.UniqueConstraint("name", "version"),
)

# Outlives a name's models, so that `name:3` can never come to mean another model.
names = sa.Table(
    "names",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("last_version", sa.Integer, nullable=False),
)

aliases = sa.Table(
    "aliases",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("alias", sa.Text, primary_key=True),
    sa.Column("model", sa.Text, sa.ForeignKey("models.id"), nullable=False, index=True),
)

# An alias's history outlives the alias and its models.
alias_moves = sa.Table(
    "alias_moves",
    metadata,
    _position(),
    sa.Column("name", sa.Text, nullable=False, index=True),
    sa.Column("alias", sa.Text, nullable=False),
    sa.Column("moved_at", sa.Text),  # null for a move made before histories were kept
    sa.Column("model", sa.Text),  # null, as is the version, where the alias was deleted
    sa.Column("version", sa.Integer),
    sa.Column("previous_version", sa.Integer),
)

# It outlives its models and their dataset, so it has no foreign key.
comparisons = sa.Table(
    "comparisons",
    metadata,
    *_listed(),
    sa.Column("dataset", sa.Text, nullable=False, index=True),
    *_retryable(),
    sa.Column("summary", sa.LargeBinary, nullable=False),  # JSON: what a list shows
    sa.Column("results", sa.LargeBinary, nullable=False),  # JSON
)

# What was computed for a model on first request.
derivations = sa.Table(
    "derivations",
    metadata,
    sa.Column("model", sa.Text, sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("question", sa.Text, primary_key=True),
    sa.Column("created_at", sa.Text, nullable=False),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("sha256", sa.Text, nullable=False),
)

# The counts of the rows that a model served in some period. See `service.drift.history`.
traffic = sa.Table(
    "traffic",
    metadata,
    _position(),
    sa.Column(
        "model", sa.Text, sa.ForeignKey("models.id", ondelete="CASCADE"), nullable=False, index=True
    ),
    sa.Column("first", sa.Double, nullable=False),  # in Unix seconds
    sa.Column("last", sa.Double, nullable=False),
    sa.Column("rows", sa.BigInteger, nullable=False),
    sa.Column("counts", sa.LargeBinary, nullable=False),
)

# What a model's latest day of traffic shows, for those who cannot wait to load its profile.
drift_verdicts = sa.Table(
    "drift_verdicts",
    metadata,
    sa.Column("model", sa.Text, sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("verdict", sa.LargeBinary, nullable=False),  # JSON
)

jobs = sa.Table(
    "jobs",
    metadata,
    *_listed(),
    sa.Column("state", sa.Text, nullable=False, index=True),
    sa.Column("progress", sa.Float, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("finished_at", sa.Text, index=True),
    sa.Column("runner", sa.Text),
    sa.Column("dataset", sa.Text),
    sa.Column("model", sa.Text),
    *_retryable(),
    sa.Column("request", sa.Text),  # the method and path; null for training
    sa.Column("error", sa.LargeBinary),  # JSON
    sa.Column("work", sa.LargeBinary),  # JSON; null where only the receiving process has the input
)

# One lease for each live HTTP process. It covers that process's jobs and unfinished files.
runners = sa.Table(
    "runners",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("expires", sa.BigInteger),  # by the database's clock; null once taken for dead
)

# Which dataset, model or job needs which artefact. Several may share one.
holdings = sa.Table(
    "holdings",
    metadata,
    sa.Column("holder", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True, index=True),
    sa.Column("folder", sa.Text, nullable=False, index=True),
)

# Artefacts that nothing holds and that are yet to be deleted.
trash = sa.Table("trash", metadata, sa.Column("key", sa.Text, primary_key=True))

# One row. It counts the changes to what a model reference means, for caches to watch.
revision = sa.Table("revision", metadata, sa.Column("number", sa.BigInteger, nullable=False))
