"""Growing a dataset from the Python client and the command line."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import riata
from riata.cli import app
from tests.scale.support import awkward, spec_of
from tests.support.server import Server


def test_the_client_appends_and_refreshes(server: Server) -> None:
    with riata.Client(server.url) as client:
        old = client.train(awkward(200, 0), spec_of())
        longer = client.append(old["dataset"], awkward(30, 1, "z"))
        new = client.refresh(old["id"], longer["id"])
        assert (new["rows"]["train"], "shop=z" in new["coefficients"]) == (230, True)
        with pytest.raises(riata.RiataError, match="repeat"):
            client.append(longer["id"], awkward(30, 1, "z"))
        assert client.append(longer["id"], awkward(30, 1, "z"), repeat=True)["rows"] == 260
        with pytest.raises(riata.RiataError, match="RIATA_DATASET_ROOTS"):
            client.append_from(longer["id"], "/data/more.csv")


def test_the_command_line_uploads_appends_and_refreshes(server: Server, tmp_path: Path) -> None:
    def run(*arguments: object) -> str:
        result = CliRunner(env={"RIATA_URL": server.url}).invoke(app, list(map(str, arguments)))
        assert result.exit_code == 0, result.output
        return result.stdout.strip()

    awkward(100, 0).write_csv(file := tmp_path / "rows.csv")
    dataset = run("append", run("upload", file), file, "--repeat")
    run("train", "--dataset", dataset, "--target", "y", "--name", "growing")
    model = json.loads(run("refresh", "growing", file, "--repeat", "--json"))
    assert (model["version"], model["rows"]["train"]) == (2, 300)
    model = json.loads(run("refresh", "growing:1", "--dataset", dataset, "--force", "--json"))
    assert (model["version"], model["rows"]["train"]) == (3, 200)
    run("alias", "growing", "live", 3)
    run("train", "--dataset", dataset, "--target", "x2", "--name", "growing")
    assert "version 4" in run("alias", "growing", "live", 4, "--force")
