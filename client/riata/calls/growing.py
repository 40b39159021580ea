"""Datasets that the service fetches itself, and those that grow."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from riata import tables
from riata.calls.building import AS_JOB, Options, fetch, idempotent, path, with_json, with_table
from riata.exchange import Call, Request
from riata.tables import Data

if TYPE_CHECKING:
    from riata import types


def upload_from(
    uri: str, *, name: str | None = None, read: Options | None = None
) -> Call[types.Dataset]:
    """Store the file or folder at `uri`, on the service's disk or on S3."""
    request = Request("POST", "/datasets", {**(read or {}), "name": name}, headers=idempotent())
    return (yield from fetch(with_json(request, {"uri": uri})))


def append(
    dataset_id: str,
    data: Data,
    *,
    columns: Sequence[str] | None = None,
    read: Options | None = None,
    repeat: bool = False,
) -> Call[types.Dataset]:
    """Make a new dataset of a stored one's rows and then these. `repeat` allows duplicates."""
    with tables.as_upload(data, columns) as table:
        return (yield from fetch(with_table(_appending(dataset_id, {}, repeat), table, read)))


def append_from(
    dataset_id: str, uri: str, *, read: Options | None = None, repeat: bool = False
) -> Call[types.Dataset]:
    """Do as `append` does, with the rows at `uri`."""
    return (yield from fetch(with_json(_appending(dataset_id, read or {}, repeat), {"uri": uri})))


def refresh(model: str, dataset_id: str, *, force: bool = False) -> Call[types.Model]:
    """Fit the model's spec again, to a dataset that `append` made from its own.

    With `force`, the dataset may lack rows that the name's newest version has.
    """
    return (yield from _refresh(model, dataset_id, force, {}))


def start_refresh(model: str, dataset_id: str, *, force: bool = False) -> Call[types.Job]:
    """Start `refresh` as a job, to pass to `wait` or `cancel`."""
    return (yield from _refresh(model, dataset_id, force, AS_JOB))


def _refresh(model: str, dataset_id: str, force: bool, headers: Options) -> Call[Any]:
    request = Request("POST", path("models", model, "refresh"), headers={**headers, **idempotent()})
    return (yield from fetch(with_json(request, {"dataset": dataset_id, "force": force})))


def _appending(dataset_id: str, read: Options, repeat: bool) -> Request:
    params = {**read, "repeat": True} if repeat else read
    return Request("POST", path("datasets", dataset_id, "rows"), params, headers=idempotent())
