"""The fixture that sends a fit down each of the solvers' routes."""

import pytest

from solvers.quadratic import layouts


def pytest_generate_tests(metafunc):
    if "route_shape" in metafunc.fixturenames:
        metafunc.parametrize("route_shape", list(metafunc.module.ROUTES), indirect=True)


@pytest.fixture
def route_shape(request, monkeypatch):
    """Gives each entry of the module's `ROUTES`: rows, terms, density and dense terms."""
    if request.param == "streamed":
        monkeypatch.setattr(layouts, "MAX_HELD_CELLS", 0)
    return request.module.ROUTES[request.param]
