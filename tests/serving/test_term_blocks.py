"""Curves, date parts, pairs and missing indicators, from training to each export."""

import io
import json
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from api_schemas.datasets import ReadOptions
from api_schemas.specs import SpecDocument
from service.limits import Limits
from service.tables.reading.read import read_table
from service.tables.reading.sidecars import stored_offsets
from service.tables.table import Part
from service.training.data import prepare
from tests.serving import runtimes
from tests.serving.runtimes import as_frame, assert_same
from tests.support.calls import body, problem

EVERYTHING = {
    "splines": {"area": {"knots": 5}, "sold": {"knots": 3}},
    "date_parts": {"sold": ["quarter", "month", "day", "weekday", "hour"]},
    "missing_indicators": True,
    "categorical": ["zone"],
    "interactions": [
        ["area", "roof"],
        ["age", "area"],
        ["garden", "zone"],
        ["roof", "zone"],
        ["sold.weekday", "roof"],
        ["sold.quarter", "sold.weekday"],
    ],
}


def sales(rows, seed, start="2021-01-01", zone="America/New_York"):
    rng = np.random.default_rng(seed)
    hours = pd.to_timedelta(rng.integers(0, 24 * 800, rows), "h")
    sold = (pd.Timestamp(start, tz="UTC") + hours).tz_convert(zone)
    frame = pd.DataFrame(
        {
            "area": rng.uniform(40, 200, rows).round(1),
            "age": rng.integers(0, 80, rows).astype(float),
            "garden": rng.random(rows) < 0.4,
            "sold": [moment.isoformat() for moment in sold],
            "zone": rng.choice([10.0, 20.0, 30.5], rows),
            "roof": rng.choice(["tile", "slate", "tin"], rows),
        }
    )
    signal = np.sin(frame.area / 25) + frame.age / 50 * (frame.roof == "tin") + (sold.hour == 9)
    return frame.assign(price=5 + signal + rng.normal(0, 0.1, rows))


def with_gaps(frame, *names):
    frame, rng = frame.copy(), np.random.default_rng(7)
    for name in names:
        frame.loc[rng.random(len(frame)) < 0.1, name] = None
    return frame


def predictions(served, rows, **query):
    return np.array(served.predict(rows, **query)["predictions"])


def from_file(served, content, **query):
    return body(served.client.post(f"{served.url}/predict", files={"file": content}, params=query))


@pytest.fixture(scope="module")
def later():
    """Rows beyond every knot, in another zone, with gaps and unseen levels."""
    rows = with_gaps(sales(60, 1, "2020-06-01", "Asia/Kolkata"), "area", "age", "sold", "roof")
    rows.loc[:4, "area"] = [-500.0, 39.0, 201.0, 1e4, 120.0]
    rows.loc[5:7, "sold"] = [
        "2031-02-28T23:59:59.999999-08:00",
        "1965-07-04T00:30:00+10:00",
        "2024-02-29",
    ]
    rows.loc[8, "roof"], rows.loc[9, "zone"] = "thatch", 99.0
    return rows.drop(columns="price")


def as_numbers(rows):
    """The dates as ONNX takes them."""
    moments = [pd.Timestamp(cell) for cell in rows.sold]
    days = [np.nan if pd.isna(each) else each.timestamp() / 86_400 for each in moments]
    offsets = [each.utcoffset().total_seconds() / 60 if each.tzinfo else 0.0 for each in moments]
    return rows.assign(sold=days, **{"sold.utc_offset": offsets})


@pytest.mark.parametrize(
    "fields",
    [
        {"type": "ridge", "target": "price", "polynomial": {"degree": 2}},
        {"type": "ols", "target": ["price", "other"], "reference_levels": {"roof": "tin"}},
        {"type": "ridge-classifier", "target": "band"},
    ],
)
def test_every_export_equals_predict_beyond_the_knots_too(train, database, later, fields):
    rows = with_gaps(sales(900, 0), "area", "age", "sold", "roof")
    rows = rows.assign(other=rows.price**2, band=pd.qcut(rows.price, 3, ["low", "mid", "high"]))
    served = train(rows, **EVERYTHING, **fields, features=list(later))
    expected, export = as_frame(served.predict(later)), cache(served.export)
    for run in (runtimes.in_json, runtimes.in_sklearn, runtimes.in_sqlite):
        assert_same(run(export, later), expected)
    assert_same(runtimes.in_postgresql(database, export, later), expected)
    assert_same(runtimes.in_onnx(export, as_numbers(later)), expected)


