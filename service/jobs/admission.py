"""Entering a job in the catalogue, or finding the one that an earlier try of the request made."""

import sqlalchemy as sa
from pydantic import ValidationError

from service.errors import Unavailable
from service.jobs.sources import StoredDataset, TrainingRequest, Upload
from service.storage import datasets, holdings, jobs, runners, succession
from service.storage.artefacts import Artefact
from service.storage.jobs import Claim
from service.storage.lookups import Retry, Row
from service.storage.schema import new_id
from service.storage.store import Store, runner_of


def admit_claimed(
    db: sa.Connection, request: TrainingRequest, retry: Retry | None, claim: Claim, room: int | None
) -> Row | None:
    """Records a job whose caller waits, or gives the job that an earlier try made.

    `room` is the most jobs that may be queued, or None if this one starts at once.
    """
    if earlier := jobs.made_earlier(db, retry):
        return earlier
    runners.require_alive(db, claim.runner)
    if room is not None:
        jobs.require_room(db, room)
    jobs.add(db, claim.job, room is None, retry, runner=claim.runner, dataset=_pin(db, request))
    return None


def admit_durable(
    store: Store, request: TrainingRequest, retry: Retry | None, folder: str, room: int
) -> Row:
    """Queues a job with its upload stored in `folder`, so that any replica can run it."""
    with store.database.read() as db:  # spares the upload's copy; the transaction asks again
        if earlier := jobs.made_earlier(db, retry):
            return earlier
        jobs.require_room(db, room)
    keys, source = [], request.source
    if isinstance(source, Upload) and not isinstance(source.content, Artefact):
        keys.append(store.artefacts.put(f"{folder}/upload", source.content, source.sha256).key)
        store.artefacts.seal(folder)
    with store.database.write() as db:
        if not (earlier := jobs.made_earlier(db, retry)):
            jobs.require_room(db, room)
            runners.require_alive(db, runner_of(folder))
            jobs.add(
                db, job := new_id(), False, retry, work=request.to_json(), dataset=_pin(db, request)
            )
            holdings.hold(db, job, keys)
            return jobs.find(db, job)
    store.artefacts.delete_folder(folder)
    return earlier


def claim_next(db: sa.Connection, runner: str) -> tuple[Claim, TrainingRequest] | None:
    while job := jobs.claim_next(db, runner):
        claim, upload_key = Claim(job.id, runner), next(iter(holdings.held_by(db, job.id)), None)
        try:
            return claim, TrainingRequest.from_json(job.work, upload_key)
        except ValidationError:  # left in the queue, it would block every job behind it
            detail = "Another version of Riata queued this job. Send the request again."
            jobs.fail(db, claim, Unavailable("interrupted", detail))
    return None


def require_no_rows_dropped(db: sa.Connection, request: TrainingRequest) -> None:
    if request.refreshes and not request.force and isinstance(request.source, StoredDataset):
        succession.require_newest_rows(db, request.spec.name, request.source.id)


def _pin(db: sa.Connection, request: TrainingRequest) -> str | None:
    if not isinstance(request.source, StoredDataset):
        return None
    datasets.require(db, request.source.id, request.keep_dataset)
    require_no_rows_dropped(db, request)
    return request.source.id
