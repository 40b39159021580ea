"""Data folders that released versions wrote."""

import json
import shutil

import pytest

from tests.support.calls import body
from tests.support.keep_data_folder import KEPT


@pytest.mark.parametrize("kept", sorted(KEPT.iterdir()), ids=lambda folder: folder.name)
def test_an_earlier_data_folder_still_predicts_explains_and_trains(kept, start_server, tmp_path):
    api = start_server(data_dir=shutil.copytree(kept, tmp_path / "data")).client
    expected = json.loads((kept / "expected.json").read_text())
    for model, predictions in expected["predictions"].items():
        answer = body(api.post(f"/models/{model}/predict", json={"rows": expected["rows"]}))
        assert answer["predictions"] == pytest.approx(predictions, rel=1e-12)
    assert body(api.get("/models/prices/coef-path?alphas=5"))["terms"] == ["area", "area^2"]
    model = body(api.get("/models/prices"))
    again = body(api.post("/models", json={key: model[key] for key in ("dataset", "spec")}), 201)
    assert again["version"] == 3
    assert again["coefficients"] == pytest.approx(model["coefficients"], rel=1e-9)
