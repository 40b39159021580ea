"""Describes a request and its retries, without doing any I/O.

A call is a generator that yields requests and pauses, and is sent the responses. The blocking and
the asynchronous client drive the same generators.
"""

import io
import itertools
import random
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import httpx

from riata import errors

T = TypeVar("T")

_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_HOPELESS = (httpx.UnsupportedProtocol, httpx.LocalProtocolError)
_LONGEST_PAUSE = 30.0
_ONE_WRITE = 2**20


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    params: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    content: bytes | None = None
    files: Mapping[str, Any] | None = None
    repeatable: bool = True  # whether a second copy is harmless if the first one took effect

    def arguments(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "url": self.path,
            "params": {name: value for name, value in self.params.items() if value is not None},
            "headers": self.headers,
            "content": self.content,
            "files": self.files,
        }


def in_pieces(body: Any) -> Any:
    """Long bytes as a file. Given whole, httpx copies all that is left after each partial write."""
    return io.BytesIO(body) if isinstance(body, bytes) and len(body) > _ONE_WRITE else body


Outcome: TypeAlias = httpx.Response | httpx.TransportError
# Yields a request, to be sent back its response, or a number of seconds to pause.
Call: TypeAlias = Generator[Request | float, Any, T]


def with_retries(call: Call[T], retries: int) -> Call[T]:
    """Wraps a call so that it sees only successful responses. The driver sends any `Outcome`."""
    reply = None
    while True:
        try:
            step = call.send(reply)
        except StopIteration as finished:
            return finished.value
        reply = (yield from _persist(step, retries)) if isinstance(step, Request) else (yield step)


def _persist(request: Request, retries: int) -> Call[httpx.Response]:
    for attempt in itertools.count():
        outcome: Outcome = yield request
        if isinstance(outcome, httpx.Response) and outcome.is_success:
            return outcome
        if attempt == retries or not _worth_retrying(request, outcome):
            break
        yield _pause(attempt, outcome)
    if isinstance(outcome, httpx.Response):
        raise errors.from_response(outcome)
    url = outcome.request.url
    # The message about a malformed header is hidden, since it would quote the key.
    hidden = isinstance(outcome, httpx.LocalProtocolError)
    cause = "" if hidden else str(outcome)
    raise errors.Unreachable(
        f"No answer came from {url.scheme}://{url.netloc.decode()} "
        f"({cause or type(outcome).__name__}). Start the service with `riata serve`, or give its "
        "address in RIATA_URL."
    ) from (None if hidden else outcome)


def _worth_retrying(request: Request, outcome: Outcome) -> bool:
    if isinstance(outcome, httpx.TransportError):
        harmless = request.repeatable or isinstance(outcome, _NEVER_SENT)
        return harmless and not isinstance(outcome, _HOPELESS)
    if outcome.status_code == 429:
        return True
    passing = "retry-after" in outcome.headers or not errors.is_problem(outcome)
    return request.repeatable and passing and outcome.status_code in (502, 503, 504)


def _pause(attempt: int, outcome: Outcome) -> float:
    asked = outcome.headers.get("retry-after", "") if isinstance(outcome, httpx.Response) else ""
    seconds = max(0.25 * 2 ** min(attempt, 8), float(asked) if asked.isdecimal() else 0)
    return min(seconds, _LONGEST_PAUSE) * random.uniform(1, 1.25)  # so that callers spread out
