"""The catalogue on a PostgreSQL that is set up in other ways than the default."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psycopg
import pytest
import sqlalchemy as sa

from service.errors import Conflict, Unavailable
from service.storage import migrating, models, runners
from service.storage.database import Database
from tests.support.calls import ROW, body, post_model, predict, problem, train
from tests.support.pgbouncer import running_pgbouncer
from tests.support.processes import wait_for


def execute(url, *statements):
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements:
            cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def set_default(postgres, url, setting):
    """Changes what new sessions start with, and ends the present ones as a failover would."""
    name = sa.make_url(url).database
    postgres.execute(f"ALTER DATABASE {name} {setting}")
    postgres.execute(
        f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'"
    )


def train_many(server):
    with ThreadPoolExecutor(8) as threads:
        versions = threads.map(lambda _: train(server.client, name="m")["version"], range(40))
    assert sorted(versions) == list(range(1, 41))
    assert "catalogue failed" not in server.log.read_text()


def test_concurrent_training_succeeds_through_pgbouncer(postgres_url, start_server):
    with running_pgbouncer(postgres_url) as pooled:
        server = start_server(database_url=pooled, job_workers=2)
        train_many(server)
        server.stop()


def test_concurrent_training_succeeds_under_a_default_of_repeatable_read(
    postgres, postgres_url, start_server
):
    set_default(postgres, postgres_url, "SET default_transaction_isolation = 'repeatable read'")
    train_many(start_server(database_url=postgres_url, job_workers=2))


def test_a_read_only_catalogue_says_so_and_predictions_go_on(postgres, postgres_url, start_server):
    server = start_server(database_url=postgres_url)
    api = server.client
    train(api, name="m")
    before = predict(api, "m")
    set_default(postgres, postgres_url, "SET default_transaction_read_only = on")
    for restart in (False, True):
        if restart:
            server.stop()
            server.start(wait=False)
            wait_for(lambda: server.process.poll() or says_read_only(api))
        for refused in (api.get("/health"), post_model(api), api.delete("/models/m")):
            assert problem(refused, 503)["code"] == "storage_read_only"
        assert predict(api, "m") == before
        body(api.post("/models/m/predict?interval=0.9", json={"rows": [ROW]}))

    postgres.execute(f"ALTER DATABASE {sa.make_url(postgres_url).database} RESET ALL")
    wait_for(lambda: post_model(api).status_code == 201)
    body(api.get("/health"))


def says_read_only(api):
    with suppress(httpx.TransportError):
        return api.get("/health").json().get("code") == "storage_read_only"


@pytest.mark.parametrize("theirs", ["0001", "9f2c41d7"])
def test_another_application_s_alembic_table_is_left_alone(postgres_url, theirs):
    execute(
        postgres_url,
        "CREATE TABLE alembic_version (version_num varchar(32) PRIMARY KEY)",
        f"INSERT INTO alembic_version VALUES ('{theirs}')",
    )
    database = Database(postgres_url)
    for _ in range(2):
        database.migrate()
    assert database.ask(models.changes) == 0
    assert execute(postgres_url, "SELECT * FROM alembic_version") == [(theirs,)]
    database.engine.dispose()


def test_a_catalogue_of_the_first_release_moves_to_its_own_version_table(postgres_url):
    database = Database(postgres_url)
    database.migrate(revision="0001")
    database.change(models.announce_change)
    execute(postgres_url, "ALTER TABLE riata_version RENAME TO alembic_version")
    execute(postgres_url, "ALTER INDEX riata_version_pkc RENAME TO alembic_version_pkc")
    assert database.ask(migrating.current_revision) == "0001"
    database.migrate()
    assert database.ask(models.changes) == 1
    assert execute(postgres_url, "SELECT to_regclass('alembic_version')") == [(None,)]
    database.engine.dispose()


def test_another_application_s_table_of_the_same_name_is_avoided_by_a_schema(postgres_url):
    execute(postgres_url, "CREATE TABLE jobs (title text)")
    database = Database(postgres_url)
    with pytest.raises(Conflict, match=r"jobs\. Give Riata a database of its own"):
        database.migrate()
    database.engine.dispose()
    execute(postgres_url, "CREATE SCHEMA AUTHORIZATION CURRENT_USER")
    database = Database(postgres_url)
    database.migrate()
    database.ask(runners.require_writable)
    database.engine.dispose()


def test_a_missing_right_database_or_password_is_named(postgres, postgres_url):
    url, owner = sa.make_url(postgres_url), Database(postgres_url)
    owner.migrate()
    owner.engine.dispose()
    postgres.execute(f"CREATE ROLE {url.database} LOGIN PASSWORD 'guest'")
    for address, words in [
        (url.set(username=url.database, password="guest"), "permission"),
        (url.set(password="mistyped"), "credentials"),
        (url.set(database="absent"), "does not exist"),
    ]:
        database = Database(address)
        with pytest.raises(Unavailable, match=words) as raised:
            database.ask(runners.require_writable)
        assert raised.value.code == "storage_misconfigured"
        database.engine.dispose()
