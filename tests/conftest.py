"""Fixtures for all tests: real servers on loopback, and the reference data."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import httpx
import pytest

from tests.support.postgres import Postgres, running_postgres
from tests.support.programs import skip_except_in_ci
from tests.support.s3 import S3, running_s3
from tests.support.server import Server


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--soak-rounds", type=int, default=2, help="times the soak kills the service")


@pytest.fixture(scope="session")
def shared_data() -> Path:
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        skip_except_in_ci(f"The reference data is not in {folder}.")
    return folder


@pytest.fixture(scope="session")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    """One service with default storage, shared by the tests that neither stop nor configure it."""
    shared = Server(tmp_path_factory.mktemp("server")).start(wait=False)
    try:
        yield shared.wait_until_ready()
    finally:
        shared.close()


@pytest.fixture(scope="session")
def client(server: Server) -> httpx.Client:
    return server.client


@pytest.fixture
def start_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Server]]:
    """Starts further services, as in `start_server(max_queued_jobs=1)`, and stops them after."""
    servers: list[Server] = []

    def start(wait: bool = True, **settings: Any) -> Server:
        servers.append(Server(tmp_path_factory.mktemp("server"), **settings).start(wait=False))
        return servers[-1].wait_until_ready() if wait else servers[-1]

    yield start
    for each in servers:
        each.close()


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    with running_postgres() as running:
        yield running


@pytest.fixture
def postgres_url(postgres: Postgres) -> str:
    return postgres.new_database()


@pytest.fixture(scope="session")
def s3(tmp_path_factory: pytest.TempPathFactory) -> Iterator[S3]:
    with running_s3(tmp_path_factory.mktemp("s3")) as running:
        yield running


@pytest.fixture(scope="session")
def s3_environment(s3: S3) -> dict[str, str]:
    return s3.environment


@pytest.fixture(scope="module", params=["embedded", "shared"])
def new_backend(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Callable[[], dict[str, Any]]:
    """Makes empty storage of each kind, as settings. Servers given the same ones are replicas."""
    if request.param == "embedded":
        return lambda: {"data_dir": tmp_path_factory.mktemp("data")}
    postgres, s3 = request.getfixturevalue("postgres"), request.getfixturevalue("s3")
    return lambda: {
        "database_url": postgres.new_database(),
        "artefacts_url": s3.new_url(),
        "environment": s3.environment,
    }


@pytest.fixture
def backend(new_backend: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    return new_backend()