def test_an_export_that_cannot_see_the_offset_fails_loudly(train, database, later):
    spec = {"type": "ridge", "target": "price", "date_parts": {"sold": ["hour"]}}
    served, rows = train(sales(300, 0), **spec), later.dropna()
    typed = partial(runtimes.in_postgresql, database, types={"sold": "TIMESTAMPTZ"})
    assert typed(served.export, rows).isna().all(axis=None)
    with pytest.raises(KeyError, match="utc_offset"):
        runtimes.in_onnx(served.export, as_numbers(rows).drop(columns="sold.utc_offset"))

    in_utc, rows = train(sales(300, 0, zone="UTC"), **spec), sales(20, 1, zone="UTC")
    database.execute("SET TIME ZONE 'Asia/Tokyo'")
    try:
        assert_same(typed(in_utc.export, rows), as_frame(in_utc.predict(rows)))
    finally:
        database.execute("RESET TIME ZONE")


def test_an_unreadable_cell_of_a_curve_gives_no_prediction(train):
    served = train(sales(200, 0)[["area", "price"]], type="ols", target="price", splines=True)
    assert runtimes.in_sqlite(served.export, pd.DataFrame({"area": ["big"]})).isna().all(axis=None)
    assert runtimes.in_onnx(served.export, pd.DataFrame({"area": [np.inf]})).isna().all(axis=None)
    with pytest.raises(ValueError, match="infinity"):
        runtimes.in_sklearn(served.export, pd.DataFrame({"area": [np.inf]}))


@pytest.mark.parametrize("intercept", [True, False])
def test_interactions_equal_those_of_statsmodels(train, intercept):
    rows = sales(400, 0).drop(columns="sold").assign(zone=lambda f: "z" + f.zone.astype(str))
    served = train(
        rows,
        type="ols",
        target="price",
        fit_intercept=intercept,
        interactions=[["zone", "roof"], ["age", "roof"], ["area", "age"], ["garden", "area"]],
        reference_levels={"Roof": "TIN"},
    )
    roof = "C(roof, Treatment('tin'))"
    formula = f"price ~ {int(intercept)} + zone*{roof} + age*{roof} + area*age + garden*area"
    rows = rows.astype({"garden": float})
    oracle = smf.ols(formula, rows).fit()

    def name(term):
        term = term.replace(roof, "roof").replace("[T.", "=").replace("[", "=").replace("]", "")
        return term.replace(":", "*")

    assert served.model["reference_levels"]["roof"] == "tin"
    expected = oracle.params.rename(name).drop("Intercept", errors="ignore").to_dict()
    assert served.model["coefficients"] == pytest.approx(expected, rel=1e-8)
    inference = body(served.client.get(f"{served.url}/inference"))
    for term, error in oracle.bse.rename(name).drop("Intercept", errors="ignore").items():
        assert inference["coefficients"][term]["standard_error"] == pytest.approx(error, rel=1e-8)
    if intercept:
        answer = served.predict(rows[:5].astype({"garden": bool}), interval=0.9)
        bounds = oracle.get_prediction(rows[:5]).conf_int(obs=True, alpha=0.1)
        np.testing.assert_allclose(answer["predictions"], oracle.predict(rows[:5]), rtol=1e-9)
        np.testing.assert_allclose(
            np.subtract(answer["upper"], answer["lower"]), np.ptp(bounds, axis=1), rtol=0.25
        )


def test_a_spline_recovers_a_bent_line_and_carries_on_past_its_ends(train):
    x = np.tile(np.arange(5.0), 6)
    rows = pd.DataFrame({"x": x, "y": np.interp(x, [0, 2, 4], [1, 7, 5])})
    served = train(rows, type="ols", target="y", splines={"x": {"knots": 3}})
    assert served.model["coefficients"] == pytest.approx({"x[0..2]": 3, "x[2..4]": -1})
    found = predictions(served, pd.DataFrame({"x": [-2, 1.5, 10, None]}))
    np.testing.assert_allclose(found, [-5, 5.5, -1, rows.y.mean()])


def test_terms_are_learnt_from_the_training_rows_alone(train):
    rows = sales(200, 0).assign(fit=np.arange(200) < 150)
    changed = rows.copy()
    changed.loc[150:, ["area", "age", "roof"]] = [1e3, None, "thatch"]
    spec = {"type": "ridge", "target": "price", "holdout": {"train_column": "fit"}, **EVERYTHING}
    first, second = (train(each, **spec).model["coefficients"] for each in (rows, changed))
    assert first == pytest.approx(second)


def test_bounds_and_penalty_factors_reach_whole_curves_parts_and_pairs(train):
    model = train(
        sales(400, 0),
        type="lasso",
        alpha=0.001,
        target="price",
        splines=["area"],
        date_parts={"sold": ["hour"]},
        interactions=[["age", "roof"]],
        bounds={"area": [0, None]},
        penalty_factors={"sold.hour": 1e6, "age*roof": 1e6, "age*roof=tin": 0},
    ).model
    terms = pd.Series(model["coefficients"])
    slopes = terms.filter(like="area[")
    assert slopes.min() == 0 < slopes.max()
    assert not terms.filter(like="sold.hour").any()
    assert terms.filter(like="*").ne(0).tolist() == [False, False, True]


