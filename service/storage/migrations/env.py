"""Alembic's entry point. The service passes in a connection that holds the write lock."""

from alembic import context

from service.storage.migrating import version_table

connection = context.config.attributes["connection"]
context.configure(connection, version_table=version_table(connection), render_as_batch=True)
context.run_migrations()
