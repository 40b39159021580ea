"""Jobs in the catalogue. A job belongs to its runner for as long as that runner's lease holds."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from service import errors
from service.errors import Busy, Conflict, RiataError, StorageFull, Unavailable
from service.storage import holdings, lookups, runners
from service.storage.lookups import Retry, Row
from service.storage.schema import jobs, now, timestamp

MOST_ATTEMPTS = 3
_KEPT_FOR = timedelta(days=7)
_UNFINISHED = jobs.c.finished_at.is_(None)
_UNCLAIMED = (jobs.c.state == "queued") & jobs.c.runner.is_(None)
_OWNED = _UNFINISHED & (jobs.c.id == sa.bindparam("job")) & (jobs.c.runner == sa.bindparam("by"))
_UPDATE_OWNED = jobs.update().where(_OWNED)
_COUNT_QUEUED = sa.select(sa.func.count()).where(jobs.c.state == "queued")
# The names under which the errors of failed jobs are stored.
_ERROR_KINDS: dict[str, type[RiataError]] = {
    "Invalid": errors.Invalid,
    "Unauthenticated": errors.Unauthenticated,
    "Forbidden": errors.Forbidden,
    "NotFound": errors.NotFound,
    "Conflict": errors.Conflict,
    "TooLarge": errors.TooLarge,
    "Busy": errors.Busy,
    "Unavailable": errors.Unavailable,
    "StorageFull": errors.StorageFull,
    "RiataError": errors.RiataError,
}


@dataclass(frozen=True)
class Claim:
    job: str
    runner: str


def add(db: sa.Connection, job: str, running: bool, retry: Retry | None, **fields: Any) -> None:
    row = {"id": job, "created_at": now(), "progress": 0, "attempts": int(running)}
    row |= {"state": "running" if running else "queued"} | (asdict(retry) if retry else {})
    db.execute(jobs.insert(), row | fields)


def require_room(db: sa.Connection, most_queued: int) -> None:
    if db.execute(_COUNT_QUEUED).scalar_one() >= most_queued:
        raise Busy(
            "queue_full",
            f"{most_queued} jobs are waiting already. Try again shortly, or raise "
            "RIATA_MAX_QUEUED_JOBS.",
        )


def find(db: sa.Connection, job: str) -> Row:
    return lookups.by_id(db, jobs, job)


def made_earlier(db: sa.Connection, retry: Retry | None) -> Row | None:
    return lookups.earlier(db, jobs, retry)


def page(
    db: sa.Connection, limit: int, cursor: str | None, filters: dict[str, str]
) -> tuple[Sequence[Row], str | None]:
    query = sa.select(*(column for column in jobs.c if column.name != "work"))
    return lookups.page(db, query.filter_by(**filters), limit, cursor)


def unfinished(db: sa.Connection) -> Sequence[Row]:
    return db.execute(
        sa.select(*jobs.c["id", "state", "runner", "progress"]).where(_UNFINISHED)
    ).all()


def lost(db: sa.Connection, claims: list[Claim]) -> list[Claim]:
    """Those of the claims whose jobs were cancelled, or taken from their runner."""
    held = {claim.job: claim for claim in claims}
    rows = db.execute(sa.select(*jobs.c["id", "state", "runner"]).where(jobs.c.id.in_(held)))
    return [
        held[job.id]
        for job in rows.all()
        if job.state in ("cancelled", "failed") or job.runner != held[job.id].runner
    ]


def claim_next(db: sa.Connection, runner: str) -> Row | None:
    runners.require_alive(db, runner)
    job = db.execute(jobs.select().where(_UNCLAIMED).order_by(jobs.c.position).limit(1)).first()
    if job:
        taken = {"state": "running", "runner": runner, "attempts": job.attempts + 1}
        db.execute(jobs.update().filter_by(id=job.id), taken)
    return job


def start(db: sa.Connection, claim: Claim) -> None:
    if not _update(db, claim, state="running", attempts=1):
        raise error_of(find(db, claim.job))


def report(db: sa.Connection, progress: dict[Claim, float]) -> None:
    for claim, share in progress.items():
        _update(db, claim, progress=share)


def succeed(db: sa.Connection, claim: Claim, model: str | None) -> None:
    """Raises if the job was cancelled or handed on, which undoes the transaction's model too."""
    if not _finish(db, claim, state="succeeded", progress=1, model=model):
        raise error_of(find(db, claim.job))


def fail(db: sa.Connection, claim: Claim, error: RiataError) -> None:
    kind = next(name for name, base in _ERROR_KINDS.items() if isinstance(error, base))
    fields: dict[str, Any] = {"error": json.dumps([kind, *error.args]).encode()}
    if isinstance(error, Unavailable | StorageFull):
        fields["idempotency_key"] = None  # the request may be sound, so let its retry run
    _finish(db, claim, state="failed", **fields)


def cancel(db: sa.Connection, job: str) -> Row:
    if find(db, job).finished_at is None:
        ended = {"state": "cancelled", "finished_at": now(), "work": None}
        db.execute(jobs.update().filter_by(id=job), ended)
        holdings.release(db, job)
    return find(db, job)


def hand_on(db: sa.Connection, runner: str, crashed: bool) -> None:
    """Queue a stopped runner's jobs again, or fail those that cannot or should not be resumed."""
    query = sa.select(*jobs.c["id", "attempts", "work"])  # a backup may have an older schema
    for job in db.execute(query.where(_UNFINISHED, jobs.c.runner == runner)).all():
        claim, attempts = Claim(job.id, runner), job.attempts if crashed else job.attempts - 1
        if job.work is None:
            fail(db, claim, runners.interrupted())
        elif attempts >= MOST_ATTEMPTS:
            detail = (
                f"The service died {attempts} times while running this job, which may be the "
                "cause. See the service's log, and check its memory, before sending it again."
            )
            fail(db, claim, Unavailable("interrupted", detail))
        else:
            _update(db, claim, state="queued", runner=None, progress=0, attempts=attempts)


def forget_old(db: sa.Connection) -> None:
    db.execute(jobs.delete().where(jobs.c.finished_at < timestamp(datetime.now(UTC) - _KEPT_FOR)))


def error_of(job: Row) -> RiataError:
    """Why a job gave no model."""
    if job.error:
        kind, *args = json.loads(job.error)
        return _ERROR_KINDS[kind](*args)
    if job.state == "cancelled":
        return Conflict("job_cancelled", f'The job "{job.id}" was cancelled, so it has no result.')
    return runners.interrupted()


def _update(db: sa.Connection, claim: Claim, **fields: Any) -> bool:
    owner = {"job": claim.job, "by": claim.runner}
    return db.execute(_UPDATE_OWNED, owner | fields).rowcount == 1


def _finish(db: sa.Connection, claim: Claim, **fields: Any) -> bool:
    if finished := _update(db, claim, finished_at=now(), work=None, **fields):
        holdings.release(db, claim.job)
    return finished