def test_date_parts_follow_the_written_clock_however_the_rows_arrive(train, client):
    rows = sales(600, 0)[["sold"]]
    local = pd.to_datetime(rows.sold, utc=True).dt.tz_convert("America/New_York")
    rows["price"] = (local.dt.hour == 9) + 2.0 * (local.dt.day_of_week == 5)
    typed = rows.assign(sold=local)
    fixed = rows.assign(sold=local.dt.tz_localize(None).dt.tz_localize("+05:30"))
    for table in (rows, typed.to_parquet()):
        served = train(table, type="ols", target="price", date_parts=True)
        assert served.model["coefficients"]["sold.hour=9"] == pytest.approx(1)
        assert served.model["coefficients"]["sold.weekday=Saturday"] == pytest.approx(2)
    same = partial(np.testing.assert_allclose, desired=rows.price, atol=1e-9)
    same(predictions(served, rows[["sold"]]))
    same(predictions(served, rows.rename(columns={"sold": " Sold"})))
    for content in (rows.to_csv(index=False), typed.to_parquet(), fixed.to_parquet()):
        same(from_file(served, content)["predictions"])
    renamed = rows.rename(columns={"sold": "SOLD"}).to_csv(index=False)
    for query in ({}, {"types": "SOLD:category"}):
        dataset = body(client.post("/datasets", content=renamed, params=query), 201)["id"]
        same(body(client.post(f"{served.url}/predict", json={"dataset": dataset}))["predictions"])


@pytest.mark.parametrize(
    ("dates", "parts"),
    [
        (pd.date_range("2020", periods=40, freq="MS"), {"month"}),
        (pd.date_range("2020", periods=200, freq="D"), {"weekday"}),
        (pd.date_range("2020", periods=100, freq="h"), {"hour"}),
        (pd.date_range("2020", periods=100, freq="7D"), {"month"}),
    ],
)
def test_only_the_parts_that_vary_and_recur_are_chosen(train, dates, parts):
    rows = pd.DataFrame({"t": dates, "y": np.cos(np.arange(len(dates)))})
    terms = train(rows, type="ridge", target="y", date_parts=True).model["coefficients"]
    assert {name.partition("=")[0] for name in terms} == {"t", *(f"t.{part}" for part in parts)}


def test_a_missing_indicator_learns_what_a_gap_means(train):
    rows = with_gaps(sales(200, 0)[["area", "age"]], "area")
    rows["y"] = rows.area.fillna(rows.area.mean()) + 7 * rows.area.isna()
    model = train(rows, type="ols", target="y", missing_indicators=True).model
    expected = {"area": 1, "age": 0, "area=(missing)": 7}
    assert model["coefficients"] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("kind", ["ols", "lasso-cv"])
def test_explanations_add_up_and_intervals_cover(train, kind):
    gaps = partial(with_gaps, sales(2500, 0), "area", "roof")
    spec = EVERYTHING | {"date_parts": {"sold": ["hour"]}, "interactions": [["age", "roof"]]}
    served, rows = train(gaps()[:1500], type=kind, target="price", **spec), gaps()[1500:]
    answer = served.predict(rows, explain=True, interval=0.9)
    contributions = pd.DataFrame(answer["contributions"])
    assert set(contributions) == {*served.model["features"], "age*roof"}
    np.testing.assert_allclose(
        answer["baseline"] + contributions.sum(axis=1), answer["predictions"]
    )
    covered = (answer["lower"] <= rows.price) & (rows.price <= answer["upper"])
    assert 0.86 < covered.mean() < 0.94
    assert covered[rows.area.isna()].mean() > 0.8


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"splines": ["roof"]}, "is a category"),
        ({"splines": ["aera"]}, 'Did you mean "area"'),
        ({"splines": {"area": {"knots": 1}}}, "2 to 100"),
        ({"date_parts": {"area": ["month"]}}, "is for a date"),
        ({"date_parts": {"sold": ["season"]}}, "The parts are"),
        ({"interactions": [["area", "price"]]}, "not a feature"),
        ({"interactions": [["area", "area"]]}, "with itself"),
        ({"interactions": [["area", "age"], ["age", "area"]]}, "twice"),
        ({"interactions": ["area", "age"]}, "pairs of columns"),
        ({"reference_levels": {"roof": "straw"}}, '"slate", "tile" and "tin"'),
        ({"reference_levels": {"age": 3}}, "`categorical`"),
        ({"reference_levels": {"roof": "tin"}, "type": "ridge"}, "does not apply"),
    ],
)
def test_a_spec_that_cannot_be_met_is_refused_with_the_cause(client, fields, words):
    spec = json.dumps({"type": "ols", "target": "price"} | fields)
    response = client.post(
        "/models", files={"file": sales(30, 0).to_csv(index=False)}, data={"spec": spec}
    )
    assert words in problem(response, 422)["detail"]


