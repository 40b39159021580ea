"""What the service holds: models, aliases, datasets, comparisons and jobs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from riata.calls.building import fetch, pages, path, with_json
from riata.exchange import Call, Request

if TYPE_CHECKING:
    from riata import types


def health() -> Call[types.Health]:
    """Raise an error unless the service is ready."""
    return (yield from fetch(Request("GET", "/health")))


def model(model: str) -> Call[types.Model]:
    """Get a model by its id, its name, `name:3` or `name@alias`."""
    return (yield from fetch(Request("GET", path("models", model))))


def models(*, name: str | None = None, limit: int | None = None) -> Call[list[types.ModelSummary]]:
    """List the models, newest first and without coefficients. By default there is no limit."""
    return (yield from pages("/models", limit, name=name))


def delete_model(model: str) -> Call[None]:
    """Delete one model. A bare name means its newest version."""
    # A retry with a bare name would delete the previous version as well.
    yield Request("DELETE", path("models", model), repeatable=False)


def prune(name: str, keep: int, *, dry_run: bool = False) -> Call[types.Pruned]:
    """Delete all but the newest `keep` versions and those with an alias.

    The appended datasets that only they used are deleted too. `dry_run` deletes nothing.
    """
    query = {"keep": keep, "dry_run": dry_run}
    return (yield from fetch(Request("DELETE", path("models", name, "versions"), query)))


def set_alias(name: str, alias: str, version: int, *, force: bool = False) -> Call[types.Alias]:
    """Point an alias at a version. Moving it to another kind of prediction needs `force`."""
    request = Request("PUT", path("models", name, "aliases", alias))
    return (yield from fetch(with_json(request, {"version": version, "force": force})))


def aliases(name: str) -> Call[list[types.Alias]]:
    return (yield from fetch(Request("GET", path("models", name, "aliases"))))["items"]


def alias_history(
    name: str, alias: str, *, limit: int | None = None
) -> Call[list[types.AliasMove]]:
    """List the alias's moves, newest first."""
    return (yield from pages(path("models", name, "aliases", alias, "history"), limit))


def delete_alias(name: str, alias: str) -> Call[None]:
    yield Request("DELETE", path("models", name, "aliases", alias), repeatable=False)


def dataset(dataset_id: str) -> Call[types.Dataset]:
    return (yield from fetch(Request("GET", path("datasets", dataset_id))))


def datasets(
    *, name: str | None = None, limit: int | None = None
) -> Call[list[types.DatasetSummary]]:
    return (yield from pages("/datasets", limit, name=name))


def delete_dataset(dataset_id: str) -> Call[None]:
    yield Request("DELETE", path("datasets", dataset_id), repeatable=False)


def comparison(comparison_id: str) -> Call[types.Comparison]:
    return (yield from fetch(Request("GET", path("comparisons", comparison_id))))


def comparisons(
    *, dataset: str | None = None, limit: int | None = None
) -> Call[list[types.ComparisonSummary]]:
    return (yield from pages("/comparisons", limit, dataset=dataset))


def comparison_report(comparison_id: str) -> Call[str]:
    """Get the comparison's report, as one self-contained HTML page."""
    return (yield Request("GET", path("comparisons", comparison_id, "report"))).text


def delete_comparison(comparison_id: str) -> Call[None]:
    """Delete the comparison, and keep its models."""
    yield Request("DELETE", path("comparisons", comparison_id), repeatable=False)


def job(job_id: str) -> Call[types.Job]:
    return (yield from fetch(Request("GET", path("jobs", job_id))))


def jobs(*, state: str | None = None, limit: int | None = None) -> Call[list[types.Job]]:
    return (yield from pages("/jobs", limit, state=state))


def cancel(job_id: str) -> Call[types.Job]:
    """Stop a job, and get its final state."""
    return (yield from fetch(Request("DELETE", path("jobs", job_id))))
