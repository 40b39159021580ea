"""Short ways to train over HTTP, and made-up tables."""

import json
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import polars as pl

REFERENCE = Path(__file__).resolve().parents[3] / "shared" / "data"

Data = pl.DataFrame | Path | str
Json = dict[str, Any]


def reference_json(name: str) -> Any:
    """For parametrising: where the reference data is absent there are no cases, which skips."""
    path = REFERENCE / name
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else []


def as_file(data: Data) -> dict[str, tuple[str, bytes]]:
    if isinstance(data, pl.DataFrame):
        data = data.write_csv()
    return {"file": ("table.csv", data.read_bytes() if isinstance(data, Path) else data.encode())}


def succeeded(response: httpx.Response) -> Json:
    assert response.is_success, response.text
    return response.json()


def post_model(client: httpx.Client, data: Data, **spec: Any) -> httpx.Response:
    spec = {"target": "y"} | spec
    return client.post("/models", files=as_file(data), data={"spec": json.dumps(spec)})


def train(client: httpx.Client, data: Data, **spec: Any) -> Json:
    return succeeded(post_model(client, data, **spec))


def refusal(client: httpx.Client, data: Data, **spec: Any) -> Json:
    response = post_model(client, data, **spec)
    assert response.status_code == 422, response.text
    return response.json()


def get(client: httpx.Client, model: Json, what: str, **query: Any) -> Json:
    return succeeded(client.get(f"/models/{model['id']}/{what}", params=query))


def predict(client: httpx.Client, model: Json, data: Data, **query: Any) -> Json:
    url = f"/models/{model['id']}/predict"
    return succeeded(client.post(url, files=as_file(data), params=query))


def upload(client: httpx.Client, data: Data) -> str:
    return succeeded(client.post("/datasets", files=as_file(data)))["id"]


def coefficients(model: Json) -> np.ndarray:
    return np.array(list(model["coefficients"].values()))


def warned(model: Json, code: str) -> list[Json]:
    return [warning for warning in model["warnings"] if warning["code"] == code]


def made_up(rows: int = 80, columns: int = 6, seed: int = 0) -> pl.DataFrame:
    """Correlated columns x0, x1, … on unlike scales; the first three drive y."""
    generator = np.random.default_rng(seed)
    x = generator.normal(size=(rows, columns)) + 0.6 * generator.normal(size=(rows, 1))
    y = 4 + x[:, :3] @ [2.0, -1.5, 1.0] + generator.normal(size=rows)
    x = x * (1 + np.arange(columns) % 4) + 2
    return pl.DataFrame(x, schema=[f"x{j}" for j in range(columns)], orient="row").with_columns(y=y)


def arrays(frame: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return frame.select(pl.col(r"^x\d+$")).to_numpy(), frame["y"].to_numpy()