def test_named_rows_may_omit_the_columns_that_a_model_does_not_use(train, client):
    idle = dict.fromkeys(["age", "sold", "roof", "garden"], 1e9)
    served = train(sales(300, 0), type="lasso", alpha=1e-4, target="price", penalty_factors=idle)
    rows = sales(8, 1)
    few, query = rows[["zone", "area"]], {"interval": 0.9, "explain": True}
    expected = served.predict(rows, **query)
    dataset = body(client.post("/datasets", content=few.to_csv(index=False)), 201)["id"]
    arrow = io.BytesIO()
    few.to_feather(arrow)
    for answer in (
        served.predict(few, **query),
        from_file(served, few.to_csv(index=False), **query),
        from_file(served, arrow.getvalue(), **query),
        body(client.post(f"{served.url}/predict", json={"dataset": dataset}, params=query)),
    ):
        assert not answer["warnings"]
        for key in ("predictions", "lower", "upper"):
            assert answer[key] == pytest.approx(expected[key], rel=1e-12)
    assert served.score(rows[["area", "zone", "price"]]) == served.score(rows)
    inputs = [
        {"name": name, "shape": [8], "datatype": "FP64", "data": few[name].tolist()} for name in few
    ]
    inferred = body(client.post(f"/v2{served.url}/infer", json={"inputs": inputs}))
    assert inferred["outputs"][0]["data"] == pytest.approx(expected["predictions"], rel=1e-12)

    assert len(served.model["features"]) == 6
    assert problem(served.post("predict", rows[["zone"]]), 422)["column"] == "area"
    problem(served.post("predict", few.to_numpy().tolist()), 422)


def test_a_logistic_model_with_pairs_equals_statsmodels_and_has_a_report(train):
    rows = sales(600, 0).assign(dear=lambda frame: frame.price + frame.zone.mul(9).mod(2) > 6.5)
    rows["weekday"] = [pd.Timestamp(cell).day_name() for cell in rows.sold]
    rows["days"] = as_numbers(rows).sold
    served = train(
        rows,
        type="glm",
        target="dear",
        features=["area", "age", "roof", "sold"],
        splines={"area": {"knots": 3}},
        date_parts={"sold": ["weekday"]},
        interactions=[["age", "roof"]],
        reference_levels={"sold.weekday": "friday"},
    )
    knot = np.quantile(rows.area, 0.5, method="inverted_cdf")
    formula = f"dear ~ area + np.maximum(area, {knot}) + age*roof + weekday + days"
    oracle = smf.logit(formula, rows.astype({"dear": float})).fit(disp=False)
    found = np.array(served.predict(rows)["probabilities"])[:, 1]
    np.testing.assert_allclose(found, oracle.predict(), atol=1e-8)
    assert served.model["reference_levels"] == {"roof": "slate", "sold.weekday": "Friday"}
    terms = body(served.client.get(f"{served.url}/inference"))["coefficients"]
    for ours, theirs in (
        ("age*roof=tin", "age:roof[T.tin]"),
        ("sold.weekday=Monday", "weekday[T.Monday]"),
    ):
        assert terms[ours]["standard_error"] == pytest.approx(oracle.bse[theirs], rel=1e-6)
    assert "age*roof=tin" in served.client.get(f"{served.url}/report").text


def test_a_dataset_that_kept_no_offsets_gives_parts_in_utc_for_new_rows_too():
    rows = sales(300, 0)[["sold", "price"]]
    table = read_table(rows.to_csv(index=False).encode(), ReadOptions(), Limits())
    old = replace(
        table,
        columns=tuple(each.model_copy(update={"century_start": None}) for each in table.columns),
        parts=(Part(table.rows, table.parts[0].load(list(rows))),),
    )
    spec = SpecDocument.model_validate(
        {"type": "ridge", "target": "price", "date_parts": {"sold": ["hour"]}}
    ).root
    encoding = prepare(old, spec, Limits()).encoding
    hours = encoding.expand(encoding.read(table.parts[0]))[1].argmax(axis=1)
    assert hours.tolist() == pd.to_datetime(rows.sold, utc=True).dt.hour.tolist()


def test_a_few_offsets_among_many_times_in_utc_are_kept():
    cells = [f"{each.isoformat()}Z" for each in pd.date_range("2024", periods=30_000, freq="min")]
    cells[12_346] = "2024-01-09T10:00:00-03:30"
    table = read_table("\n".join(["t", *cells]).encode(), ReadOptions(), Limits())
    offsets = stored_offsets(table.parts[0], "t")
    assert (offsets[12_346], np.count_nonzero(offsets)) == (-210, 1)
