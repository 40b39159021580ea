"""Turns the failures of disks, databases and object stores into errors that say what to do."""

import errno
import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import obstore.exceptions
import sqlalchemy.exc

from service.errors import RiataError, StorageFull, Unavailable

log = logging.getLogger(__name__)

# These are matched by their text, since polars, obstore and the drivers pass on no errno.
_NO_ROOM = (*map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)), "disk is full")
_FAILURES = (
    OSError,
    obstore.exceptions.BaseError,
    sqlalchemy.exc.OperationalError,
    sqlalchemy.exc.InterfaceError,
    sqlalchemy.exc.TimeoutError,
    sqlalchemy.exc.InternalError,  # PostgreSQL's refusal to write is one
    sqlalchemy.exc.ProgrammingError,  # and so is its refusal of a right
)
_READ_ONLY = ("in a read-only transaction", "readonly database", os.strerror(errno.EROFS))
_DENIALS = (
    PermissionError,
    obstore.exceptions.PermissionDeniedError,
    obstore.exceptions.UnauthenticatedError,
)
_DENIED = (  # obstore gives a refused listing no type of its own
    *map(os.strerror, (errno.EACCES, errno.EPERM)),
    *("401 Unauthorized", "403 Forbidden"),
    *("permission denied for", "authentication failed", "pg_hba.conf"),
)
_NO_DATABASE = re.compile(r'(database|role) "[^"]*" does not exist|no such database')
_WRONG_REGION = ("incorrectly configured region", "AuthorizationHeaderMalformed")
# PostgreSQL translates its messages, but not these codes.
_READ_ONLY_STATE, _DENIED_STATE = "25006", "42501"


def no_room() -> StorageFull:
    return StorageFull(
        "storage_full",
        "The service's disk is full, so nothing of this request was stored. What was stored "
        "before is intact. Delete models or datasets, or add space, and try again.",
    )


def internal_error() -> RiataError:
    return RiataError(
        "internal_error",
        "The service failed through a fault of its own. Its log has the details, under this "
        "request's X-Request-ID.",
    )


def is_out_of_room(error: BaseException) -> bool:
    return not isinstance(error, RiataError) and _mentions(error, _NO_ROOM)


def is_read_only(error: BaseException) -> bool:
    return _sql_state(error) == _READ_ONLY_STATE or _mentions(error, _READ_ONLY)


def is_denied(error: BaseException) -> bool:
    by_type = isinstance(error, _DENIALS) or _sql_state(error) == _DENIED_STATE
    return by_type or _mentions(error, _DENIED)


def is_missing_bucket(error: BaseException) -> bool:
    return _mentions(error, ["NoSuchBucket"])


@contextmanager
def explained(place: str) -> Iterator[None]:
    try:
        yield
    except _FAILURES as error:
        if not (explanation := _explanation(error, place)):
            raise
        # The cause goes to the log alone: it may quote paths and addresses.
        log.warning("The %s failed: %s", place, error)
        raise explanation from error


def unreachable(place: str) -> Unavailable:
    return Unavailable(
        "storage_unavailable",
        f"The {place} failed or cannot be reached; the service's log says why. Try again.",
    )


def _explanation(error: BaseException, place: str) -> RiataError | None:
    """The error for the caller, or None where the fault is a bug in a query."""
    if is_out_of_room(error):
        return no_room()
    if is_read_only(error):
        return Unavailable(
            "storage_read_only",
            f"The {place} is read-only, so nothing can be stored or deleted; stored models still "
            "predict. The operator must make it writable or, if it is a standby, name the primary.",
        )
    if is_denied(error):
        fault = (
            f"The {place} denies the service permission. The operator must correct the service's "
            "credentials, or grant it the rights to read, list, write and delete there."
        )
    elif is_missing_bucket(error):
        fault = (
            f"The bucket of the {place} does not exist. The operator must create it, or correct "
            "its name in RIATA_ARTEFACTS_URL."
        )
    elif _mentions(error, _WRONG_REGION):
        fault = f"The bucket of the {place} is in another region. The operator must set AWS_REGION."
    elif _NO_DATABASE.search(str(error)):
        fault = (
            f"The database or the role of the {place} does not exist. The operator must create "
            "it, or correct RIATA_DATABASE_URL."
        )
    elif isinstance(error, sqlalchemy.exc.InternalError | sqlalchemy.exc.ProgrammingError):
        # The server ends a transaction that idles, as one does when its process is paused.
        return unreachable(place) if error.connection_invalidated else None
    else:
        return unreachable(place)
    return Unavailable("storage_misconfigured", fault)


def _mentions(error: BaseException, phrases: Iterable[str]) -> bool:
    text = str(error)
    return any(phrase in text for phrase in phrases)


def _sql_state(error: BaseException) -> str | None:
    return getattr(getattr(error, "orig", error), "sqlstate", None)
