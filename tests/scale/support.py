"""Awkward tables, and what it takes for two models to be the same."""

import io
from typing import Any

import httpx
import numpy as np
import polars as pl
import pytest

from tests.support.calls import body

NUMBERS = 12


def awkward(rows: int, seed: int, levels: str = "bcdef", first_id: int = 0) -> pl.DataFrame:
    """Large offsets, a category, an identifier, weights, groups and two kinds of target."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, NUMBERS))
    shop = random.choice(list(levels), rows)
    y = x[:, :6] @ np.linspace(2, -1, 6) + shop.view(np.uint32) % 5 + random.normal(size=rows)
    x[:, :2] += [1.7e9, -3e6]
    columns = {f"x{place}": x[:, place] for place in range(NUMBERS)}
    others = {
        "id": np.arange(rows) + first_id,
        "shop": shop,
        "w": random.integers(0, 4, rows),
        "site": random.integers(0, 40 + 10 * seed, rows),
        "big": np.where(y > 2, "yes", "no"),
        "y": y + 1e3,
    }
    return pl.DataFrame(columns | others)


def with_gaps(frame: pl.DataFrame, **every: int) -> pl.DataFrame:
    place = pl.int_range(pl.len())
    return frame.with_columns(
        pl.when(place % step != 0).then(pl.col(name)).alias(name) for name, step in every.items()
    )


def parquet(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    frame.write_parquet(buffer, compression="uncompressed")
    return buffer.getvalue()


def spec_of(**fields: Any) -> dict[str, Any]:
    spec = {"type": "lasso-cv", "target": "y"} | fields
    used = {*np.ravel(spec["target"]), spec.get("weight"), spec.get("cv", {}).get("group")}
    return {"exclude": sorted({"w", "site", "big", "y"} - used)} | spec


def stored(client: httpx.Client, frame: pl.DataFrame, after: str | None = None) -> str:
    route = f"/datasets/{after}/rows" if after else "/datasets"
    return body(client.post(route, content=parquet(frame)), 201)["id"]


def trained(client: httpx.Client, dataset: str, spec: dict[str, Any]) -> dict[str, Any]:
    return body(client.post("/models", json={"dataset": dataset, "spec": spec}), 201)


def assert_same_model(found: Any, wanted: Any, but: tuple[str, ...] = ()) -> None:
    """To 1e-9: of the largest coefficient for each of those, and of itself for any other figure."""
    assert found["rows"] == wanted["rows"]
    for one, other in zip(_outputs(found), _outputs(wanted), strict=True):
        largest = max(map(abs, other["coefficients"].values()))
        assert one["coefficients"] == pytest.approx(other["coefficients"], abs=1e-9 * largest)
        assert one["intercept"] == pytest.approx(other["intercept"], rel=1e-9)
    figures = [_flat({"alpha": m["alpha"], **m["metrics"]}, but) for m in (found, wanted)]
    assert figures[0].keys() == figures[1].keys()
    for key, figure in figures[1].items():
        near = pytest.approx(figure, rel=1e-9) if isinstance(figure, float) else figure
        assert figures[0][key] == near, (key, figures[0][key], figure)


def _outputs(model: Any) -> list[Any]:
    return list(model["outputs"].values()) if model.get("outputs") else [model]


def _flat(value: Any, but: tuple[str, ...], path: str = "") -> dict[str, Any]:
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    nested = (_flat(item, but, f"{path}/{key}") for key, item in items if key not in but)
    return {key: item for flat in nested for key, item in flat.items()}
