"""Writes this version's data folder for later ones to open: `python -m` this at each release."""

import json
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

from api_schemas.examples import ROWS
from service.settings import Settings
from service.storage.backup import back_up
from tests.support.calls import body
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


def main() -> None:
    folder = KEPT / version("riata")
    shutil.rmtree(folder, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        server = Server(Path(scratch)).start()
        try:
            api = server.client
            for spec in SPECS:
                body(api.post("/models", json={"rows": HOUSES, "spec": spec}), 201)
            body(api.put("/models/prices/aliases/live", json={"version": 1}))
            body(api.get("/models/prices/coef-path?alphas=5"))
            predictions = {
                model: body(api.post(f"/models/{model}/predict", json={"rows": HOUSES}))[
                    "predictions"
                ]
                for model in ("prices@live", "prices:2", "size")
            }
            back_up(Settings(data_dir=server.data_dir), folder)
        finally:
            server.close()
    for incidental in ("catalogue.reserve", "catalogue.lock"):
        (folder / incidental).unlink()
    (folder / "expected.json").write_text(json.dumps({"rows": HOUSES, "predictions": predictions}))


if __name__ == "__main__":
    main()
