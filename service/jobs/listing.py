"""Shows a task that takes a while among the jobs, where it can be seen and cancelled."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from service.callers import current_request
from service.errors import RiataError
from service.storage import jobs
from service.storage.database import Database
from service.storage.jobs import Claim

T = TypeVar("T")

_UNLISTED_SECONDS = 1  # most tasks end sooner, and so cost the catalogue nothing
_LONGEST_PATH = 300


async def listed(database: Database, claim: Claim, work: Callable[[], Awaitable[T]]) -> T:
    """Does the work. It goes on unlisted if the catalogue cannot take its record."""
    entering: asyncio.Task[None] | None = None

    async def note(change: Callable[..., Any], *args: Any, **fields: Any) -> None:
        with suppress(RiataError):
            await asyncio.to_thread(
                database.change, lambda db: change(db, *args, **fields), synced=False
            )

    def enter() -> None:
        nonlocal entering
        scope = current_request.get({"method": "", "path": ""})
        path = scope["path"][:_LONGEST_PATH].replace("\0", "")  # PostgreSQL's text has no NUL
        fields = {"runner": claim.runner, "request": f"{scope['method']} {path}"}
        entering = asyncio.create_task(note(jobs.add, claim.job, True, None, **fields))

    timer = asyncio.get_running_loop().call_later(_UNLISTED_SECONDS, enter)
    ending: tuple[Any, ...] = jobs.cancel, claim.job
    try:
        result = await work()
        ending = jobs.succeed, claim, None
        return result
    except RiataError as error:
        ending = jobs.fail, claim, error
        raise
    finally:
        timer.cancel()
        if entering:
            await entering
            await note(*ending)
