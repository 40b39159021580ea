import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from service.errors import Conflict
from service.settings import Settings
from service.storage import backup, models
from service.storage.store import Store
from tests.support.keep_data_folder import KEPT
from tests.support.processes import wait_for

ROWS = {"rows": [[3], [40]]}


def riata(*arguments, environment=None, **settings):
    variables = {f"RIATA_{name.upper()}": str(value) for name, value in settings.items()}
    return subprocess.run(
        [sys.executable, "-m", "service.cli", *arguments],
        env=os.environ | variables | (environment or {}),
        capture_output=True,
        text=True,
    )


def train(server, order):
    named = order | {"spec": order["spec"] | {"name": "kept"}}
    return server.client.post("/models", json=named).raise_for_status().json()


def predict(server, model):
    return server.client.post(f"/models/{model}/predict", json=ROWS).raise_for_status().json()


def test_a_backup_of_a_running_service_restores_models_aliases_and_datasets(
    start_server, new_backend, order, tmp_path
):
    old, new = ({"data_dir": tmp_path / name} | new_backend() for name in ("old", "new"))
    server = start_server(**old)
    train(server, order)
    server.client.put("/models/kept/aliases/live", json={"version": 1}).raise_for_status()
    assert riata("backup", tmp_path / "copy", **old).returncode == 0
    train(server, order)

    assert "holds data already" in riata("restore", tmp_path / "copy", **old).stderr
    assert riata("restore", tmp_path / "copy", **new).returncode == 0
    restored = start_server(**new)
    assert predict(restored, "kept@live") == predict(server, "kept@live")
    for path in ("/models/kept:1", "/models/kept/aliases/live/history"):  # with the lineage
        assert restored.client.get(path).raise_for_status().json() == server.client.get(path).json()
    assert restored.client.get("/models/kept/inference").status_code == 200  # needs its rows
    assert train(restored, order)["version"] == 2

    lost = next(tmp_path.glob("copy/artefacts/*/*"))
    lost.unlink()
    partial = riata("backup", tmp_path / "second", "--data-dir", tmp_path / "copy")
    assert (partial.returncode, lost.name in partial.stderr) == (1, True)


def test_a_wrong_data_folder_gives_no_empty_backup(tmp_path):
    refused = riata("backup", tmp_path / "copy", "--data-dir", tmp_path / "typo")
    assert (refused.returncode, "not a data folder" in refused.stderr) == (1, True)
    assert list(tmp_path.iterdir()) == []


@pytest.fixture
def released(tmp_path):
    """A copy of a data folder that the first release wrote, which is what its backups are."""
    return shutil.copytree(KEPT / "0.1.0", tmp_path / "released")


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def truncate(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def test_a_backup_of_the_first_release_is_restored_and_left_as_it_was(released, tmp_path):
    before = contents(released)
    assert backup.restore(Settings(data_dir=tmp_path / "new"), released) == []
    assert contents(released) == before
    with closing(Store(Settings(data_dir=tmp_path / "new"))) as store:
        assert store.artefacts.read(store.database.ask(models.find, "prices").file)


def test_a_backup_before_an_upgrade_keeps_the_old_schema(released, tmp_path):
    assert backup.back_up(Settings(data_dir=released), tmp_path / "copy") == []
    with closing(sqlite3.connect(tmp_path / "copy" / "catalogue.sqlite")) as db:
        assert db.execute("SELECT * FROM alembic_version").fetchall() == [("0001",)]


def test_a_backup_that_was_killed_is_neither_restored_nor_served(released, tmp_path):
    # Opening a pipe in a file's place holds the backup midway, whatever the machine's speed.
    file, copy = next(released.glob("artefacts/*/model.joblib")), tmp_path / "copy"
    content = file.read_bytes()
    file.unlink()
    os.mkfifo(file)
    command = [sys.executable, "-m", "service.cli", "backup", copy, "--data-dir", released]
    with subprocess.Popen(command) as process:
        try:
            wait_for(lambda: any(copy.glob("tmp*")))
        finally:
            process.kill()
    refused = riata("restore", copy, "--data-dir", tmp_path / "new")
    assert (refused.returncode, "did not finish" in refused.stderr) == (1, True)
    with pytest.raises(Conflict, match="did not finish"):
        Store(Settings(data_dir=copy)).open_for_service()

    file.unlink()
    file.write_bytes(content)
    assert backup.back_up(Settings(data_dir=released), copy) == []
    assert backup.restore(Settings(data_dir=tmp_path / "new"), copy) == []


def test_an_empty_catalogue_is_restored_only_from_a_backup_that_vouches_for_it(tmp_path):
    with closing(Store(empty := Settings(data_dir=tmp_path / "empty"))) as store:
        store.migrate("0001")  # as a backup of the first release leaves it when it is killed
    with pytest.raises(Conflict, match="breaks off"):
        backup.restore(Settings(data_dir=tmp_path / "new"), empty.data_dir)
    backup.back_up(empty, tmp_path / "copy")
    assert backup.restore(Settings(data_dir=tmp_path / "new"), tmp_path / "copy") == []


@pytest.mark.parametrize("name", ["model.joblib", "part-0.arrow", "derived.joblib"])
def test_a_truncated_file_is_not_backed_up_as_sound(released, tmp_path, name):
    truncate(file := next(released.glob(f"artefacts/*/{name}")))
    key = f"{file.parent.name}/{name}"
    assert backup.back_up(Settings(data_dir=released), tmp_path / "copy") == [key]
    with pytest.raises(Conflict, match=key):
        backup.restore(Settings(data_dir=tmp_path / "new"), tmp_path / "copy")


@pytest.mark.parametrize("vouched", [True, False])
@pytest.mark.parametrize("pattern", ["catalogue.sqlite", "artefacts/*/model.joblib"])
def test_a_backup_damaged_since_is_refused_before_the_target_is_touched(
    released, tmp_path, pattern, vouched
):
    if vouched:
        backup.back_up(Settings(data_dir=released), released := tmp_path / "copy")
    truncate(next(released.glob(pattern)))
    with pytest.raises(Conflict, match="incomplete"):
        backup.restore(Settings(data_dir=tmp_path / "new"), released)
    assert not (tmp_path / "new").exists()
