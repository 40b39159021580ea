"""The commands that list and cancel jobs."""

from typing import Annotated, Literal

import typer

from riata.cli import display, shared

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]


def jobs(
    state: Annotated[State | None, typer.Option(help="List only the jobs in this state.")] = None,
    limit: shared.Limit = 100,
    url: shared.Url = None,
    as_json: shared.AsJson = False,
) -> None:
    """List training and other long work, newest first."""
    with shared.connected(url, as_json) as client:
        found = client.jobs(state=state, limit=limit)
    if as_json:
        return display.print_json(found)
    rows = [
        (job["id"], job["request"] or "training", job["state"], job["created_at"][:19])
        for job in found
    ]
    return display.print_table(["id", "work", "state", "created"], rows)


def cancel(
    job: Annotated[str, typer.Argument(help="An id from `riata jobs`.")],
    url: shared.Url = None,
    as_json: shared.AsJson = False,
) -> None:
    """Stop a job."""
    with shared.connected(url, as_json) as client:
        ended = client.cancel(job)
    display.show(ended, as_json, lambda job: typer.echo(f"The job's state is {job['state']}."))
