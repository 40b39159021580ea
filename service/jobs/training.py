"""The task that trains a model and stores it."""

import platform
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import orjson

from api_schemas.models import Description, Overview, PreviousModel
from api_schemas.notices import Notice
from service.errors import Invalid, NotFound
from service.jobs import derived
from service.jobs.admission import require_no_rows_dropped
from service.jobs.cluster import is_for_cluster
from service.jobs.context import TaskContext
from service.jobs.sources import StoredDataset, TrainingRequest, Upload
from service.serving.scoring import score_table
from service.storage import datasets, derivations, jobs, lineage, models, packing, parts, succession
from service.storage.artefacts import Artefact, Damaged
from service.storage.documents import Stored, merged
from service.storage.jobs import Claim
from service.tables.table import Table
from service.terms.target import has_target
from service.training.describe import describe
from service.training.diagnosis import new_rows
from service.training.incremental.state import STATISTICS
from service.training.incremental.statistics import SufficientStatistics
from service.training.profiling import quick_profile
from service.training.train import train

_VERSIONS = {"python": platform.python_version()} | {
    name: version(name) for name in ("riata", "numpy", "scipy", "numba", "polars", "scikit-learn")
}
_READ, _FITTED = 0.1, 0.95  # how far along a job is at these points
_background = ThreadPoolExecutor(1)


def train_and_store(context: TaskContext, request: TrainingRequest, claim: Claim) -> Stored:
    """Fit the model, store it with its dataset if that is new, and end the job: all or nothing."""
    source, artefacts = request.source, context.store.artefacts
    storing = statistics = None
    if isinstance(source, StoredDataset):
        dataset, table = context.open(source.id)
    else:
        table = context.read(source)
        storing = _background.submit(
            parts.write_table, artefacts, context.folder, table, source.sha256
        )
        if is_for_cluster(table, context.settings):  # its workers can open stored parts alone
            table = context.stored(storing.result())
    try:
        context.progress(_READ)
        fitted = train(
            table.kept_open(),
            request.spec,
            context.limits,
            lambda share: context.progress(_READ + (_FITTED - _READ) * share),
            _statistics_of(context, request.refreshes) if request.refreshes else None,
            is_refresh=request.refreshes is not None,
        )
        if fitted.statistics:
            statistics = _background.submit(_store_statistics, context, fitted.statistics)
        described, state = describe(fitted), fitted.to_state() | quick_profile(fitted)
    finally:
        # The folder is swept after a failure, so nothing may still be writing to it.
        writing: list[Future[Any] | None] = [storing, statistics]
        wait(filter(None, writing))
    if storing and isinstance(source, Upload):
        dataset = replace(storing.result(), filename=source.filename)

    described.warnings[:0] = _against_earlier_models(context, request, table, described)
    if request.refreshes:
        described.previous = _previous(context, request.refreshes, table)
    description, overview = _rendered(described, dataset.sha256)
    packed = packing.pack(description=description, state=state)
    file = artefacts.put(f"{context.folder}/model.joblib", packed)
    statistics_file = statistics.result() if statistics else None
    with context.publishing() as db:
        if storing:
            datasets.add(db, dataset, kept=False)
        else:
            datasets.require(db, dataset.id, keep=False)
        require_no_rows_dropped(db, request)  # again: another refresh may have ended by now
        made_by = "refresh" if request.refreshes else "path" if request.path_of else "training"
        descent = lineage.describe(
            db, dataset.ancestry, made_by, request.refreshes or request.path_of
        )
        model = models.add(db, request.spec.name, dataset.id, file, overview, descent)
        if statistics_file:
            derivations.add(db, model.id, derivations.STATISTICS, statistics_file)
        jobs.succeed(db, claim, model.id)
    return Stored(model.id, model.document(description))


def _against_earlier_models(
    context: TaskContext, request: TrainingRequest, table: Table, description: Description
) -> Iterator[Notice]:
    """Warnings from comparing a new model with the one it refreshes, or its name's last version."""
    ask, name = context.store.database.ask, request.spec.name
    with suppress(NotFound, Damaged):  # the earlier model is gone, and the new one is sound
        if request.refreshes:
            old = context.model(ask(models.find, request.refreshes))
            start = ask(datasets.find, old.record.dataset).rows
            yield from new_rows.mispredicted(old.predictor, old.description, table, start)
        elif last := ask(succession.newest, name):
            overviews = ask(models.overview, last.id), _overview(description)
            if change := succession.change_of_answer(*overviews):
                message = (
                    f"This version {change}, unlike {name}:{last.version}, and callers of "
                    f'"{name}" now get it. If you did not intend that, delete it and train under '
                    "another name."
                )
                yield Notice(code="answer_changed", message=message)


def _previous(context: TaskContext, model: str, table: Table) -> PreviousModel | None:
    """Scores the refreshed model on the new rows, unless it is gone or none can be scored."""
    ask = context.store.database.ask
    with suppress(NotFound, Damaged, Invalid):
        old = context.model(ask(models.find, model))
        is_new = np.arange(table.rows) >= ask(datasets.find, old.record.dataset).rows
        rows, calibration = is_new & has_target(table, old.predictor.target.names), None
        if old.predictor.target.classes and not (calibration := old.state.get("uncertainty")):
            calibration = derived.calibration.compute(old.record, None).run(context)
        metrics = score_table(old.predictor, table, rows, calibration)
        return PreviousModel(model=model, metrics=metrics)
    return None


def _store_statistics(context: TaskContext, statistics: SufficientStatistics) -> Artefact:
    packed = packing.pack(moments=STATISTICS.dump(statistics))
    return context.store.artefacts.put(f"{context.folder}/ledger.joblib", packed)


def _statistics_of(context: TaskContext, model: str) -> SufficientStatistics | None:
    if file := context.store.database.ask(derivations.find, model, derivations.STATISTICS):
        with suppress(Damaged):  # the rows give the same model
            return STATISTICS.load(packing.unpack(context.store.artefacts.read(file))["moments"])
    return None


def _rendered(description: Description, data_sha256: str) -> tuple[bytes, bytes]:
    """Gives the JSON of the whole description, and of the part that lists show."""
    provenance = orjson.dumps({"provenance": {"data_sha256": data_sha256, "versions": _VERSIONS}})
    return merged(description.model_dump_json().encode(), provenance), _overview(description)


def _overview(description: Description) -> bytes:
    return description.model_dump_json(include=set(Overview.model_fields)).encode()
