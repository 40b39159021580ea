"""What a task has to hand while it runs in a worker process."""

import logging
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Self

import sqlalchemy as sa

from api_schemas.datasets import Column
from service.errors import RiataError
from service.jobs.cluster import Cluster, is_for_cluster
from service.jobs.messages import Call, Outcome, Progress
from service.jobs.sources import Source, StoredDataset, Upload
from service.memory import out_of_memory
from service.serving.cache import LoadedModel
from service.settings import Settings
from service.storage import datasets, failures, parts, runners
from service.storage.artefacts import Artefact, Damaged
from service.storage.datasets import DatasetRecord
from service.storage.models import ModelRecord
from service.storage.store import Store, runner_of
from service.tables.reading.read import read_table
from service.tables.table import Table

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_REPORTS = 0.05
_recent_models = lru_cache(2)(LoadedModel)


class TaskContext:
    """Gives one task its settings, tables, models and folders, and reports its progress."""

    def __init__(
        self, settings: Settings, store: Store, folder: str, send: Callable[[Progress], None]
    ) -> None:
        self.settings, self.limits, self.store, self.folder = (
            settings,
            settings.limits,
            store,
            folder,
        )
        self.scratch = settings.scratch_dir / folder
        self._send, self._reported_at = send, time.monotonic()
        self._opened: list[str] = []
        self._cluster = Cluster(settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cluster.close()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def perform(self, call: Call) -> Outcome:
        try:
            try:
                return Outcome(call.task.run(self))
            except Damaged:
                for dataset in self._opened:  # not found, if it was deleted while being read
                    self.store.database.ask(datasets.find, dataset)
                raise
        except BaseException as error:  # a panic in polars is no Exception
            return Outcome(error=_for_caller(error))

    def progress(self, share: float) -> None:
        if (moment := time.monotonic()) - self._reported_at > _SECONDS_BETWEEN_REPORTS:
            self._reported_at = moment
            self._send(Progress(float(share)))

    def model(self, record: ModelRecord) -> LoadedModel:
        return _recent_models(self.store, record)

    def training_inputs(self, record: ModelRecord) -> tuple[Table, dict[str, Any], dict[str, Any]]:
        """Gives the model's training table, description and state."""
        model = self.model(record)
        return self.open(record.dataset)[1], model.description, model.state

    def table(self, source: Source, expected: Sequence[Column] | None = None) -> Table:
        if isinstance(source, StoredDataset):
            return self.open(source.id)[1]
        return self.read(source, expected)

    def open(self, dataset: str) -> tuple[DatasetRecord, Table]:
        record = self.store.database.ask(datasets.find, dataset)
        self._opened.append(dataset)
        return record, self.stored(record)

    def stored(self, record: DatasetRecord) -> Table:
        table = parts.open_table(self.store.artefacts, record, self.scratch)
        return self._cluster.serving(table) if is_for_cluster(table, self.settings) else table

    def read(
        self, upload: Upload, expected: Sequence[Column] | None = None, keeps_text: bool = False
    ) -> Table:
        content = upload.content
        if isinstance(content, Artefact):
            content = self.store.artefacts.as_file(content, self.scratch)
        return read_table(content, upload.options, self.limits, self.scratch, expected, keeps_text)

    @contextmanager
    def publishing(self) -> Iterator[sa.Connection]:
        """Opens the one transaction that makes the files of this task visible."""
        self.store.artefacts.seal(self.folder)
        with self.store.database.write() as db:
            runners.require_alive(db, runner_of(self.folder))
            yield db


def _for_caller(error: BaseException) -> RiataError:
    if isinstance(error, RiataError):
        return error
    if isinstance(error, MemoryError):
        return out_of_memory()
    if failures.is_out_of_room(error):
        return failures.no_room()
    log.error("A task failed", exc_info=error)
    return failures.internal_error()
