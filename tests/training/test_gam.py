"""The type `gam`, as a caller meets it."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import r2_score

from tests.serving import runtimes
from tests.support.calls import body
from tests.training.support import as_file, predict, refusal, train, upload, warned


def homes(rows=1200, seed=0):
    random = np.random.default_rng(seed)
    area, age, noise = random.uniform(-2, 2, (3, rows))
    zone = random.choice(["north", "south", "east"], rows)
    unknown = random.random(rows) < 0.1
    score = np.sin(2 * area) + np.where(unknown, 1.5, age * (zone == "north"))
    years = random.uniform(0.5, 2, rows)
    columns = {
        "area": area,
        "age": pl.Series(np.where(unknown, np.nan, age), nan_to_null=True),
        "zone": zone,
        "noise": noise,
        "truth": score,
        "years": years,
        "y": score + random.normal(0, 0.3, rows),
        "sold": np.where(2 * score + random.logistic(size=rows) > 0, "yes", "no"),
        "grade": np.array(["a", "b", "c"])[np.digitize(score + random.normal(size=rows), [-1, 1])],
        "visits": random.poisson(years * random.gamma(5, np.exp(score) / 5)),
        "cost": random.gamma(4, np.exp(score) / 4),
    }
    return pl.DataFrame(columns)


ROWS, NEW = homes(), homes(seed=1)
GAM = {"type": "gam", "features": ["area", "age", "zone", "noise"]}


def hourly(weeks, start=datetime(2024, 1, 1)):
    moments = [start + timedelta(hours=hour) for hour in range(weeks * 168)]
    hours, weekend = np.array([(at.hour, at.weekday() > 4) for at in moments]).T
    days = np.array([(at - datetime(2024, 1, 1)) / timedelta(days=1) for at in moments])
    peaks = np.exp(-((hours - 8) ** 2) / 3) + np.exp(-((hours - 17) ** 2) / 3)
    rate = 10 + days / 10 + np.where(weekend, 20 * np.exp(-((hours - 14) ** 2) / 18), 40 * peaks)
    return pl.DataFrame({"at": moments, "y": np.random.default_rng(0).poisson(rate)}), rate


@pytest.fixture(scope="module")
def model(client):
    return train(client, ROWS, **GAM)


def test_it_finds_a_curve_a_pair_and_a_telling_gap(client, model):
    assert r2_score(NEW["truth"], predict(client, model, NEW)["predictions"]) > 0.98
    terms = model["coefficients"]
    assert terms["age=(missing)"] == pytest.approx(1.5, abs=0.15)
    assert any(term.startswith("age@") and term.endswith("*zone=north") for term in terms)
    assert model["certificate"]["kkt_residual"] < 1e-9
    assert model["metrics"]["cv"]["mse"] == pytest.approx(0.09, rel=0.2)
    assert model["metrics"]["cv"]["mse"] > model["metrics"]["train"]["mse"]


def test_explanations_add_up_and_intervals_cover(client, model):
    answer = predict(client, model, NEW, interval=0.9)
    lower, upper = np.array(answer["lower"]), np.array(answer["upper"])
    assert np.mean(
        (lower <= NEW["y"].to_numpy()) & (NEW["y"].to_numpy() <= upper)
    ) == pytest.approx(0.9, abs=0.04)
    answer = predict(client, model, NEW[:20], explain=True)
    totals = answer["baseline"] + np.array([sum(row.values()) for row in answer["contributions"]])
    np.testing.assert_allclose(totals, answer["predictions"], atol=1e-9)


@pytest.mark.parametrize("run", [runtimes.in_sklearn, runtimes.in_sqlite, runtimes.in_json])
def test_exports_agree_with_predictions_beyond_the_knots_too(client, model, run):
    def export(format, **query):
        path = f"/models/{model['id']}/export"
        return client.get(path, params={"format": format, **query}).raise_for_status().content

    rows = NEW[:60].select(GAM["features"]).with_columns(pl.col("area") * 3)
    expected = runtimes.as_frame(predict(client, model, rows))
    runtimes.assert_same(run(export, rows.to_pandas()), expected)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_bare_timestamp_forecasts_weekends_and_the_trend(client, family):
    model = train(client, hourly(10)[0], type="gam", family=family)
    future, rate = hourly(3, datetime(2024, 3, 11))
    assert r2_score(rate, predict(client, model, future)["predictions"]) > 0.95


@pytest.mark.parametrize(
    "fields",
    [
        {"family": "poisson", "target": "visits", "exposure": "years"},
        {"family": "tweedie", "target": "visits", "exposure": "years"},
        {"family": "negative-binomial", "target": "visits", "exposure": "years"},
        {"family": "gamma", "target": "cost"},
    ],
)
def test_a_family_with_the_log_link_recovers_its_mean(client, fields):
    model = train(client, ROWS, **GAM, **fields)
    means = np.array(predict(client, model, NEW.with_columns(years=1.0))["predictions"])
    assert r2_score(NEW["truth"], np.log(means)) > 0.9
    assert model["metrics"]["cv"]["deviance"] > model["metrics"]["train"]["deviance"] / len(ROWS)
    if fields["family"] == "negative-binomial":
        assert model["spec"]["theta"] == pytest.approx(5, rel=0.4)


@pytest.mark.parametrize(("target", "family"), [("sold", "binomial"), ("grade", "multinomial")])
def test_labels_get_a_classifier_whose_validated_auc_holds_on_new_rows(client, target, family):
    model = train(client, ROWS, **GAM, target=target)
    scored = body(client.post(f"/models/{model['id']}/score", files=as_file(NEW)))
    assert model["spec"]["family"] == family
    assert scored["auc"] > 0.75
    assert model["metrics"]["cv"]["auc"] == pytest.approx(scored["auc"], abs=0.04)


def test_the_callers_choices_are_kept(client):
    choices = {
        "splines": {"noise": {"knots": 4}},
        "interactions": [["noise", "zone"]],
        "missing_indicators": False,
        "monotone": {"area": "increasing"},
    }
    terms = train(client, ROWS, **GAM, **choices)["coefficients"]
    alone = [term.split("@")[0] for term in terms if "*" not in term]
    assert (alone.count("noise"), alone.count("age")) == (4, 2)
    assert "age=(missing)" not in terms
    assert {term.split("@")[0] for term in terms if "*" in term} == {"noise"}
    curve = [value for term, value in terms.items() if term.startswith("area@")]
    assert curve == sorted(curve)
    assert curve[-1] > curve[0]


def test_a_wild_target_and_a_leak_are_named(client):
    wild = ROWS.with_columns(y=ROWS["y"].clone().scatter(6, 1e9))
    model = train(client, wild, **GAM)
    assert "row 7" in warned(model, "wild_target")[0]["message"]
    assert r2_score(NEW["truth"], predict(client, model, NEW)["predictions"]) > 0.9
    leaky = train(client, ROWS.select("area", "y", twice=2 * pl.col("y")), type="gam")
    assert [warning["column"] for warning in warned(leaky, "target_leak")] == ["twice"]


def test_grouped_folds_expose_an_effect_that_does_not_carry_to_new_groups(client):
    random = np.random.default_rng(0)
    site = np.repeat(np.arange(20), 20)
    size, y = random.normal(size=20)[site], random.normal(size=20)[site]
    rows = pl.DataFrame({"site": site, "size": size, "y": y + random.normal(0, 0.1, 400)})
    by_row = train(client, rows, type="gam", features=["size"])["metrics"]["cv"]["mse"]
    by_site = train(client, rows, type="gam", cv={"group": "site"})["metrics"]["cv"]["mse"]
    assert by_site > 3 * by_row


def test_a_year_that_orders_the_folds_is_a_trend(client):
    year = np.repeat(np.arange(2000, 2020), 10)
    rows = pl.DataFrame({"year": year, "y": np.random.default_rng(0).normal(year - 2000)})
    model = train(client, rows, type="gam", cv={"time": "year"})
    assert predict(client, model, "year\n2025\n")["predictions"] == pytest.approx([25], abs=1)


@pytest.mark.parametrize(
    "fields",
    [
        {"target": "cost", "target_transform": "log", "holdout": {"fraction": 0.2}},
        {"offset": "truth", "weight": "years", "cv": {"folds": 3}},
        {"features": ["zone"]},
        {"features": ["flag", "day", "one"], "interactions": [["flag", "day.weekday"]]},
        {"features": ["day", "zone"], "date_parts": {"day": ["day"]}, "splines": False},
        {"target": "sold", "class_weight": "balanced", "monotone": {"area": "decreasing"}},
    ],
)
@pytest.mark.parametrize("rows", [6, 200])
def test_awkward_tables_and_options_give_certified_models(client, fields, rows):
    days = [None, *(datetime(2024, 1, 1) + timedelta(days=n) for n in range(1, rows))]
    table = ROWS[:rows].with_columns(flag=pl.col("noise") > 0, day=pl.Series(days), one=1)
    model = train(client, table, **GAM | fields)
    assert model["certificate"]["kkt_residual"] < 1e-9
    assert model["metrics"]["cv"]["deviance"] > 0
    assert len(predict(client, model, table, explain=True)["predictions"]) == rows


def test_it_wins_a_comparison_with_a_lasso_on_curved_data(client):
    specs = [GAM | {"type": kind, "target": "y"} for kind in ("lasso-cv", "gam")]
    request = {"dataset": upload(client, ROWS[:300]), "specs": specs}
    comparison = client.post("/comparisons", json=request).raise_for_status().json()
    assert comparison["models"][0]["index"] == 1


def test_it_has_a_report_but_a_path_is_refused(client, model):
    assert client.get(f"/models/{model['id']}/report").status_code == 200
    for route in ("coef-path", "inference?subsamples=5", "plots/learning-curve"):
        assert "gam" in body(client.get(f"/models/{model['id']}/{route}"), 422)["detail"]


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"family": "huber"}, "huber"),
        ({"polynomial": {"degree": 2}}, "polynomial"),
        ({"fit_intercept": False}, "fit_intercept"),
        ({"target": ["y", "cost"]}, "one `target`"),
        ({"monotone": {"zone": "increasing"}}, "zone"),
        ({"monotone": {"areas": "increasing"}}, "areas"),
        ({"monotone": {"area": "increasing"}, "target": "grade"}, "monotone"),
        ({"monotone": {"area": "increasing"}, "interactions": [["area", "zone"]]}, "area"),
    ],
)
def test_what_it_cannot_honour_is_refused(client, fields, named):
    assert named in refusal(client, ROWS[:50], **GAM | fields)["detail"]
