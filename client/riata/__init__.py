"""The client of a Riata service."""

from riata.clients import AsyncClient, Client
from riata.errors import (
    Busy,
    Conflict,
    Forbidden,
    Invalid,
    JobCancelled,
    NotFound,
    RiataError,
    ServiceError,
    TooLarge,
    Unauthenticated,
    Unavailable,
    Unreachable,
)
from riata.tables import Stored

__all__ = [
    "AsyncClient",
    "Busy",
    "Client",
    "Conflict",
    "Forbidden",
    "Invalid",
    "JobCancelled",
    "NotFound",
    "RiataError",
    "ServiceError",
    "Stored",
    "TooLarge",
    "Unauthenticated",
    "Unavailable",
    "Unreachable",
]
