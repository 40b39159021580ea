"""Every kind of data that the client takes gives the same result."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

import riata
from tests.support.checkout import DIABETES

FRAME = pd.read_csv(DIABETES)
X, Y = FRAME.drop(columns="progression").to_numpy(), FRAME["progression"].to_numpy()
DESIGN = np.column_stack([np.ones(len(X)), X])
SOLUTION = np.linalg.lstsq(DESIGN, Y)[0]
SPEC = {"type": "ols", "target": "progression"}

NAMED = {
    "path": lambda: DIABETES,
    "path as text": lambda: str(DIABETES),
    "bytes": DIABETES.read_bytes,
    "file": lambda: io.BytesIO(DIABETES.read_bytes()),
    "pandas": lambda: FRAME.set_axis(FRAME.index[::-1]),
    "polars": lambda: pl.read_csv(DIABETES, infer_schema_length=None),
    "records": lambda: FRAME.to_dict("records"),
}


@pytest.fixture(params=["with pyarrow and polars", "without"])
def libraries(request, monkeypatch):
    if request.param == "without":
        monkeypatch.setattr(riata.tables, "find_spec", lambda name: None)


def solution_of(model):
    return [model["intercept"], *model["coefficients"].values()]


@pytest.mark.parametrize("kind", NAMED)
def test_data_with_names_trains_predicts_and_scores(service, kind):
    model = service.train(NAMED[kind](), SPEC)
    np.testing.assert_allclose(solution_of(model), SOLUTION, rtol=1e-8)
    answer = service.predict(model["id"], NAMED[kind]())
    np.testing.assert_allclose(answer["predictions"], DESIGN @ SOLUTION, rtol=1e-9)
    rss = np.sum((Y - DESIGN @ SOLUTION) ** 2)
    assert service.score(model["id"], NAMED[kind]())["rss"] == pytest.approx(rss, rel=1e-9)


@pytest.mark.usefixtures("libraries")
def test_an_array_trains_under_the_names_given(service):
    model = service.train(FRAME.to_numpy(), SPEC, columns=list(FRAME))
    np.testing.assert_allclose(solution_of(model), SOLUTION, rtol=1e-8)


@pytest.mark.usefixtures("libraries")
@pytest.mark.parametrize("copies", [1, 6])
def test_an_array_of_any_size_predicts_with_nan_as_missing(service, model, copies):
    rows = np.asfortranarray(np.tile(X, (copies, 1)))
    rows[0] = np.nan
    expected = np.tile(DESIGN @ SOLUTION, copies)
    expected[0] = Y.mean()
    answer = service.predict(model["id"], rows)
    np.testing.assert_allclose(answer["predictions"], expected, rtol=1e-9)


@pytest.mark.usefixtures("libraries")
def test_a_named_index_and_numbered_columns_are_columns(service):
    frame = pd.DataFrame(
        {0: [1.5, 2.5, None], 1: ["a", "b", "a"]}, pd.Index([4, 5, 7], name="dose")
    )
    columns = service.upload(frame)["columns"]
    found = [(column["name"], column["type"], column["missing"]) for column in columns]
    assert found == [("dose", "number", 0), ("0", "number", 1), ("1", "category", 0)]


def test_a_stored_dataset_stands_in_for_its_rows(service):
    stored = riata.Stored(service.upload(DIABETES)["id"])
    answer = service.predict(service.train(stored, SPEC)["id"], stored)
    np.testing.assert_allclose(answer["predictions"], DESIGN @ SOLUTION, rtol=1e-9)


def test_infinity_is_not_sent_as_missing(service, model):
    with pytest.raises(ValueError, match="infinite"):
        service.predict(model["id"], np.full((1, 10), np.inf))


def test_an_array_needs_names_to_train(service):
    with pytest.raises(ValueError, match="Give 11 names"):
        service.train(FRAME.to_numpy(), SPEC)


def test_a_frame_too_long_for_one_write_arrives_whole(service):
    frame = pl.concat([NAMED["polars"]()] * 100)
    model = service.train(frame, SPEC)
    np.testing.assert_allclose(solution_of(model), SOLUTION, rtol=1e-8)
    predictions = service.predict(model["id"], frame)["predictions"]
    np.testing.assert_allclose(predictions, np.tile(DESIGN @ SOLUTION, 100), rtol=1e-9)
