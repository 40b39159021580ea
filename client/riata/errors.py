"""The service's errors, as exceptions."""

from collections.abc import Mapping
from typing import Any

import httpx

PROBLEM = "application/problem+json"


class RiataError(Exception):
    """The root of all that this package raises about the service."""


class Unreachable(RiataError):
    """No answer came."""


class JobCancelled(RiataError):
    """Someone cancelled the job that was waited for."""


class ServiceError(RiataError):
    """The service refused. `code` is stable; `detail` names the cause and the mend."""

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
    """401: no key, or an unknown one."""


class Forbidden(ServiceError):
    """403: the key's scope or the host name."""


class NotFound(ServiceError):
    """404."""


class Conflict(ServiceError):
    """409: in use."""


class TooLarge(ServiceError):
    """413: past a limit."""


class Invalid(ServiceError):
    """422: the data or the spec."""


class Busy(ServiceError):
    """429: the queue stayed full through every retry."""


class Unavailable(ServiceError):
    """5xx: storage, a worker or a gateway failed."""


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
