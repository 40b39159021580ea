"""Views of a model: its path, inference, effects, plots, report and exports."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from riata.calls.building import fetch, path
from riata.exchange import Call, Request

if TYPE_CHECKING:
    from riata import types


def coef_path(
    model: str,
    alphas: int | Sequence[float] | None = None,
    *,
    alpha_min: float | None = None,
    alpha_max: float | None = None,
) -> Call[types.CoefficientPath]:
    """Get the coefficients along the model's path. `alphas` is a count or a list."""
    grid = alphas if isinstance(alphas, int | None) else [float(alpha) for alpha in alphas]
    params = {"alphas": grid, "alpha_min": alpha_min, "alpha_max": alpha_max}
    return (yield from fetch(Request("GET", path("models", model, "coef-path"), params)))


def inference(model: str, **params: float | str) -> Call[types.ModelInference]:
    """Get standard errors and tests. It takes `level`, `cluster`, `subsamples` and `seed`."""
    return (yield from fetch(Request("GET", path("models", model, "inference"), params)))


def effects(
    model: str, *, output: str | None = None, level: float | None = None, top: int | None = None
) -> Call[types.ModelEffects]:
    """Get the effect of each feature and each pair, the most important first."""
    params = {"output": output, "level": level, "top": top}
    return (yield from fetch(Request("GET", path("models", model, "effects"), params)))


def plot(
    model: str, plot: str, format: Literal["svg", "png", "json"] = "svg", **params: Any
) -> Call[bytes]:
    """Get one of the model's plots, as a picture or as its data."""
    route = path("models", model, "plots", plot)
    return (yield Request("GET", route, {"format": format, **params})).content


def report(model: str) -> Call[str]:
    """Get the model's report, as one self-contained HTML page."""
    return (yield Request("GET", path("models", model, "report"))).text


def export(
    model: str,
    format: Literal["json", "sklearn", "onnx", "sql"] = "json",
    *,
    table: str | None = None,
    schema: str | None = None,
    dialect: Literal["postgresql", "sqlite"] | None = None,
    names: Literal["headers", "features"] | None = None,
) -> Call[bytes]:
    """Get a file that predicts without the service. The keywords apply to SQL."""
    query = {"format": format, "table": table, "schema": schema, "dialect": dialect, "names": names}
    return (yield Request("GET", path("models", model, "export"), query)).content
