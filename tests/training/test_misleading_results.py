"""What good-looking metrics would hide is said by the model, its predictions and its report."""

import html
import re

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

from tests.training.support import get, made_up, predict, train, warned

FRAME = made_up(400, 3)
PLACE = np.arange(400)
# Rows 351 and 391 are ordinary but for one feature, which undoing the logarithm magnifies.
WILD = FRAME.with_columns(
    y=(pl.col("y") / 10).exp(),
    x0=pl.col("x0") + 14 * np.isin(PLACE, [350, 390]),
    early=PLACE < 300,
)
LOG = {"target_transform": "log", "holdout": {"train_column": "early"}}


def report(client, model):
    """The class of the verdict's box, and the page's words."""
    page = client.get(f"/models/{model['id']}/report").raise_for_status().text
    words = html.unescape(re.sub(r"<[^>]*>", " ", page.partition("<body>")[2]))
    return re.search(r'class="verdict (\w+)"', page)[1], " ".join(words.split())


def rows_named(model):
    [warning] = warned(model, "few_rows_dominate")
    return {int(row) for row in re.findall(r"\d+", warning["message"].partition(" make")[0])}


def test_rows_that_make_most_of_the_holdouts_error_are_named_and_flagged(client):
    model = train(client, WILD, type="ridge-cv", **LOG)
    assert rows_named(model) == {351, 391}
    kind, words = report(client, model)
    assert kind != "sound"
    assert re.search(r"Row Actual Predicted (351|391) \S+ \S+ (351|391) ", words)
    [flag] = warned(predict(client, model, WILD), "outside_target_range")
    assert flag["column"] == "y"
    assert "351" in flag["message"]
    assert not predict(client, model, WILD.head(300))["warnings"]


@pytest.mark.parametrize("kind", ["ridge-cv", "lasso-cv"])
def test_a_mistyped_target_is_named_from_cross_validation(client, kind):
    y = pl.when(pl.Series(PLACE > 9)).then(pl.col("y") + 100 * (PLACE == 76))
    assert rows_named(train(client, FRAME.with_columns(y=y), type=kind)) == {77}


def test_a_prediction_is_flagged_on_either_side_for_the_target_at_fault(client):
    frame = FRAME.with_columns(z=1000 * pl.col("x1").sin())
    model = train(client, frame, type="ols", target=["z", "y"], features=["x0"])
    for far in (-20, 25):
        flags = warned(predict(client, model, f"x0\n{far}\n"), "outside_target_range")
        assert [flag["column"] for flag in flags] == ["y"]


def test_two_large_cheap_houses_in_ames_are_named_and_flagged(client, shared_data):
    frame = pl.read_csv(shared_data / "tables" / "ames.csv", infer_schema=False)
    spec = {"target": "SalePrice", "target_transform": "log", "holdout": {"fraction": 0.25}}
    model = train(client, frame, type="lasso-cv", **spec)
    rows = sorted(rows_named(model))
    assert {"183850", "184750"} <= set(frame["SalePrice"][[row - 1 for row in rows]])
    worst = frame.filter(pl.col("SalePrice").is_in(["183850", "184750"]))
    for house in worst.filter(pl.col("Gr Liv Area").cast(int) > 4000).iter_slices(1):
        assert warned(predict(client, model, house), "outside_target_range")


def test_medians_are_called_so_and_their_total_is_given(client):
    frame = pl.DataFrame(dict(sm.datasets.randhie.load_pandas().data))
    model = train(client, frame, type="ols", target="mdvis", target_transform="log1p")
    total = sum(predict(client, model, frame)["predictions"]) / frame["mdvis"].sum()
    assert model["predicts"] == "median"
    assert f"total {total:.0%}" in warned(model, "totals_differ")[0]["message"]
    assert train(client, frame, type="ols", target="mdvis")["predicts"] == "mean"


def test_totals_that_agree_get_no_warning(client):
    assert not warned(
        train(client, WILD.head(300), type="ols", target_transform="log"), "totals_differ"
    )


@pytest.mark.parametrize("noise", [0, 0.05])
def test_no_verdict_is_green_beside_a_leak(client, noise):
    frame = FRAME.with_columns(copy=pl.col("y") + noise * np.sin(PLACE))
    kind, words = report(client, train(client, frame, type="ols"))
    assert kind == "doubtful"
    assert "follows almost exactly from “copy”" in words


@pytest.mark.parametrize(
    ("kind", "y"),
    [("ols", PLACE % 7 * 1.5), ("ridge-classifier", np.where(PLACE % 7 < 3, "bad", "good"))],
)
def test_a_category_that_settles_the_target_is_a_leak(client, kind, y):
    frame = FRAME.with_columns(y=y, status=np.array(list("abcdefg"))[PLACE % 7])
    assert [w["column"] for w in warned(train(client, frame, type=kind), "target_leak")] == [
        "status"
    ]


def test_no_verdict_is_green_for_a_model_with_no_terms(client):
    kind, words = report(client, train(client, FRAME, type="lasso", alpha=1e6))
    assert kind != "sound"
    assert "Every coefficient is zero, so no feature" in words


def test_the_headline_gives_both_scales_for_the_same_rows(client):
    frame = made_up(60, 30).with_columns(y=(pl.col("y") / 10).exp())
    model = train(client, frame, type="ols", target_transform="log")
    dots = get(client, model, "plots/predicted-actual", format="json")["panels"][0]["series"][0]
    predicted, actual = np.log([dots["x"], dots["y"]])
    validated = 1 - np.mean((actual - predicted) ** 2) / actual.var()
    assert validated < model["metrics"]["train"]["transformed"]["r2"] - 0.1
    assert f"On the log scale it explains {validated:.0%}" in report(client, model)[1]


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_level_that_rests_on_one_row_is_marked(client, weight):
    roofs = np.where(PLACE == 5, "clay", np.where(PLACE == 6, "zinc", "tile"))
    model = train(
        client, FRAME.with_columns(roof=roofs, w=1.0 + PLACE % 3), type="ols", weight=weight
    )
    assert '"roof=clay" and "roof=zinc"' in warned(model, "single_row_level")[0]["message"]
    found = get(client, model, "inference")["coefficients"]
    assert [found[term].get("rows") for term in ("x0", "roof=tile", "roof=zinc")] == [None, 398, 1]
    assert re.findall(r"(\S+) \(one row\)", report(client, model)[1]) == ["roof=zinc", "roof=clay"]


def test_effects_on_a_logarithm_are_given_in_per_cent(client):
    frame = FRAME.with_columns(y=1.25 ** pl.col("x0") * 0.5 ** pl.col("x1"))
    model = train(client, frame, type="ols", target_transform="log")
    found = get(client, model, "inference")["coefficients"]
    assert [found[term]["percent_change"] for term in ("x0", "x1")] == pytest.approx([25, -50])
    words = report(client, model)[1]
    assert "+25%" in words
    assert "−50%" in words
