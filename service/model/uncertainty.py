"""Names what a model learns once about its own errors: for intervals, or for probabilities."""

from typing import Any

State = dict[str, Any]
