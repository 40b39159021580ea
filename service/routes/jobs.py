"""Watching and cancelling jobs."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, Query

from api_schemas.jobs import Job
from api_schemas.pages import JobPage, JobQuery
from service.jobs.services import Services
from service.routes.dependencies import ServicesDep
from service.routes.problems import problem_of
from service.storage import jobs
from service.storage.lookups import Row
from service.storage.schema import timestamp

router = APIRouter(prefix="/jobs", tags=["jobs"])

_CLOCK_SKEW = timedelta(seconds=10)  # a job is dated by the replica that ran it


def job_of(row: Row) -> Job:
    error = problem_of(jobs.error_of(row)) if row.error else None
    return Job.model_validate({**row._mapping, "error": error})


@router.get("")
async def list_jobs(query: Annotated[JobQuery, Query()], services: ServicesDep) -> JobPage:
    """List all training of the last seven days, and any other work that took over a second."""
    rows, following = await services.ask(jobs.page, query.limit, query.cursor, query.filters)
    return JobPage(items=await _reported(services, rows), next=following)


@router.get("/{id}")
async def read_job(id: str, services: ServicesDep) -> Job:
    """Get a job's state and progress, and its model or error once it has ended."""
    return (await _reported(services, [await services.ask(jobs.find, id)]))[0]


@router.delete("/{id}")
async def cancel_job(id: str, services: ServicesDep) -> Job:
    """Stop the work. A job that has ended already is returned as it is."""
    return (await _reported(services, [await services.runner.cancel(id)]))[0]


async def _reported(services: Services, rows: Sequence[Row]) -> list[Job]:
    """A caller who hears that a job succeeded must find its model by name, on any replica."""
    lately = timestamp(datetime.now(UTC) - _CLOCK_SKEW)
    if any(row.model and row.finished_at > lately for row in rows):
        await services.cache.references.settle()
    return [*map(job_of, rows)]
