"""Handles a request whose caller stalls or hangs up, or that the service's stop cuts short."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import TypeVar

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.errors import RiataError, Unavailable

T = TypeVar("T")

CALLER = "riata.caller"  # where a request's `state` holds its caller

_CHECKS_A_TIMEOUT = 10
_GRACE_SECONDS = 1  # work that ends this soon costs less than the worker that stopping it kills

current_request: ContextVar[Scope] = ContextVar("current_request")


class Caller:
    """The client of one connection, which is cut off if it keeps the service waiting too long.

    It keeps the service waiting while it owes a request or more of a body, or reads no answer.
    """

    def __init__(self, transport: asyncio.Transport, timeout: float) -> None:
        self.gone = asyncio.Event()
        self.answers_owed = 0  # requests that wait for the service, and not for the client
        self.idle_checks = 0
        self._transport, self._interval, self._unsent = transport, timeout / _CHECKS_A_TIMEOUT, 0
        self._check_later()

    def hang_up(self) -> None:
        self._timer.cancel()
        self.gone.set()

    def _check_later(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(self._interval, self._check)

    def _check(self) -> None:
        unsent = self._transport.get_write_buffer_size()
        stalled = unsent == self._unsent and (unsent or not self.answers_owed)
        self._unsent, self.idle_checks = unsent, self.idle_checks + 1 if stalled else 0
        if self.idle_checks > _CHECKS_A_TIMEOUT:
            self._transport.abort()
        else:
            self._check_later()


def wrap(app: ASGIApp, problem_response: Callable[[RiataError, str], ASGIApp]) -> ASGIApp:
    async def attended(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not (caller := scope.get("state", {}).get(CALLER)):
            return await app(scope, receive, send)
        body_is_due = True

        async def timed_receive() -> Message:
            nonlocal body_is_due
            if not body_is_due:
                return await receive()
            caller.answers_owed -= 1
            try:
                message = await receive()
            finally:
                caller.answers_owed, caller.idle_checks = caller.answers_owed + 1, 0
            body_is_due = message.get("more_body", False)
            return message

        current_request.set(scope)
        caller.answers_owed += 1
        try:
            return await app(scope, timed_receive, send)
        except asyncio.CancelledError:  # the server does this when its time to shut down is up
            with suppress(RuntimeError):  # the answer had begun, so it can only be cut short
                await problem_response(stopping(), scope["path"])(scope, receive, send)
            return None
        finally:
            caller.answers_owed, caller.idle_checks = caller.answers_owed - 1, 0

    return attended


def stopping() -> Unavailable:
    return Unavailable(
        "interrupted",
        "The service is stopping, and cannot finish this request. Send it again, with the same "
        "Idempotency-Key if it had one.",
    )


async def while_caller_waits(work: Awaitable[T]) -> T:
    """Awaits the work, but cancels it if the caller of the current request hangs up."""
    if not (caller := current_request.get({}).get("state", {}).get(CALLER)):
        return await work
    working, gone = asyncio.ensure_future(work), asyncio.ensure_future(caller.gone.wait())
    try:
        await asyncio.wait([working, gone], return_when=asyncio.FIRST_COMPLETED)
        if working.done() or (await asyncio.wait([working], timeout=_GRACE_SECONDS))[0]:
            return working.result()
        raise ClientDisconnect
    finally:
        gone.cancel()
        if working.cancel():  # its files can be removed only once it has stopped writing them
            await asyncio.wait([working])
