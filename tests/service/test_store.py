"""The store beneath the routes, on both kinds of storage: its schema, sweeping and copies."""

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from service.errors import Conflict, Unavailable
from service.settings import Settings
from service.storage import backup, datasets, derivations, jobs, migrating, models, runners, schema
from service.storage.datasets import DatasetRecord
from service.storage.jobs import Claim
from service.storage.store import Store, new_folder

LAPSED = -10


@pytest.fixture
def settings(backend, tmp_path, monkeypatch):
    for name, value in backend.pop("environment", {}).items():
        monkeypatch.setenv(name, value)
    return Settings(**{"data_dir": tmp_path / "data"} | backend)


@pytest.fixture
def store(settings):
    opened = Store(settings)
    opened.database.migrate()
    yield opened
    opened.database.engine.dispose()


def add_dataset(store, folder, parts=None):
    parts = parts or [store.artefacts.put(f"{folder}/part", b"rows")]
    dataset = DatasetRecord("hash", {"part_rows": [1], "columns": []}, parts)
    store.database.change(datasets.add, dataset, True)
    return dataset


def add_model(store, folder, name=None):
    dataset, file = add_dataset(store, folder), store.artefacts.put(f"{folder}/model", b"model")
    return store.database.change(models.add, name, dataset.id, file, b'{"alpha":1}')


def keys(store):
    return {entry["path"] for entry in store.artefacts._store.list().collect()}


def test_the_migrations_build_the_schema_that_the_code_uses(store):
    with store.database.read() as db:
        opts = {"version_table": migrating.version_table(db)}
        assert compare_metadata(MigrationContext.configure(db, opts=opts), schema.metadata) == []


def test_a_catalogue_of_a_later_version_is_refused(store):
    with store.database.write() as db:
        db.exec_driver_sql(f"UPDATE {migrating.version_table(db)} SET version_num = '9999'")
    with pytest.raises(RuntimeError, match="later version"):
        store.database.migrate()


def test_only_a_dead_runner_s_unpublished_files_are_swept(store):
    dead, alive = (store.database.change(runners.register, lease) for lease in (LAPSED, 600))
    orphan, unfinished, foreign = (f"{new_folder(each)}/part" for each in (dead, alive, "unknown"))
    for key in (orphan, unfinished, foreign):
        store.artefacts.put(key, b"rows")
    [published] = add_dataset(store, new_folder(dead)).parts
    store.reap()
    assert keys(store) == {unfinished, foreign, published.key}
    with pytest.raises(Unavailable):
        store.database.ask(runners.require_alive, dead)


def test_a_job_is_given_up_after_three_crashes_and_its_old_runners_cannot_finish_it(store):
    with store.database.write() as db:
        jobs.add(db, "job", False, None, work=b"{}")
    for _ in range(jobs.MOST_ATTEMPTS):
        runner = store.database.change(runners.register, LAPSED)
        assert store.database.change(jobs.claim_next, runner).id == "job"
        store.reap()
        with pytest.raises(Unavailable):
            store.database.change(jobs.succeed, Claim("job", runner), "model")
    assert "died 3 times" in jobs.error_of(store.database.ask(jobs.find, "job")).detail


def test_a_shared_part_stays_until_its_last_dataset_goes(store):
    first = add_dataset(store, "a")
    second = add_dataset(store, "b", first.parts)
    store.remove(datasets.delete, first.id)
    assert keys(store) == {"a/part"}
    store.remove(datasets.delete, second.id)
    assert keys(store) == set()


def test_a_model_keeps_only_its_latest_derived_answers(store):
    model = add_model(store, "a")
    for number in range(34):
        file = store.artefacts.put(f"q/{number}", b"answer")
        store.remove(derivations.add, model.id, str(number), file)
    assert keys(store) - {"a/part", "a/model"} == {f"q/{number}" for number in range(2, 34)}


def test_a_backup_restores_into_empty_storage_alone(store, settings, new_backend, tmp_path):
    made = [add_model(store, folder, "prices") for folder in "abc"]
    store.remove(models.delete, "prices:3")
    store.artefacts.delete(["a/model"])
    assert backup.back_up(settings, tmp_path / "backup") == ["a/model"]
    with pytest.raises(Conflict, match="holds data already"):
        backup.restore(settings, tmp_path / "backup", allow_damaged=True)

    place = {name: value for name, value in new_backend().items() if name != "environment"}
    elsewhere = Settings(**{"data_dir": tmp_path / "other"} | place)
    with pytest.raises(Conflict, match="a/model"):
        backup.restore(elsewhere, tmp_path / "backup")
    assert backup.restore(elsewhere, tmp_path / "backup", allow_damaged=True) == ["a/model"]
    restored = Store(elsewhere)
    assert keys(restored) == keys(store)
    assert restored.database.ask(models.find, "prices") == made[1]
    assert restored.artefacts.read(made[1].file) == b"model"
    assert add_model(restored, "d", "prices").version == 4
    restored.database.engine.dispose()
