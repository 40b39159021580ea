import numpy as np
import polars as pl

from tests.training.support import made_up, refusal, succeeded, train, upload

ROWS = np.arange(80)
FRAME = made_up().with_columns(
    w=1 + ROWS % 3, base=ROWS / 50, site=ROWS % 8, part=ROWS % 5 > 0, shop=ROWS % 3
)
FRAME = FRAME.rename(str.upper).rename({"X0": "FLOOR  AREA "})


def spec_with(spell):
    return {
        "type": "lasso-cv",
        "target": spell("Y"),
        "features": [spell(name) for name in ("FLOOR AREA", "X1", "X2", "SHOP")],
        "exclude": [spell("X2")],
        "categorical": [spell("SHOP")],
        "weight": spell("W"),
        "offset": spell("BASE"),
        "holdout": {"train_column": spell("PART")},
        "cv": {"group": spell("SITE")},
        "bounds": {spell("FLOOR AREA"): [0, 0.5]},
        "penalty_factors": {spell("SHOP=1"): 0},
    }


def test_every_field_finds_its_column_despite_case_and_spaces(client):
    exact = train(client, FRAME, **spec_with(str))
    loose = train(client, FRAME, **spec_with(lambda name: f" {name.lower().replace(' ', '  ')}"))
    assert loose["coefficients"] == exact["coefficients"]
    assert loose["coefficients"]["FLOOR AREA"] == 0.5
    assert loose["spec"]["target"] == "Y"


def test_a_name_that_fits_two_columns_is_refused(client):
    frame = made_up().with_columns(Price=pl.col("y"), PRICE=pl.col("x0"))
    assert refusal(client, frame, type="ols", target="price")["code"] == "unknown_column"


def test_a_bound_on_an_excluded_column_does_not_pass_to_its_namesake(client):
    frame = made_up().with_columns(X0=pl.col("x1") ** 2)
    problem = refusal(client, frame, type="ols", exclude=["X0"], bounds={"X0": [0, 1]})
    assert problem["code"] == "unknown_column"


def test_a_comparison_finds_its_columns_despite_case(client):
    specs = [{"type": "ols", "target": "y"}, {"type": "ridge", "target": "Y"}]
    asked = {"dataset": upload(client, FRAME), "specs": specs, "cv": {"group": "site"}}
    assert succeeded(client.post("/comparisons", json=asked))["cv"]["group"] == "SITE"


def test_class_weights_find_labels_that_a_spreadsheet_wrote_in_capitals(client):
    frame = made_up().with_columns(y=pl.Series(["TRUE", "FALSE"] * 40))
    loose, exact = (
        train(client, frame, type="ridge-classifier", class_weight={label: 3})
        for label in ("TRUE", "true")
    )
    assert loose["intercept"] == exact["intercept"]
