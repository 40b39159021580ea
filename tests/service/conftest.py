"""A service on each kind of storage, and a look behind it at the files."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import httpx
import pytest
from obstore.store import LocalStore, ObjectStore

from tests.support.server import Server


@pytest.fixture(scope="module")
def storage(new_backend: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    return new_backend()


@pytest.fixture(scope="module")
def service(storage: dict[str, Any], tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    settings = storage | {"max_queued_jobs": 3, "lease_seconds": 3}
    server = Server(tmp_path_factory.mktemp("service"), **settings).start(wait=False)
    try:
        yield server.wait_until_ready()
    finally:
        server.close()


@pytest.fixture
def api(service: Server) -> httpx.Client:
    return service.client


@pytest.fixture
def artefacts(storage: dict[str, Any], request: pytest.FixtureRequest) -> ObjectStore:
    if "artefacts_url" in storage:
        return request.getfixturevalue("s3").store(storage["artefacts_url"])
    return LocalStore(Path(storage["data_dir"], "artefacts"), mkdir=True)


@pytest.fixture
def stored_keys(artefacts: ObjectStore) -> Callable[[], set[str]]:
    return lambda: {entry["path"] for entry in artefacts.list().collect()}
