"""uvicorn's HTTP protocol, which under load holds short writes to the end of the loop's turn.

A write is a system call, and one that wakes its reader costs as much as a prediction. So an
answer's head and body go as one, and the answers of a turn go one after another.
"""

import asyncio
from collections.abc import Sized
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MOST_HELD = 2**16  # bytes


class Protocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._holding = _Holding(transport, self.tasks)
        super().connection_made(cast(asyncio.Transport, self._holding))

    def eof_received(self) -> None:
        self._holding.flush()


class _Holding:
    def __init__(self, transport: asyncio.Transport, requests: Sized) -> None:
        """`requests` are those under way, on all connections."""
        self._transport, self._requests, self._held = transport, requests, b""
        self._soon = asyncio.get_running_loop().call_soon
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        """Whatever else is done to the transport, closing above all, comes after the writes."""
        self.flush()
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if len(self._requests) > 1 and len(self._held) + len(data) <= _MOST_HELD:
            if not self._held:
                self._soon(self.flush)
            self._held += data
        else:
            self.flush()
            self._transport.write(data)

    def flush(self) -> None:
        held, self._held = self._held, b""
        if held and not self.is_closing():
            self._transport.write(held)
