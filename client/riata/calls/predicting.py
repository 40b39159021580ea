"""Predicting, scoring and checking drift."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

import httpx
import orjson

from riata import tables
from riata.calls import registry
from riata.calls.building import Options, path, with_json, with_table
from riata.exchange import Call, Request
from riata.tables import Data, Stored

if TYPE_CHECKING:
    from riata import types

_MEDIA_TYPES = {
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.stream",
}
_MOST_CELLS_AS_JSON = 20_000  # past this, a table is quicker even with a request for the names


@dataclass(frozen=True)
class PredictionFile:
    content: bytes
    warnings: list[types.Notice]


def predict(
    model: str,
    data: Data,
    *,
    interval: float | None = None,
    explain: bool = False,
    threshold: float | None = None,
    times: Sequence[float] | None = None,
    read: Options | None = None,
) -> Call[types.Predictions]:
    """Predict each row. An array's columns are the model's `features`, in order."""
    params = {"interval": interval, "explain": explain or None, "threshold": threshold}
    request = Request("POST", path("models", model, "predict"), params | _times(times))
    return orjson.loads((yield from _apply(request, model, data, read)).content)


def predict_file(
    model: str,
    data: Data,
    format: Literal["csv", "parquet", "arrow"] = "csv",
    *,
    interval: float | None = None,
    threshold: float | None = None,
    times: Sequence[float] | None = None,
    read: Options | None = None,
) -> Call[PredictionFile]:
    """Predict each row, and get the result as the contents of a CSV, Parquet or Arrow file."""
    headers = {"Accept": _MEDIA_TYPES[format]}
    params = {"interval": interval, "threshold": threshold}
    request = Request("POST", path("models", model, "predict"), params | _times(times), headers)
    response = yield from _apply(request, model, data, read)
    warnings = orjson.loads(response.headers.get("riata-warnings", "[]"))
    return PredictionFile(response.content, warnings)


def score(
    model: str,
    data: Data,
    *,
    columns: Sequence[str] | None = None,
    threshold: float | None = None,
    read: Options | None = None,
) -> Call[types.RegressionScore | types.ClassifierScore]:
    """Measure the model on rows that include the target."""
    request = Request("POST", path("models", model, "score"), {"threshold": threshold})
    return orjson.loads((yield from _apply(request, model, data, read, columns)).content)


def _times(times: Sequence[float] | None) -> dict[str, Any]:
    return {} if times is None else {"times": ",".join(str(float(time)) for time in times)}


def drift(
    model: str,
    data: Data | None = None,
    *,
    since: datetime | str | None = None,
    interval: float | None = None,
    columns: Sequence[str] | None = None,
    read: Options | None = None,
) -> Call[types.Drift]:
    """Compare `data` with the training rows. Without it, compare the rows served `since` then."""
    route = path("models", model, "drift")
    if data is None:
        start = since.astimezone().isoformat() if isinstance(since, datetime) else since
        return orjson.loads((yield Request("GET", route, {"since": start})).content)
    if since is not None:
        raise ValueError("`since` applies to served rows. Leave out either it or `data`.")
    request = Request("POST", route, {"interval": interval})
    return orjson.loads((yield from _apply(request, model, data, read, columns)).content)


def _apply(
    request: Request,
    reference: str,
    data: Any,
    read: Options | None,
    columns: Sequence[str] | None = None,
) -> Call[httpx.Response]:
    if isinstance(data, Stored):
        return (yield with_json(request, {"dataset": data.id}))
    if columns is None and tables.is_array(data) and data.size > _MOST_CELLS_AS_JSON:
        columns = (yield from registry.model(reference))["features"]
    if columns is None and (tables.is_array(data) or isinstance(data, list | tuple)):
        return (yield with_json(request, {"rows": data}))
    with tables.as_upload(data, columns) as table:
        return (yield with_table(request, table, read))
