"""Seeded tables, and requests for plots."""

from typing import Any, get_args

import httpx
import numpy as np
import polars as pl

from api_schemas.plots import CLASSIFIER_PLOTS, PlotName
from tests.support.calls import body

PLOTS = [name for name in get_args(PlotName) if name not in (*CLASSIFIER_PLOTS, "survival")]
AWKWARD_NAMES = ["<script>alert(1)</script>", "$x$", "_hidden", "建筑面积", "a & b \\frac{"]


def csv(**columns: Any) -> bytes:
    return pl.DataFrame(columns).write_csv().encode()


def linear(
    rows: int, slopes: Any, noise: float = 1.0, names: list[str] | None = None
) -> tuple[np.ndarray, np.ndarray, bytes]:
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, len(slopes)))
    y = x @ slopes + noise * random.normal(size=rows)
    names = names or [f"x{place}" for place in range(len(slopes))]
    return x, y, csv(**dict(zip(names, x.T, strict=True)), y=y)


def awkward() -> bytes:
    return linear(60, [5, 4, 3, 2, 1], names=AWKWARD_NAMES)[2]


def mixed(rows: int = 90) -> bytes:
    """Gaps, a category, two targets, labels, weights, groups and times."""
    random = np.random.default_rng(1)
    a, b, noise = random.normal(size=(3, rows))
    shade = random.choice(["red", "green", "blue"], rows)
    y = np.exp(1 + 0.5 * a - 0.3 * b + 0.4 * (shade == "red") + 0.2 * noise)
    return csv(
        a=a,
        b=pl.Series(np.where(random.random(rows) < 0.1, np.nan, b), nan_to_null=True),
        shade=shade,
        y=y,
        z=b + noise,
        size=np.array(["small", "medium", "large"])[np.digitize(y, np.quantile(y, [0.3, 0.7]))],
        big=y > np.median(y),
        w=random.uniform(0.5, 2, rows),
        group=np.arange(rows) % 6,
        time=np.arange(rows),
    )


def get_plot(client: httpx.Client, model: Any, plot: str, **params: Any) -> httpx.Response:
    return client.get(f"/models/{model['id']}/plots/{plot}", params=params)


def data_of(client: httpx.Client, model: Any, plot: str, **params: Any) -> dict[str, Any]:
    return body(get_plot(client, model, plot, format="json", **params))


def series_of(plot: dict[str, Any], panel: int = 0) -> dict[str, dict[str, Any]]:
    return {series["name"]: series for series in plot["panels"][panel]["series"]}
