"""A holdout keeps to the groups or the times that the folds follow."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.model_selection import GroupShuffleSplit

from api_schemas.datasets import ReadOptions
from service.limits import Limits
from service.tables.reading.read import read_table
from service.training.incremental.splits import stable_group_holdout
from tests.training.support import made_up, refusal, succeeded, train, upload, warned

SITES, DAYS = np.arange(200) % 20, np.arange(200) * 7 % 50
FRAME = made_up(200).with_columns(site=SITES, day=DAYS)


def assert_holds_out(model, rows):
    y = FRAME["y"].to_numpy()[rows]
    assert model["rows"]["holdout"] == len(y)
    assert model["metrics"]["holdout"]["tss"] == pytest.approx(len(y) * y.var())


def test_whole_groups_are_held_out_as_in_scikit_learn_and_again_in_a_refit(client):
    model = train(client, FRAME, type="lasso-cv", cv={"group": "site"}, holdout={"seed": 3})
    _, test = next(GroupShuffleSplit(1, test_size=0.25, random_state=3).split(SITES, None, SITES))
    assert_holds_out(model, test)
    assert not warned(model, "holdout_ignores_structure")
    assert_holds_out(
        succeeded(client.post("/models", json={"model": model["id"], "alpha": 1})), test
    )


@pytest.mark.parametrize(
    "spec",
    [
        {"type": "ridge-cv", "cv": {"time": "day"}, "holdout": {}},
        {"type": "ols", "holdout": {"time": "day"}},
    ],
)
def test_the_latest_rows_are_held_out_and_those_of_one_time_stay_together(client, spec):
    model = train(client, FRAME, **spec)
    assert_holds_out(model, DAYS >= 37)
    assert "day" in model["features"]


def test_the_models_of_a_comparison_share_a_holdout_of_its_groups(client):
    specs = [{"type": kind, "target": "y", "holdout": {}} for kind in ("ols", "ridge-cv")]
    asked = {"dataset": upload(client, FRAME), "specs": specs, "cv": {"group": "site"}}
    entries = succeeded(client.post("/comparisons", json=asked))["models"]
    assert [entry["spec"]["holdout"]["group"] for entry in entries] == ["site", "site"]


def test_appending_moves_no_group_into_or_out_of_the_holdout():
    groups = np.concatenate([2 * SITES, np.arange(40)])
    first = read_table(FRAME.write_csv().encode(), ReadOptions(), Limits())
    after = stable_group_holdout(
        replace(first, segments=[200, 40]), np.ones(240, bool), groups, 0.25, 0
    )
    assert (after[:200] == stable_group_holdout(first, np.ones(200, bool), SITES, 0.25, 0)).all()
    assert len(set(groups[after])) == 10
    assert not set(groups[after]) & set(groups[~after])


def test_a_holdout_takes_one_way_of_choosing_rows(client):
    detail = refusal(client, FRAME, type="ols", holdout={"group": "site", "time": "day"})["detail"]
    assert "just one" in detail


@pytest.mark.parametrize("way", [{"group": "site"}, {"time": "day"}], ids=str)
@pytest.mark.parametrize("kind", ["lasso-cv", "ridge-cv", "gam"])
def test_folds_follow_the_holdout_unless_they_say_otherwise(client, kind, way):
    implied, named, unlike = (
        train(client, FRAME, type=kind, holdout=way, **cv)
        for cv in ({}, {"cv": way}, {"cv": dict.fromkeys(way)})
    )
    assert (implied["spec"], implied["metrics"]) == (named["spec"], named["metrics"])
    assert unlike["spec"]["cv"]["group"] is unlike["spec"]["cv"]["time"] is None
    assert train(client, FRAME, **unlike["spec"])["metrics"] == unlike["metrics"]


def test_a_comparisons_folds_follow_the_holdout_and_each_spec_keeps_its_metric(client):
    def compared(specs, **fields):
        asked = {"dataset": upload(client, FRAME), "specs": specs, **fields}
        return succeeded(client.post("/comparisons", json=asked))

    fixed = [
        {"type": kind, "target": "y", "holdout": {"group": "site"}} for kind in ("ols", "ridge")
    ]
    assert compared(fixed)["cv"]["group"] == "site"
    tuned = [{"type": "lasso-cv", "target": "y", "cv": {"metric": m}} for m in ("deviance", "mae")]
    entries = compared(tuned, cv={"group": "site"})["models"]
    assert {entry["spec"]["cv"]["metric"] for entry in entries} == {"deviance", "mae"}


@pytest.mark.parametrize("way", [{"group": "site"}, {"time": "day"}], ids=str)
def test_an_untuned_model_is_validated_as_its_holdout_was_drawn(client, way):
    def curve(**cv):
        model = train(client, FRAME, type="ols", holdout=way, **cv)["id"]
        plot = succeeded(client.get(f"/models/{model}/plots/learning-curve?format=json"))
        errors = succeeded(client.get(f"/models/{model}/plots/cv-error?format=json"))
        return plot["panels"], errors["panels"]

    assert curve() == curve(cv=way | {"folds": 10}) != curve(cv=dict.fromkeys(way) | {"folds": 10})
