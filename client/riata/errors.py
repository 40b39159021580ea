"""The service's errors, as exceptions."""

from collections.abc import Mapping
from typing import Any

import httpx

PROBLEM = "application/problem+json"


class RiataError(Exception):
    """The base class of every error about the service."""


class Unreachable(RiataError):
    """The service did not answer."""


class JobCancelled(RiataError):
    """Someone cancelled the job that was waited for."""


class ServiceError(RiataError):
    """The service refused the request. `code` is stable, and `detail` says what to do."""

    def __init__(self, problem: Mapping[str, Any], request_id: str | None = None) -> None:
        super().__init__(problem, request_id)
        self.problem, self.request_id = dict(problem), request_id
        self.status: int = problem["status"]
        self.code: str = problem["code"]
        self.detail: str = problem["detail"]
        self.column: str | None = problem.get("column")
        self.row: int | None = problem.get("row")

    def __str__(self) -> str:
        return self.detail


class Unauthenticated(ServiceError):
    """The request had no API key, or an unknown one (401)."""


class Forbidden(ServiceError):
    """The key's scope or the host name does not allow the request (403)."""


class NotFound(ServiceError):
    """What the request names does not exist (404)."""


class Conflict(ServiceError):
    """What the request names is in use, or conflicts with an earlier request (409)."""


class TooLarge(ServiceError):
    """The request exceeds a limit (413)."""


class Invalid(ServiceError):
    """The data or the spec is at fault (422)."""


class Busy(ServiceError):
    """The queue stayed full through every retry (429)."""


class Unavailable(ServiceError):
    """Storage, a worker or a gateway failed (5xx)."""


_BY_STATUS = {
    401: Unauthenticated,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    413: TooLarge,
    422: Invalid,
    429: Busy,
}


def from_problem(problem: Mapping[str, Any], request_id: str | None = None) -> ServiceError:
    status = problem["status"]
    kind = _BY_STATUS.get(status, Unavailable if status >= 500 else ServiceError)
    return kind(problem, request_id)


def is_problem(response: httpx.Response) -> bool:
    return response.headers.get("content-type", "").startswith(PROBLEM)


def from_response(response: httpx.Response) -> ServiceError:
    problem = {
        "status": response.status_code,
        "code": "unexpected_response",
        "detail": f"The answer was {response.status_code} {response.reason_phrase}, and not in "
        "Riata's error format. Check the URL and any proxy on the way.",
    }
    if is_problem(response):
        problem |= response.json()
    return from_problem(problem, response.headers.get("x-request-id"))
