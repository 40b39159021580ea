"""What disks, databases and object stores raise, as errors that a caller can act on."""

import errno
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

import obstore.exceptions
import sqlalchemy.exc

from service.errors import RiataError, StorageFull, Unavailable

log = logging.getLogger(__name__)

# By their words, because polars, obstore and the database drivers pass on no errno.
_NO_ROOM = (*map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)), "disk is full")
_FAILURES = (
    OSError,
    obstore.exceptions.BaseError,
    sqlalchemy.exc.OperationalError,
    sqlalchemy.exc.InterfaceError,
    sqlalchemy.exc.TimeoutError,
)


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
    return not isinstance(error, RiataError) and any(words in str(error) for words in _NO_ROOM)


@contextmanager
def explained(place: str) -> Iterator[None]:
    try:
        yield
    except _FAILURES as error:
        # The cause goes to the log alone: it may quote paths and addresses.
        log.warning("The %s failed: %s", place, error)
        if is_out_of_room(error):
            raise no_room() from error
        raise Unavailable(
            "storage_unavailable",
            f"The {place} failed or cannot be reached; the service's log says why. Try again.",
        ) from error
