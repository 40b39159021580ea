"""Training reads a table a part at a time, and how it is cut does not matter."""

import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from api_schemas.datasets import ReadOptions
from api_schemas.specs import SpecDocument
from service.limits import Limits
from service.tables.reading.read import read_table
from service.tables.table import Part
from service.training.data import prepare
from service.training.describe import describe
from service.training.train import train
from solvers.quadratic import layouts
from tests.training.support import made_up

LIMITS = Limits()


@pytest.fixture(scope="module")
def whole():
    place = np.arange(300)
    frame = made_up(300).with_columns(
        x3=pl.col("x3") + 1.7e9,
        x1=pl.when(pl.Series(place % 11 > 0)).then("x1"),
        y=pl.when(pl.Series((place < 40) | (place >= 70))).then("y"),
        shade=pl.Series(np.array(list("abcde"))[place // 60]),
        site=place % 13,
        w=place % 4,
    )
    return read_table(frame.write_csv().encode(), ReadOptions(), LIMITS)


@pytest.fixture(scope="module")
def cut(whole):
    """Into unequal files, one of which has no row with a target."""
    pieces = [whole.parts[0].load()[a:b] for a, b in [(0, 1), (1, 45), (45, 60), (60, 300)]]
    return replace(whole, parts=tuple(Part(len(p), Part(len(p), p).to_ipc()) for p in pieces))


def spec_of(fields):
    return SpecDocument.model_validate({"target": "y", "weight": "w", "holdout": {}} | fields).root


@pytest.mark.parametrize(
    "fields",
    [
        {"type": "ols"},
        {"type": "ridge-cv"},
        {"type": "lasso-cv", "cv": {"group": "site"}},
        {"type": "lars", "cv": {"time": "site"}},
        {"type": "elastic-net-cv", "features": ["x0", "x1"], "polynomial": {}},
        {"type": "ridge-classifier-cv", "target": "shade", "class_weight": "balanced"},
    ],
    ids=lambda fields: fields["type"],
)
def test_a_table_in_parts_gives_the_model_of_the_whole(whole, cut, fields):
    a, b = (train(table, spec_of(fields), LIMITS) for table in (whole, cut))
    coefficients = a.to_state()["predictor"]["coefficients"]
    assert b.to_state()["predictor"]["coefficients"] == pytest.approx(coefficients, rel=1e-9)
    errors = [describe(model).metrics.holdout.mse for model in (a, b)]
    assert errors[0] == pytest.approx(errors[1], rel=1e-9)
    assert describe(a).rows == describe(b).rows


@pytest.mark.parametrize(
    "fields",
    [
        {"type": "lasso-cv", "alphas": 12, "family": "multinomial", "target": "w", "weight": None},
        {"type": "ridge-cv", "alphas": 8, "family": "poisson", "target": "site", "exposure": "w"},
        {"type": "glm", "family": "huber", "delta": 1.0, "cv": {"time": "site"}},
    ],
    ids=lambda fields: fields["family"],
)
def test_a_streamed_family_gives_the_model_of_the_rows_in_memory(whole, cut, fields, monkeypatch):
    held = train(whole, spec_of(fields), LIMITS)
    monkeypatch.setattr(layouts, "MAX_HELD_CELLS", 0)
    streamed = train(cut, spec_of(fields), LIMITS)
    assert not layouts.needs_all_rows(streamed.data.rows, streamed.data.target.family)
    assert streamed.fit.coefficients == pytest.approx(held.fit.coefficients, rel=1e-7, abs=1e-12)
    found, wanted = (describe(model).metrics for model in (streamed, held))
    assert found.holdout.d2 == pytest.approx(wanted.holdout.d2, rel=1e-7)
    assert found.cv.deviance == pytest.approx(wanted.cv.deviance, rel=1e-5)


def test_the_rows_can_be_loaded_in_another_process(cut):
    rows = prepare(cut, spec_of({"type": "lasso-cv"}), LIMITS).rows
    shipped = replace(rows, parts=pickle.loads(pickle.dumps(rows.parts)))
    assert len(rows.parts) > 1
    np.testing.assert_array_equal(shipped.load().dense, rows.load().dense)
