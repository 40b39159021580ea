"""Watching and cancelling jobs."""

from typing import Annotated

from fastapi import APIRouter, Query

from api_schemas.jobs import Job
from api_schemas.pages import JobPage, JobQuery
from service.routes.dependencies import ServicesDep
from service.routes.problems import problem_of
from service.storage import jobs
from service.storage.lookups import Row

router = APIRouter(prefix="/jobs", tags=["jobs"])


def job_of(row: Row) -> Job:
    error = problem_of(jobs.error_of(row)) if row.error else None
    return Job.model_validate({**row._mapping, "error": error})


@router.get("")
async def list_jobs(query: Annotated[JobQuery, Query()], services: ServicesDep) -> JobPage:
    """All training of the last seven days, whether its caller waited or not."""
    rows, following = await services.ask(jobs.page, query.limit, query.cursor, query.filters)
    return JobPage(items=[*map(job_of, rows)], next=following)


@router.get("/{id}")
async def read_job(id: str, services: ServicesDep) -> Job:
    job = job_of(await services.ask(jobs.find, id))
    if job.model:  # so that the name means the new version here, whichever process trained it
        await services.cache.notice_changes()
    return job


@router.delete("/{id}")
async def cancel_job(id: str, services: ServicesDep) -> Job:
    """Stop the work. A job that has ended already is returned as it is."""
    return job_of(await services.runner.cancel(id))
