import shutil
import subprocess
import sys

from service.settings import Settings
from service.storage import backup
from tests.support.programs import require

ROWS = {"rows": [[3], [40]]}


def riata_backup(folder, data_dir):
    command = [sys.executable, "-m", "service.cli", "backup", folder, "--data-dir", data_dir]
    return subprocess.run(command, capture_output=True, text=True)


def train(server, order, name):
    named = order | {"spec": order["spec"] | {"name": name}}
    server.client.post("/models", json=named).raise_for_status()
    return predict(server, name)


def predict(server, model):
    return server.client.post(f"/models/{model}/predict", json=ROWS).raise_for_status().json()


def test_a_backup_of_a_running_service_restores_models_aliases_and_datasets(
    server, start_server, order, tmp_path
):
    before = train(server, order, "backed-up")
    server.client.put("/models/backed-up/aliases/live", json={"version": 1}).raise_for_status()
    assert riata_backup(tmp_path / "copy", server.data_dir).stdout == f"Wrote {tmp_path}/copy\n"
    train(server, order, "after-the-backup")

    restored = start_server(data_dir=shutil.copytree(tmp_path / "copy", tmp_path / "data"))
    assert predict(restored, "backed-up@live") == before
    assert restored.client.get("/models/backed-up/inference").status_code == 200  # needs its rows
    assert restored.client.get("/models/after-the-backup").status_code == 404
    assert "exists" in riata_backup(tmp_path / "copy", server.data_dir).stderr


def test_a_deletion_during_a_backup_is_no_loss_but_a_missing_file_is_reported(
    start_server, order, tmp_path, monkeypatch
):
    server = start_server()
    train(server, order, "stays")
    train(server, order, "goes")
    take_snapshot = backup._snapshot

    def snapshot_then_delete(*paths):
        needed = take_snapshot(*paths)
        server.client.delete("/models/goes")
        return needed

    monkeypatch.setattr(backup, "_snapshot", snapshot_then_delete)
    assert backup.back_up(Settings(data_dir=server.data_dir), tmp_path / "copy") == []
    files = [path.relative_to(tmp_path / "copy") for path in tmp_path.glob("copy/artefacts/*/*")]
    assert {server.data_dir / file for file in files} == set(server.data_dir.glob("artefacts/*/*"))

    (server.data_dir / files[0]).unlink()
    second = riata_backup(tmp_path / "second", server.data_dir)
    assert second.returncode == 1
    assert files[0].name in second.stderr


def test_a_wrong_data_folder_gives_no_empty_backup(tmp_path):
    assert "holds no catalogue" in riata_backup(tmp_path / "copy", tmp_path / "typo").stderr
    assert list(tmp_path.iterdir()) == []


def test_a_dump_and_a_copy_of_the_bucket_restore_a_shared_service(
    start_server, postgres, s3, order
):
    old, new = (
        {"database_url": postgres.new_database(), "artefacts_url": s3.new_url()} for _ in range(2)
    )
    before = train(start_server(environment=s3.environment, **old), order, "shared")

    dump = subprocess.check_output([require("pg_dump"), "--format=custom", old["database_url"]])
    source, copy = s3.store(old["artefacts_url"]), s3.store(new["artefacts_url"])
    for entry in source.list().collect():
        copy.put(entry["path"], source.get(entry["path"]).bytes())
    restore = [require("pg_restore"), "--no-owner", f"--dbname={new['database_url']}"]
    subprocess.run(restore, input=dump, check=True)

    restored = start_server(environment=s3.environment, **new)
    assert predict(restored, "shared") == before
    train(restored, order, "shared")
    assert restored.client.get("/models/shared").json()["version"] == 2
