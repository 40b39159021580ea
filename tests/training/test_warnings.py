import numpy as np
import polars as pl
import pytest

from tests.training.support import made_up, train, warned

FRAME = made_up(200)
WIDE = made_up(40, 400)


def columns_warned(model, code):
    return [warning["column"] for warning in warned(model, code)]


@pytest.mark.parametrize("kind", ["ols", "ridge-cv", "lasso-cv", "lars"])
def test_a_sound_model_has_no_warnings(client, kind):
    assert train(client, FRAME, type=kind, holdout={})["warnings"] == []


@pytest.mark.parametrize("transform", [None, "log"])
@pytest.mark.parametrize("frame", [FRAME, WIDE], ids=["tall", "wide"])
@pytest.mark.parametrize(
    "leak",
    [
        {"cents": pl.col("y") * 100},
        {"half": pl.col("y") / 2 + pl.col("x4") / 4, "rest": pl.col("y") / 2 - pl.col("x4") / 4},
    ],
    ids=["one", "a sum"],
)
def test_columns_that_give_the_target_away_are_named(client, frame, leak, transform):
    frame = frame.with_columns(y=(pl.col("y") / 2).exp()).with_columns(**leak)
    model = train(client, frame, type="lasso-cv", target_transform=transform)
    assert columns_warned(model, "target_leak") == list(leak)


def test_a_classifiers_label_under_another_name_is_a_leak(client):
    codes = np.arange(200) % 3
    frame = FRAME.with_columns(y=pl.Series(np.array(list("abc"))[codes]), code=codes)
    model = train(client, frame, type="ridge-classifier")
    assert columns_warned(model, "target_leak") == ["code"]


@pytest.mark.parametrize("frame", [FRAME, WIDE], ids=["tall", "wide"])
def test_constant_and_duplicate_columns_are_named(client, frame):
    frame = frame.with_columns(flat=0.1, copy=pl.col("x1"), only=pl.lit("one"))
    model = train(client, frame, type="lasso", alpha=0.1)
    assert columns_warned(model, "constant_column") == ["flat", "only"]
    assert columns_warned(model, "duplicate_column") == ["copy"]
    assert '"x1"' in warned(model, "duplicate_column")[0]["message"]
    assert model["coefficients"]["flat"] == 0


def test_a_category_under_other_labels_is_a_duplicate(client):
    frame = FRAME.with_columns(a=pl.Series(list("pqrs") * 50), b=pl.Series(list("zywx") * 50))
    assert columns_warned(train(client, frame, type="ridge"), "duplicate_column") == ["b"]


@pytest.mark.parametrize("kind", ["ridge", "ols"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_category_that_says_more_than_another_is_no_duplicate(client, kind, order):
    grades = np.array(list("abcd") * 50)
    columns = [("grade", grades), ("passed", np.where(grades == "a", "PASS", "FAIL"))]
    frame = FRAME.with_columns(**dict(columns[::order]), is_b=grades == "b")
    assert not warned(train(client, frame, type=kind), "duplicate_column")


def test_two_levels_beside_their_indicator_are_a_duplicate(client):
    frame = FRAME.with_columns(flag=np.arange(200) % 2, word=pl.Series(["up", "down"] * 100))
    assert columns_warned(train(client, frame, type="ridge"), "duplicate_column") == ["word"]


def test_many_warnings_of_one_kind_are_abridged(client):
    frame = FRAME.with_columns(**{f"flat{i}": 1.5 for i in range(100)})
    warnings = warned(train(client, frame, type="ridge"), "constant_column")
    assert len(warnings) == 21
    assert "80 more" in warnings[-1]["message"]


@pytest.mark.parametrize("noise", [0, 0.05])
def test_collinearity_is_a_warning_for_ols_alone(client, noise):
    wobble = noise * np.random.default_rng(5).normal(size=200)
    frame = FRAME.with_columns(total=pl.col("x0") + pl.col("x3") + wobble)
    assert warned(train(client, frame, type="ols"), "collinear_columns")
    assert not warned(train(client, frame, type="ridge"), "collinear_columns")


@pytest.mark.parametrize(
    "spec", [{"type": "ols", "holdout": {}}, {"type": "ridge-cv", "alphas": [1e-6]}]
)
def test_a_wide_gap_to_the_validation_error_is_overfitting(client, spec):
    assert warned(train(client, made_up(60, 40), **spec), "overfit")


@pytest.mark.parametrize("kind", ["ols", "ridge-cv", "lasso-cv"])
def test_a_model_of_noise_is_no_better_than_the_mean(client, kind):
    frame = made_up(1000).with_columns(y=np.random.default_rng(9).normal(size=1000))
    assert warned(train(client, frame, type=kind), "no_better_than_mean")


def test_a_constant_target_is_fitted_with_a_warning(client):
    model = train(client, FRAME.with_columns(y=0.1), type="lasso-cv")
    assert columns_warned(model, "constant_target") == ["y"]
    assert (model["intercept"], model["metrics"]["train"]["r2"]) == (0.1, None)


def test_a_best_alpha_at_the_end_of_a_list_is_flagged(client):
    assert warned(train(client, FRAME, type="lasso-cv", alphas=[3, 2, 1]), "alpha_on_edge")


def test_a_random_holdout_beside_grouped_folds_is_flagged(client):
    frame = FRAME.with_columns(site=np.arange(200) % 10)
    model = train(client, frame, type="lasso-cv", cv={"group": "site"}, holdout={"by_row": True})
    assert columns_warned(model, "holdout_ignores_structure") == ["site"]


@pytest.mark.parametrize("kind", ["ols", "lasso-cv"])
@pytest.mark.parametrize(("noise", "codes"), [(1.5, []), (3.5, ["harder_holdout"])])
def test_a_hard_holdout_alone_is_not_overfitting(client, kind, noise, codes):
    x, signs, early = np.arange(220) % 11 / 2, (-1) ** np.arange(220), np.arange(220) < 200
    frame = pl.DataFrame({"x": x, "y": x + signs * np.where(early, 1, noise), "early": early})
    model = train(client, frame, type=kind, holdout={"train_column": "early"})
    assert model["metrics"]["holdout"]["mse"] > 2 * model["metrics"]["train"]["mse"]
    assert [
        each["code"] for each in model["warnings"] if each["code"] != "no_better_than_mean"
    ] == codes
