"""The errors that callers see. The routes give each class its HTTP status."""


class RiataError(Exception):
    """An error has a stable `code`, and a `detail` that says what to do. `row` counts from 1."""

    def __init__(
        self, code: str, detail: str, column: str | None = None, row: int | None = None
    ) -> None:
        # All four go to the base class, so that the error survives the trip from a worker.
        super().__init__(code, detail, column, row)
        self.code, self.detail, self.column, self.row = code, detail, column, row

    def __str__(self) -> str:
        return self.detail


class Invalid(RiataError):
    """The caller's data or spec is at fault."""


class Unauthenticated(RiataError):
    """The request has no key, or an unknown one."""


class Forbidden(RiataError):
    """The key, the origin or the location is not allowed."""


class NotFound(RiataError):
    """What the request names does not exist."""


class Conflict(RiataError):
    """The thing is in use, or the request is at odds with an earlier one."""


class TooLarge(RiataError):
    """The request exceeds a stated limit."""


class Busy(RiataError):
    """The queue is full."""


class Unavailable(RiataError):
    """Storage or a worker failed; the request itself may be sound."""


class StorageFull(RiataError):
    """No room is left to store the result."""
