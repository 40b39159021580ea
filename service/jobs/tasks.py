"""The tasks that a worker process runs.

The HTTP process imports this module too, so a task imports training and plotting only as it runs.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from api_schemas.comparisons import ComparisonRequest, Ranking, Results
from api_schemas.datasets import DatasetLabels
from api_schemas.models import Description
from api_schemas.plots import PictureFormat
from service.errors import StorageFull, Unavailable
from service.jobs.context import TaskContext
from service.jobs.intake import extended_dataset, new_dataset
from service.jobs.registry import Task, task
from service.jobs.sources import DatasetUri, Source, TrainingRequest, Upload
from service.model.calibration import Calibration
from service.model.predictor import Purpose
from service.serving.cache import Sized
from service.storage import datasets, derivations, packing
from service.storage.documents import Stored, dataset_document
from service.storage.jobs import Claim
from service.storage.lookups import Retry
from service.storage.models import ModelRecord


@task(writes=True)
def store_dataset(
    context: TaskContext,
    source: Upload | DatasetUri,
    labels: DatasetLabels,
    retry: Retry | None,
    parent: str | None = None,
    repeat: bool = False,
) -> Stored:
    if earlier := context.store.database.ask(datasets.made_earlier, retry):
        return dataset_document(earlier)
    dataset = (
        extended_dataset(context, source, parent, repeat)
        if parent
        else new_dataset(context, source)
    )
    path = labels.filename or (source.filename if isinstance(source, Upload) else source.uri)
    dataset = replace(dataset, name=labels.name or dataset.name, filename=datasets.file_name(path))
    with context.publishing() as db:
        if not (earlier := datasets.made_earlier(db, retry)):
            if parent:  # had it been deleted meanwhile, the shared parts would be gone
                datasets.require(db, parent, keep=False)
            datasets.add(db, dataset, kept=True, retry=retry)
    if earlier:
        context.store.artefacts.delete_folder(context.folder)
    return dataset_document(earlier or dataset)


@task(writes=True)
def train_model(context: TaskContext, request: TrainingRequest, claim: Claim) -> Stored:
    from service.jobs.training import train_and_store

    return train_and_store(context, request, claim)


@task(writes=True)
def store_derived(
    context: TaskContext, record: ModelRecord, key: str, computation: Task[Any]
) -> Sized:
    """Computes something for a model, and stores it under `key` for later requests."""
    answer = computation.run(context)
    packed = packing.pack(answer=answer)
    try:
        file = context.store.artefacts.put(f"{context.folder}/derived.joblib", packed)
        with context.publishing() as db:
            derivations.add(db, record.id, key, file)
    except (StorageFull, Unavailable):  # the answer is sound all the same, and can be made again
        with suppress(StorageFull, Unavailable):
            context.store.delete_orphans([context.folder])
    return answer, len(packed)


@task()
def rank_specs(context: TaskContext, source: Source, request: ComparisonRequest) -> Ranking:
    from service.analysis import comparisons

    return comparisons.rank_specs(context.table(source), request, context.limits)


@task()
def rank_models(
    context: TaskContext, dataset: str, models: list[tuple[ModelRecord, Calibration | None]]
) -> Results:
    from service.analysis import challengers

    rows, table = context.open(dataset)
    entrants = []
    for record, calibration in models:
        model, trained_on = (
            context.model(record),
            context.store.database.ask(datasets.find, record.dataset),
        )
        seen = trained_on.grew_from(dataset) or rows.grew_from(trained_on.id)
        entrants.append(
            challengers.Challenger(
                record,
                model.predictor,
                Description.model_validate(model.description),
                calibration,
                trained_on.rows if seen or rows.sha256 == trained_on.sha256 else 0,
            )
        )
    return challengers.rank_models(dataset, table, entrants)


@task()
def comparison_page(
    context: TaskContext, results: bytes, coefficients: str | None
) -> dict[str, str]:
    from service.analysis.reports.comparison_page import comparison_page

    return comparison_page(results, coefficients)


@task()
def draw(context: TaskContext, plot: str, format: PictureFormat) -> bytes:
    from service.analysis.plots.drawing import draw_picture

    return draw_picture(plot, format)


@task()
def on_rows(
    context: TaskContext,
    record: ModelRecord,
    source: Source,
    purpose: Purpose,
    function: Callable[..., Any],
    *args: Any,
) -> Any:
    """Calls `function(predictor, table, *args)`, with the table read as the model expects."""
    predictor = context.model(record).predictor
    return function(predictor, context.table(source, predictor.columns_for(purpose)), *args)


@task()
def on_predictor(
    context: TaskContext, record: ModelRecord, function: Callable[..., Any], *args: Any
) -> Any:
    """Calls `function(predictor, *args)`."""
    return function(context.model(record).predictor, *args)
