"""Which columns become features when the spec does not say."""

import numpy as np
import polars as pl
import pytest

from api_schemas.specs import SpecDocument
from service.training.inheriting import with_features_of
from tests.training.support import as_file, made_up, succeeded, train, upload, warned

FRAME = made_up(columns=3).sort("y")
PLAIN = ["x0", "x1", "x2"]
COUNT = np.arange(1, 81)
COUNTERS = [
    *["rownames", "row.names", "RowNumber", "row_num", "ROW_ID", "...1", "level_0", "instant"],
    *["customer_no", "CustomerNumber", "Order #", "invoice_nr", "custno", "visitor_no", "obs"],
    *["Serial No.", "S.No", "Sr. No.", "No", "#", "record", "EmployeeNumber", "seq"],
]
QUANTITIES = ["year", "x", "X", "t", "dose", "week_no", "atomic_number", "number_of_rooms", "piano"]


def refit(client, model, **point):
    return succeeded(client.post("/models", json={"model": model["id"], **point}))


def test_row_counters_are_left_out_and_quantities_that_count_up_are_kept(client):
    frame = FRAME.with_columns(**dict.fromkeys(COUNTERS + QUANTITIES, COUNT))
    assert train(client, frame, type="ridge")["features"] == PLAIN + QUANTITIES


def test_a_counter_is_named_in_a_warning_and_can_be_asked_for(client):
    frame = FRAME.with_columns(rownames=COUNT)
    [warning] = warned(train(client, frame, type="ols"), "identifier_column")
    assert warning["column"] == "rownames"
    assert train(client, frame, type="ols", features=["rownames"])["features"] == ["rownames"]


@pytest.mark.parametrize(
    ("name", "values", "kept"),
    [
        ("rownames", COUNT % 20, False),
        ("customer_no", COUNT.clip(2) * 1009, False),
        ("customer_no", COUNT % 4, True),
        ("row", COUNT % 10, True),
        ("loan", COUNT * 250, True),
        ("NO", COUNT**2, True),
    ],
    ids=["restarting", "one repeat", "recurring", "a field's rows", "an amount", "a gas"],
)
def test_the_values_of_a_column_have_a_say_beside_its_name(client, name, values, kept):
    model = train(client, FRAME.with_columns(**{name: values}), type="ridge")
    assert (name in model["features"]) == kept


@pytest.mark.parametrize("name", ["day", "row_number"])
@pytest.mark.parametrize("excluded", [False, True])
def test_the_time_of_the_folds_is_a_feature_unless_excluded_and_in_refits(client, name, excluded):
    frame, spec = FRAME.with_columns(**{name: COUNT}), {"exclude": [name] * excluded}
    model = train(client, frame, type="lasso-cv", cv={"time": name}, **spec)
    assert model["features"] == PLAIN + [name] * (not excluded)
    assert refit(client, model, alpha=0.1)["features"] == model["features"]


def test_the_group_of_the_folds_is_no_feature_of_a_model_or_its_refit(client):
    model = train(client, FRAME.with_columns(site=COUNT % 8), type="lasso-cv", cv={"group": "site"})
    assert model["features"] == refit(client, model, alpha=0.1)["features"] == PLAIN


def test_a_counter_that_starts_again_in_appended_rows_stays_out_of_a_refresh(client):
    dataset = upload(client, FRAME.with_columns(RowNumber=COUNT))
    spec = {"type": "ridge", "target": "y"}
    model = succeeded(client.post("/models", json={"dataset": dataset, "spec": spec}))
    more = as_file(made_up(columns=3, seed=1).with_columns(RowNumber=COUNT))
    grown = succeeded(client.post(f"/datasets/{dataset}/rows", files=more))["id"]
    refreshed = succeeded(client.post(f"/models/{model['id']}/refresh", json={"dataset": grown}))
    assert refreshed["features"] == PLAIN


def test_folds_by_date_keep_the_trend_in_bicycle_hires(client, shared_data):
    frame = pl.read_csv(shared_data / "tables" / "bike_day.csv")
    frame = frame.with_columns(early=pl.col("dteday") < "2012-09-01")
    spec = {"target": "cnt", "exclude": ["casual", "registered", "yr"], "cv": {"time": "dteday"}}
    model = train(client, frame, type="lasso-cv", holdout={"train_column": "early"}, **spec)
    assert "dteday" in model["features"]
    assert model["metrics"]["holdout"]["r2"] > 0.3


def test_a_model_stored_under_the_former_defaults_keeps_its_features_and_holdout(client):
    frame = FRAME.with_columns(day=COUNT * 2, rownames=COUNT)
    spec = {"type": "lasso-cv", "target": "y", "cv": {"time": "day"}, "holdout": {}}
    for features in (PLAIN, [*PLAIN, "rownames"]):
        stored = {"spec": spec, "features": features, "coefficients": dict.fromkeys(features, 1.0)}
        kept = with_features_of(stored, SpecDocument.model_validate(spec).root)
        model = train(client, frame, **kept.model_dump())
        assert model["features"] == features
        assert model["spec"]["holdout"] == {"fraction": 0.25, "seed": 0, "by_row": True}
