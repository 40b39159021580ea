"""Writes this version's data folder for later ones to open: `python -m` this at each release.

The folder is named for the version, or else by the first argument.
"""

import json
import shutil
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from api_schemas.examples import ROWS
from service.settings import Settings
from service.storage.backup import back_up
from tests.support.calls import ASYNC, body
from tests.support.server import Server

KEPT = Path(__file__).parents[1] / "service" / "data_folders"
HOUSES = [
    row | {"town": ("north", "south", None)[i % 3], "sold": f"2024-{i + 1:02}-15", "big": i > 4}
    for i, row in enumerate(ROWS)
]
SPECS = [
    {"type": "lasso-cv", "target": "price", "name": "prices", "target_transform": "log"},
    {"type": "ols", "target": "price", "name": "prices", "features": ["area"], "polynomial": {}},
    {"type": "ridge-classifier", "target": "big", "name": "size"},
]
LARGE_SPECS = [
    {
        "type": "lasso-cv",
        "target": "y",
        "name": "large",
        "cv": {"folds": 3},
        "holdout": {"fraction": 0.05, "seed": 0},
    },
    {"type": "ridge-classifier", "target": "b0", "name": "large-classifier"},
]
DERIVED = [
    "prices/coef-path?alphas=5",
    "prices/inference",
    "prices:1/plots/coefficients?format=svg",
]


def survey(rows, seed):
    """Booleans take a bit each, so that a model which keeps its moments is small on disk."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.random((rows, 64)) < 0.2).add_prefix("b")
    frame["shop"] = random.choice(["east", "west", "south"], rows)
    noise = random.integers(-1, 2, rows)
    return frame.assign(y=4 * frame.b0 - 2 * frame.b1 + (frame.shop == "west") + noise)


def fill(api):
    """Stores one of everything, and gives the answers that later versions must repeat."""
    for spec in SPECS:
        body(api.post("/models", json={"rows": HOUSES, "spec": spec}), 201)
    body(api.put("/models/prices/aliases/live", json={"version": 1}))
    dataset = body(api.post("/datasets", content=survey(17_500, 0).to_csv(index=False)), 201)["id"]
    for spec in LARGE_SPECS:
        body(api.post("/models", json={"dataset": dataset, "spec": spec}), 201)
    for path in DERIVED:
        api.get(f"/models/{path}").raise_for_status()

    def answer(model, rows, **query):
        return body(api.post(f"/models/{model}/predict", json={"rows": rows}, params=query))

    small = {model: answer(model, HOUSES) for model in ("prices@live", "prices:2", "size")}
    answer("prices@live", HOUSES, interval=0.5)
    large_rows = survey(40, 2).to_dict("records")
    specs = [{"type": kind, "target": "price"} for kind in ("ridge-cv", "lasso-cv")]
    return {
        "rows": HOUSES,
        "predictions": {model: each["predictions"] for model, each in small.items()},
        "probabilities": small["size"]["probabilities"],
        "large_rows": large_rows,
        "large": {spec["name"]: answer(spec["name"], large_rows) for spec in LARGE_SPECS},
        "comparison": body(api.post("/comparisons", json={"model": "prices", "specs": specs})),
    }


def queue_job(api):
    spec = {"type": "ridge", "target": "price", "name": "queued"}
    return body(api.post("/models", json={"rows": HOUSES, "spec": spec}, headers=ASYNC), 202)["id"]


def main(name):
    folder = KEPT / name
    shutil.rmtree(folder, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        server = Server(Path(scratch)).start()
        try:
            expected = fill(server.client)
            server.close()
            server = Server(Path(scratch), job_workers=0).start()
            expected["job"] = queue_job(server.client)
        finally:
            server.close()
        back_up(Settings(data_dir=server.data_dir), folder)
    for incidental in ("catalogue.reserve", "catalogue.lock"):
        (folder / incidental).unlink()
    (folder / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else version("riata"))
