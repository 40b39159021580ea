import pytest

ROWS = [{"x": x, "y": 2 * x + (x % 3)} for x in range(12)]


@pytest.fixture
def order():
    """A body for POST /models."""
    return {"rows": ROWS, "spec": {"type": "ols", "target": "y"}}
