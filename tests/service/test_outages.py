"""Storage that goes silent, is missing or refuses the service, and an old SQLite."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from service.errors import Invalid, Unavailable
from service.limits import Limits
from service.locations import Roots
from service.storage import references
from service.storage.artefacts import Artefact, Artefacts
from tests.support.calls import body, post_model, predict, problem, train
from tests.support.processes import wait_for
from tests.support.programs import require
from tests.support.s3 import READER

PATIENCE = 60  # seconds; it only ends a request that would hang


@contextmanager
def frozen(pid):
    parent = psutil.Process(pid)
    parent.suspend()
    processes = [parent, *parent.children(recursive=True)]
    try:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


@pytest.mark.parametrize("silent", ["postgres", "s3"])
def test_a_silent_server_fails_requests_spares_predictions_and_is_used_again(
    silent, postgres, s3, start_server, request
):
    settings = {"database_url": postgres.new_database(), "artefacts_url": s3.new_url()}
    timeouts = {"database_timeout_seconds": 2, "s3_timeout_seconds": 2}
    api = start_server(environment=s3.environment, **settings, **timeouts).client
    api.timeout = PATIENCE
    wait_for(lambda: post_model(api, name="m").status_code == 201)
    before, unread = predict(api, "m"), train(api)["id"]

    with frozen(request.getfixturevalue(silent).pid), ThreadPoolExecutor(80) as threads:
        paths = ["/health", f"/models/{unread}"] * 40
        refusals = [threads.submit(post_model, api), *(threads.submit(api.get, p) for p in paths)]
        assert predict(api, "m") == before
        for refusal in refusals:
            assert problem(refusal.result(), 503)["code"] == "storage_unavailable"
        assert predict(api, "m") == before
        body(api.get("/health/live"))

    wait_for(lambda: api.get("/health").status_code == 200)
    wait_for(lambda: post_model(api).status_code == 201)
    predict(api, unread)


@pytest.fixture
def credentials(s3, monkeypatch):
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)
    return monkeypatch.setenv


def test_a_missing_bucket_is_named_and_not_taken_for_a_lost_file(credentials, tmp_path):
    artefacts = Artefacts("s3://absent/models")
    for use in (artefacts.check, lambda: artefacts.read(Artefact("a/model", "hash"))):
        with pytest.raises(Unavailable, match=r"bucket .* does not exist") as raised:
            use()
        assert raised.value.code == "storage_misconfigured"
    with pytest.raises(Invalid, match=r"bucket .* does not exist"):
        references.copy_in("s3://absent/rows.csv", Roots(["s3://absent"]), tmp_path, Limits())


def test_a_missing_right_or_a_wrong_secret_is_named(s3, credentials, tmp_path):
    url = s3.new_url()
    credentials("AWS_ACCESS_KEY_ID", READER)
    Artefacts(url).check()
    with pytest.raises(Unavailable, match="denies the service permission"):
        Artefacts(url).put("a/model", b"model")
    credentials("AWS_SECRET_ACCESS_KEY", "mistyped")
    with pytest.raises(Unavailable, match="denies the service permission"):
        Artefacts(url).check()
    with pytest.raises(Invalid, match="no right"):
        references.copy_in(f"{url}/rows.csv", Roots([url]), tmp_path, Limits())


def test_sqlite_3_34_stores_versions_and_aliases(start_server):
    library = Path(require("sqlite3-3.34")).resolve().parents[1] / "lib" / "libsqlite3.so.0"
    # Python links to a few functions that it lacks and the service never calls: ours lends them.
    ours = [each.path for each in psutil.Process().memory_maps() if "libsqlite3" in each.path]
    environment = {"LD_PRELOAD": " ".join([str(library), *ours])}
    asking = [sys.executable, "-c", "import sqlite3; print(sqlite3.sqlite_version)"]
    assert subprocess.check_output(asking, env=os.environ | environment).startswith(b"3.34.")
    api = start_server(environment=environment).client
    assert [train(api, name="m")["version"] for _ in range(2)] == [1, 2]
    body(api.put("/models/m/aliases/live", json={"version": 1}))
    assert api.delete("/models/m:2").status_code == 204
    assert predict(api, "m") == predict(api, "m@live")
