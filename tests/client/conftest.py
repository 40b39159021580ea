import pytest

import riata
from tests.support.checkout import DIABETES


@pytest.fixture(scope="session")
def service(server):
    with riata.Client(server.url) as client:
        yield client


@pytest.fixture(scope="session")
def model(service):
    return service.train(DIABETES, {"type": "ols", "target": "progression"})
