"""Uploading and training."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from riata import errors, tables
from riata.calls.building import AS_JOB, Options, fetch, idempotent, with_json, with_table
from riata.calls.registry import job, model
from riata.exchange import Call, Request
from riata.tables import Data, Stored

if TYPE_CHECKING:
    from riata import types


def upload(
    data: Data,
    *,
    name: str | None = None,
    columns: Sequence[str] | None = None,
    read: Options | None = None,
) -> Call[types.Dataset]:
    """Store a table, to use many times as `Stored(dataset["id"])`."""
    with tables.as_upload(data, columns) as table:
        request = Request("POST", "/datasets", {"name": name}, headers=idempotent())
        return (yield from fetch(with_table(request, table, read)))


def train(
    data: Data,
    spec: Options,
    *,
    columns: Sequence[str] | None = None,
    read: Options | None = None,
    idempotency_key: str | None = None,
) -> Call[types.Model]:
    """Fit and store a model. If `data` is an array, `columns` names its columns."""
    return (yield from _train(data, spec, columns, read, idempotency_key, {}))


def start_training(
    data: Data,
    spec: Options,
    *,
    columns: Sequence[str] | None = None,
    read: Options | None = None,
    idempotency_key: str | None = None,
) -> Call[types.Job]:
    """Start `train` as a job, to pass to `wait` or `cancel`."""
    return (yield from _train(data, spec, columns, read, idempotency_key, AS_JOB))


def wait(job_id: str, on_progress: Callable[[float], object] | None = None) -> Call[types.Model]:
    """Wait for the job's model. `on_progress` is called with the share done, from 0 to 1."""
    pause = 0.02
    while True:
        current = yield from job(job_id)
        if current.get("request"):
            raise ValueError(f"Job {job_id} trains no model. Read its state with `job`.")
        if on_progress:
            on_progress(current["progress"])
        if current["state"] == "succeeded":
            return (yield from model(str(current["model"])))
        if current["state"] == "cancelled":
            raise errors.JobCancelled(f"Job {job_id} was cancelled.")
        if problem := current["state"] == "failed" and current["error"]:
            raise errors.from_problem(problem)
        yield pause
        pause = min(pause * 1.05, 0.5)  # A long job is then seen at most a twentieth late.


def train_at(model: str, **point: float | str) -> Call[types.Model]:
    """Store the model at another point of this one's path: `alpha`, `max_features` or `steps`."""
    request = Request("POST", "/models", headers=idempotent())
    return (yield from fetch(with_json(request, {"model": model, **point})))


def compare(
    dataset_id: str,
    specs: Sequence[Options],
    cv: Options | None = None,
    *,
    idempotency_key: str | None = None,
) -> Call[types.Comparison]:
    """Train several specs and rank them on the same folds. Their models get no names."""
    body = {"dataset": dataset_id, "specs": specs, "cv": cv}
    request = Request("POST", "/comparisons", headers=idempotent(idempotency_key))
    return (yield from fetch(with_json(request, body)))


def compare_models(
    dataset_id: str, models: Sequence[str], *, idempotency_key: str | None = None
) -> Call[types.Comparison]:
    """Score stored models on the same rows, which should be new to them all, and rank them."""
    request = Request("POST", "/comparisons", headers=idempotent(idempotency_key))
    return (yield from fetch(with_json(request, {"dataset": dataset_id, "models": models})))


def _train(
    data: Data,
    spec: Options,
    columns: Sequence[str] | None,
    read: Options | None,
    key: str | None,
    headers: Mapping[str, str],
) -> Call[Any]:
    request = Request("POST", "/models", headers={**headers, **idempotent(key)})
    if isinstance(data, Stored):
        return (yield from fetch(with_json(request, {"dataset": data.id, "spec": spec})))
    with tables.as_upload(data, columns) as table:
        request = replace(request, files={"spec": (None, tables.as_json(spec))})
        return (yield from fetch(with_table(request, table, read)))
