"""One tree of errors that callers can mend. It knows nothing of HTTP; the routes map it."""


class RiataError(Exception):
    """`code` is stable. `detail` names the cause and the mend. `row` counts data rows from 1."""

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
    """No key, or an unknown one."""


class Forbidden(RiataError):
    """The key, origin or location is not allowed this."""


class NotFound(RiataError):
    """No such thing."""


class Conflict(RiataError):
    """The thing is in use, or the request is at odds with an earlier one."""


class TooLarge(RiataError):
    """Past a stated limit."""


class Busy(RiataError):
    """The queue is full."""


class Unavailable(RiataError):
    """Storage or a worker failed; the request itself may be sound."""


class StorageFull(RiataError):
    """No room is left to store the result."""
