"""What a request must pass before it reaches a route."""

from service.guards.gate import wrap

__all__ = ["wrap"]
