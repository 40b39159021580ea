"""An upload on its way in: in memory while it is small, and then in a scratch file."""

import asyncio
import hashlib
from contextlib import suppress
from pathlib import Path

from service.storage.failures import explained

_MEMORY_BYTES = 2**22
# A thread that is busy for longer at a stretch keeps predictions waiting for its core.
_BATCH_BYTES = 2**19


class Spool:
    """Writes one batch on a thread while the event loop receives and hashes the next.

    Each piece is hashed as it comes, while it is still in the processor's cache.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._hash = path, hashlib.sha256()
        self._batch: list[bytes | memoryview] = []
        self._batch_bytes = 0
        self._writing: asyncio.Future[None] | None = None

    @property
    def sha256(self) -> str:
        return self._hash.hexdigest()

    def add(self, chunk: bytes | memoryview) -> None:
        self._hash.update(chunk)
        self._batch.append(chunk)
        self._batch_bytes += len(chunk)

    async def extend(self, content: bytes | memoryview) -> None:
        """Adds content of any length, and lets other requests run meanwhile."""
        for start in range(0, len(content), _BATCH_BYTES):
            self.add(memoryview(content)[start : start + _BATCH_BYTES])
            await self.spill_if_full()

    async def spill_if_full(self) -> None:
        if self._batch_bytes >= (_BATCH_BYTES if self._writing else _MEMORY_BYTES):
            await self._spill()

    async def finish(self) -> bytes | Path:
        if self._writing is None and self._batch_bytes < _MEMORY_BYTES:
            return b"".join(self._batch)
        await (await self._spill())
        return self._path

    async def discard(self) -> None:
        if self._writing:
            with suppress(Exception):
                await self._writing
            # Not awaited: freeing a large file takes long enough to delay the answer.
            asyncio.get_running_loop().run_in_executor(None, self._path.unlink, True)

    async def _spill(self) -> asyncio.Future[None]:
        if self._writing:
            await self._writing
        batch, self._batch, self._batch_bytes = self._batch, [], 0
        self._writing = asyncio.get_running_loop().run_in_executor(None, self._write, batch)
        return self._writing

    def _write(self, batch: list[bytes | memoryview]) -> None:
        with explained("scratch folder"), self._path.open("ab") as file:
            file.writelines(batch)
