"""uvicorn's HTTP protocol, with a few changes. It relies on that class's private parts.

It declines an offer to upgrade, as to HTTP/2, and reads the body all the same (RFC 9110, 7.8).

Under load it holds short writes to the end of the loop's turn. A write is a system call, and one
that wakes its reader costs as much as a prediction, so an answer's head and body go as one.
"""

import asyncio
from collections.abc import Sized
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MOST_HELD = 2**16  # bytes


class Protocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._holding = _Holding(transport, self.tasks)
        super().connection_made(cast(asyncio.Transport, self._holding))

    def eof_received(self) -> None:
        self._holding.flush()

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        try:
            while data:
                data = self._feed(data)
        except httptools.HttpParserError:
            self.send_400_response("Invalid HTTP request received.")

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        """uvicorn copies a piece into a bytearray and out again, but not if it finds bytes."""
        if not self.cycle.body:
            self.cycle.body = b""  # type: ignore[assignment]
        elif isinstance(self.cycle.body, bytes):  # Bytes would be copied whole for each piece.
            self.cycle.body = bytearray(self.cycle.body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()
            # A long last piece pauses reading, and a paused connection never shows a hang-up.
            if not self.pipeline:
                self.flow.resume_reading()

    def _feed(self, data: bytes) -> bytes:
        """The parser stops at an offer to upgrade. This gives the request back without it."""
        try:
            self.parser.feed_data(data)
            return b""
        except httptools.HttpParserUpgrade as stop:
            rest = data[stop.args[0] :]
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        if method == b"CONNECT":
            raise httptools.HttpParserError
        lines = [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        return b"\r\n".join([b"%b %b HTTP/%b" % (method, self.url, version), *lines, b"", rest])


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
