"""Each model keeps counts of the rows that it serves, and the latest verdict on their drift."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "traffic",
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("model", sa.Text, _of_a_model(), nullable=False, index=True),
        sa.Column("first", sa.Double, nullable=False),
        sa.Column("last", sa.Double, nullable=False),
        sa.Column("rows", sa.BigInteger, nullable=False),
        sa.Column("counts", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "drift_verdicts",
        sa.Column("model", sa.Text, _of_a_model(), primary_key=True),
        sa.Column("verdict", sa.LargeBinary, nullable=False),
    )


def _of_a_model() -> sa.ForeignKey:
    return sa.ForeignKey("models.id", ondelete="CASCADE")
