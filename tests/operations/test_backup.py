import os
import subprocess
import sys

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
