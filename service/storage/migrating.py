"""Running the catalogue's migrations, in a database that other applications may share."""

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.util import CommandError

from service.errors import Conflict
from service.storage import schema
from service.storage.artefacts import Artefacts

_ALEMBIC_DEFAULT, _FIRST_REVISION = "alembic_version", "0001"
_FIRST_TABLES = {"datasets", "models", "aliases", "derivations", "holdings", "runners", "trash"}


def version_table(db: sa.Connection) -> str:
    """An SQLite file is Riata's alone. On PostgreSQL, Alembic's usual table may be another's."""
    return _ALEMBIC_DEFAULT if db.dialect.name == "sqlite" else "riata_version"


def current_revision(db: sa.Connection) -> str | None:
    """The schema's revision, or None where the database holds no catalogue."""
    context = MigrationContext.configure(db, opts={"version_table": version_table(db)})
    return context.get_current_revision() or (_FIRST_REVISION if _is_catalogue(db) else None)


def upgrade(db: sa.Connection, artefacts: Artefacts | None, revision: str) -> None:
    """The connection holds the write lock. A revision may read the artefacts."""
    config = Config(attributes={"connection": db, "artefacts": artefacts})
    config.set_main_option("script_location", "service.storage:migrations")
    if not sa.inspect(db).has_table(version_table(db)):
        if _is_catalogue(db):
            command.stamp(config, _FIRST_REVISION)
            _leave_default_table(db)
        else:
            _require_free_names(db)
    try:
        command.upgrade(config, revision)
    except CommandError as error:
        raise RuntimeError(
            f"The catalogue was written by a later version of Riata ({error}). "
            "Run that version, or restore a backup."
        ) from None


def _is_catalogue(db: sa.Connection) -> bool:
    return _FIRST_TABLES.issubset(sa.inspect(db).get_table_names())


def _leave_default_table(db: sa.Connection) -> None:
    """The first release kept its revision there. Another application's entry stays."""
    if sa.inspect(db).has_table(_ALEMBIC_DEFAULT):
        table = sa.Table(_ALEMBIC_DEFAULT, sa.MetaData(), sa.Column("version_num", sa.Text))
        ours = db.execute(table.delete().filter_by(version_num=_FIRST_REVISION)).rowcount
        if ours and not db.execute(table.select()).first():
            table.drop(db)


def _require_free_names(db: sa.Connection) -> None:
    inspector = sa.inspect(db)
    present = inspector.get_table_names(inspector.default_schema_name)
    if taken := sorted(schema.metadata.tables.keys() & present):
        raise Conflict(
            "catalogue_tables_taken",
            f"Another application has tables here whose names Riata needs: {', '.join(taken)}. "
            "Give Riata a database of its own, or a schema named for its role, which PostgreSQL "
            "searches first: CREATE SCHEMA AUTHORIZATION CURRENT_USER.",
        )
