"""Models kept ready to predict. A hit costs two dictionary lookups and never leaves the loop."""

import asyncio
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from functools import cached_property
from time import monotonic
from typing import Any
from urllib.parse import quote

import orjson

from service.drift.profile import RowCounter
from service.model.predictor import Predictor
from service.serving.references import References
from service.storage import models, packing
from service.storage.artefacts import Damaged
from service.storage.models import ModelRecord
from service.storage.store import Store

_BYTES_IN_MEMORY_PER_BYTE_STORED = 4  # names and levels grow as they become Python objects
_REFERENCES_PER_ENTRY = 8

Sized = tuple[Any, int]  # a value, and the size of its file


class LoadedModel:
    def __init__(self, store: Store, record: ModelRecord) -> None:
        try:
            content = store.artefacts.read(record.file)
        except Damaged:
            store.database.ask(models.find, record.id)  # not found, if it was just deleted
            raise
        contents = packing.unpack(content)
        self.record, self.stored_bytes = record, len(content)
        self.state: dict[str, Any] = contents["state"]
        self.predictor = Predictor.from_state(self.state["predictor"])
        self._description: bytes = contents["description"]
        self.counter: RowCounter | None = None  # It is set once the profile is to hand.

    @cached_property
    def header(self) -> tuple[bytes, bytes]:
        """Says which model answered, as a dictionary of RFC 9651, which allows only ASCII."""
        record = self.record
        named = f', name="{quote(record.name)}", version={record.version}' if record.name else ""
        return b"riata-model", f'id="{record.id}"{named}'.encode()

    @cached_property
    def description(self) -> dict[str, Any]:
        return orjson.loads(self._description)

    def document(self) -> bytes:
        return self.record.document(self._description)


class ModelCache:
    """Drops the least recently used entry first. A model never changes, but a reference may."""

    def __init__(self, store: Store, most_entries: int, most_bytes: int) -> None:
        self._store, self._most_entries, self._most_bytes = store, most_entries, most_bytes
        self._entries: OrderedDict[Hashable, Sized] = OrderedDict()
        self._loading: dict[Hashable, asyncio.Task[Any]] = {}
        self._waiting: Counter[Hashable] = Counter()
        self.references = References(store.database)
        self.size_bytes = 0

    def __len__(self) -> int:
        return len(self._entries)

    async def find(self, reference: str) -> LoadedModel:
        references = self.references
        if (now := monotonic()) > references.trusted_until:
            await references.revalidate(now)
        ids = references.ids  # if it is replaced during the lookup, the answer may be stale
        if (model := ids.get(reference)) in self._entries:
            self._entries.move_to_end(model)
            return self._entries[model][0]
        record = await asyncio.to_thread(self._store.database.ask, models.find, reference)
        if len(ids) >= _REFERENCES_PER_ENTRY * self._most_entries:
            ids.clear()
        ids[reference] = record.id
        return await self.get(record.id, lambda: asyncio.to_thread(self._load, record))

    async def get(self, key: Hashable, load: Callable[[], Awaitable[Sized]]) -> Any:
        """Gives the value under `key`. Callers share one load, which stops if they all leave."""
        if key in self._entries:
            self._entries.move_to_end(key)
            return self._entries[key][0]
        if key not in self._loading:
            self._loading[key] = asyncio.create_task(self._fill(key, load))
        loading = self._loading[key]
        self._waiting[key] += 1
        try:
            return await asyncio.shield(loading)
        finally:
            self._waiting[key] -= 1
            if not self._waiting[key]:
                del self._waiting[key], self._loading[key]
                loading.cancel()

    def _load(self, record: ModelRecord) -> Sized:
        model = LoadedModel(self._store, record)
        return model, model.stored_bytes

    async def _fill(self, key: Hashable, load: Callable[[], Awaitable[Sized]]) -> Any:
        value, stored_bytes = await load()
        size = stored_bytes * _BYTES_IN_MEMORY_PER_BYTE_STORED
        self.size_bytes += size
        while self._entries and (
            len(self._entries) >= self._most_entries or self.size_bytes > self._most_bytes
        ):
            self.size_bytes -= self._entries.popitem(last=False)[1][1]
        self._entries[key] = value, size
        return value
