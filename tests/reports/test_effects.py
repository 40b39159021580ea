"""A model's effects add up to its predictions, and their bands are those of its inference."""

import numpy as np
import polars as pl
import pytest

from tests.reports.samples import csv, data_of, linear
from tests.reports.test_report import words_at
from tests.support.calls import body, problem, train

RANDOM = np.random.default_rng(0)
A, B = RANDOM.uniform(-2, 2, 400), RANDOM.uniform(1990, 2020, 400).round()
SHADE, FLAG = RANDOM.choice(["red", "green", "blue"], 400), RANDOM.random(400) < 0.3
GAPS = np.where(RANDOM.random(400) < 0.1, np.nan, RANDOM.normal(size=400))
WHEN = np.datetime64("2024-01-01T00") + RANDOM.integers(0, 2000, 400).astype("timedelta64[h]")
HOURS = WHEN.astype(int) % 24
Y = A**2 + (B - 2005) / 9 * (SHADE == "red") + FLAG + np.sin(HOURS / 4) + RANDOM.normal(0, 0.3, 400)
TABLE = csv(
    a=A,
    b=B,
    shade=SHADE,
    flag=FLAG,
    gaps=pl.Series(GAPS, nan_to_null=True),
    when=WHEN.astype("datetime64[ms]"),
    y=Y,
)
CURVED = {"splines": ["a"], "interactions": [["b", "shade"]], "missing_indicators": True}


def effects_of(client, model, **params):
    found = body(client.get(f"/models/{model['id']}/effects", params=params))
    return found, {effect["name"]: effect for effect in found["effects"]}


def at(effect, value):
    if effect["kind"] != "curve":
        return next(level["effect"] for level in effect["levels"] if level["level"] == value)
    return np.interp(value, *zip(*((p["x"], p["effect"]) for p in effect["points"]), strict=True))


@pytest.mark.parametrize(
    "spec",
    [
        {"type": "ols", **CURVED},
        {"type": "lasso-cv", **CURVED},
        {"type": "glm", "family": "huber", **CURVED},
        {"type": "gam", "interactions": [["b", "shade"]]},
    ],
    ids=lambda spec: spec["type"],
)
def test_effects_add_up_to_the_prediction(client, spec):
    model = train(client, TABLE, exclude=["when"], **spec)
    found, effects = effects_of(client, model)
    rows, sums = [], []
    gaps = effects["gaps"]["missing"]["effect"] if "gaps" in effects else 0
    for cell in effects["b*shade"]["cells"]:
        rows.append({"a": 0.3, "b": cell["x"], "shade": cell["y"], "flag": True, "gaps": None})
        values = {"a": 0.3, "b": cell["x"], "shade": cell["y"], "flag": "true"}
        alone = sum(at(effects[name], value) for name, value in values.items() if name in effects)
        sums.append(found["baseline"] + alone + cell["effect"] + gaps)
    answer = body(client.post(f"/models/{model['id']}/predict", json={"rows": rows}))
    assert answer["predictions"] == pytest.approx(sums, abs=1e-9)
    sizes = [effect["importance"] for effect in found["effects"]]
    assert (found["effects"][0]["name"], sizes) == ("a", sorted(sizes, reverse=True))
    assert all(p["lower"] < p["effect"] < p["upper"] for p in effects["a"]["points"])


def test_every_training_row_is_counted(client):
    model = train(client, TABLE, date_parts={"when": ["hour"]}, **CURVED)
    effects = effects_of(client, model)[1]
    levels = {level["level"]: level["rows"] for level in effects["shade"]["levels"]}
    assert levels == dict(zip(*np.unique(SHADE, return_counts=True), strict=True))
    assert [level["rows"] for level in effects["when.hour"]["levels"]] == list(np.bincount(HOURS))
    assert effects["a"]["density"]["rows"] == list(np.histogram(A, 30)[0])
    assert effects["gaps"]["missing"]["rows"] == np.isnan(GAPS).sum()
    assert sum(cell["rows"] for cell in effects["b*shade"]["cells"]) == 400
    assert effects["when"]["points"][0]["x"] == f"{WHEN.min()}:00:00"


def test_the_effects_do_not_depend_on_how_a_product_is_written(client):
    ways = [{"interactions": [["a", "b"]]}, {"polynomial": {"interaction_only": True}}]
    models = [train(client, TABLE, type="ols", features=["a", "b"], **way) for way in ways]
    first, second = (effects_of(client, model)[1] for model in models)
    for name, key in (("a", "points"), ("b", "points"), ("a*b", "cells")):
        assert first[name]["importance"] == pytest.approx(second[name]["importance"])
        assert first[name]["importance"] < Y.std()
        assert first[name][key][0] == pytest.approx(second[name][key][0])


@pytest.mark.parametrize("spec", [{"type": "ols"}, {"type": "glm", "target": "flag"}])
def test_a_line_has_the_band_of_its_slope(client, spec):
    model = train(client, TABLE, features=["a", "b"], **spec)
    slope = body(client.get(f"/models/{model['id']}/inference?level=0.8"))["coefficients"]["a"]
    found, effects = effects_of(client, model, level=0.8)
    last = effects["a"]["points"][-1]
    reach = (A.max() - A.mean()) * np.array([slope["lower"], slope["estimate"], slope["upper"]])
    assert [last["lower"], last["effect"], last["upper"]] == pytest.approx(reach)
    assert effects["a"]["importance"] == pytest.approx(abs(slope["estimate"]) * A.std())
    assert found["band"] == "covariance"


def test_a_slight_penalty_has_about_the_band_of_least_squares(client):
    table, widths = linear(30_000, [1, 2])[2], {}
    for kind in ("ols", "ridge"):
        found, effects = effects_of(client, train(client, table, type=kind))
        widths[found["band"]] = np.diff([effects["x0"]["points"][0][s] for s in ("lower", "upper")])
    assert widths["bootstrap"] == pytest.approx(widths["covariance"], rel=0.3)


def test_a_wide_model_gives_its_strongest_effects(client):
    model = train(client, linear(30, np.arange(3000.0))[2])
    found, effects = effects_of(client, model, top=3)
    assert (len(effects), found["omitted"]) == (3, 2997)
    problem(client.get(f"/models/{model['id']}/effects?output=z"), 422)


def test_the_plot_and_the_report_show_curves_and_pairs(client):
    model = train(client, TABLE, type="ols", date_parts={"when": ["hour"]}, **CURVED)
    panels = data_of(client, model, "effects")["panels"]
    kinds = {panel["title"].split()[0]: [s["kind"] for s in panel["series"]] for panel in panels}
    assert (kinds["a"], kinds["b*shade"], kinds["shade"]) == (
        ["line", "density"],
        ["heat"],
        ["bars"],
    )
    words = words_at(client, f"/models/{model['id']}/report")
    assert all(panel["title"] in words for panel in panels)
