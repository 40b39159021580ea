"""Each export, run by its own runtime, against `/predict`."""

import io
import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import joblib
import numpy as np
import pandas as pd
import pytest

from tests.serving import runtimes
from tests.serving.runtimes import as_frame, assert_same

SPECS = {
    "log": {"type": "lasso-cv", "target_transform": "log", "categorical": ["zone"]},
    "powers": {"type": "ols", "polynomial": {"degree": 3}, "target_transform": "log1p"},
    "numbers": {"type": "ridge", "features": ["age"], "offset": "area", "fit_intercept": False},
    "targets": {"type": "ridge", "target": ["price", "area"]},
    "two classes": {"type": "ridge-classifier", "target": "garden"},
    "four classes": {"type": "ridge-classifier", "target": 'o\'clock "town"'},
    "by scores": {"type": "ridge-classifier", "target": 'o\'clock "town"', "decision": "scores"},
    "two by scores": {"type": "ridge-classifier", "target": "garden", "decision": "scores"},
    "threshold": {"type": "ridge-classifier", "target": "garden", "threshold": 0.2},
    "first is positive": {
        "type": "ridge-classifier",
        "target": "garden",
        "positive_class": False,
        "threshold": 0.8,
    },
    "logistic": {"type": "glm", "target": "garden", "offset": "shift"},
    "logistic threshold": {"type": "ridge", "target": "garden", "threshold": 0.3},
    "softmax": {"type": "ridge", "target": 'o\'clock "town"', "class_weight": {"St John's": 0.3}},
    "softmax of two": {"type": "ridge", "target": "garden", "family": "multinomial"},
    "exposure": {"type": "ridge", "family": "tweedie", "exposure": "area"},
    "hazard": {"type": "ridge", "family": "cox", "event": "garden"},
    "weighted": {
        "type": "ridge-classifier",
        "target": 'o\'clock "town"',
        "class_weight": {"St John's": 0.3, "a\\b": 1.2},
    },
}

WITHOUT_RIATA = """
import json, sys
sys.modules.update(dict.fromkeys(["service", "solvers", "api_schemas", "riata"]))
import joblib, pandas
for folder in map(str.strip, sys.stdin):
    rows = pandas.read_pickle(folder + "/rows.pickle")
    print(json.dumps(joblib.load(folder + "/model.joblib").predict(rows).tolist()), flush=True)
"""


@pytest.fixture(scope="module")
def outsider():
    """A process that cannot import Riata. Given a folder, it prints the pipeline's predictions."""
    command = [sys.executable, "-W", "error::UserWarning", "-c", WITHOUT_RIATA]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        yield run


@pytest.fixture(scope="module")
def trained():
    return {}


@pytest.fixture(params=[*SPECS, "ames"])
def case(request, trained, train, houses):
    """A model, rows with gaps and unseen levels, and what `/predict` makes of them."""
    if request.param not in trained:
        if request.param == "ames":
            path = request.getfixturevalue("shared_data") / "tables/ames.csv"
            spec = {"type": "lasso-cv", "target": "SalePrice", "target_transform": "log"}
            model = train(path.read_bytes(), **spec, holdout={"fraction": 0.25, "seed": 0})
            rows = pd.read_csv(path, keep_default_na=False, na_values=[""])
            answer = model.client.post(f"{model.url}/predict", content=path.read_bytes()).json()
        else:
            spec = {"target": "price"} | SPECS[request.param]
            rows = (
                houses.assign(shift=houses.area / 99)
                if spec.get("offset") == "shift"
                else houses.copy()
            )
            model = train(rows, **spec)
            if "exposure" in spec:
                rows.loc[20, "area"] = 0
            rows.loc[:5, ["roof", "zone"]] = "thatch", 99.0
            rows.loc[6:9, "roof"] = " tin ", "TIN", "Slate", "chaume séché"
            rows.loc[10:12, [houses.columns[1], "sold"]] = None
            answer = model.predict(rows)
        trained[request.param] = model, rows, as_frame(answer)
    return trained[request.param]


def test_the_pipeline_predicts_where_riata_cannot_be_imported(case, outsider, tmp_path):
    model, rows, expected = case
    (tmp_path / "model.joblib").write_bytes(model.export("sklearn"))
    rows.to_pickle(tmp_path / "rows.pickle")
    print(tmp_path, file=outsider.stdin, flush=True)
    predictions = as_frame({"predictions": json.loads(outsider.stdout.readline())})
    assert_same(predictions, expected.filter(like="prediction"))


def test_the_pipeline_predicts_in_scikit_learn(case):
    model, rows, expected = case
    assert_same(runtimes.in_sklearn(model.export, rows), expected)


def test_onnx_predicts_in_onnxruntime(case):
    model, rows, expected = case
    if "sold" in rows:
        rows = rows.assign(sold=(pd.to_datetime(rows.sold) - pd.Timestamp(0)).dt.days)
    assert_same(runtimes.in_onnx(model.export, rows), expected)


def test_sql_predicts_in_sqlite(case):
    model, rows, expected = case
    assert_same(runtimes.in_sqlite(model.export, rows), expected)


def test_sql_predicts_in_postgresql(case, database):
    model, rows, expected = case
    assert_same(runtimes.in_postgresql(database, model.export, rows), expected)


def test_json_holds_all_that_a_prediction_needs(case):
    model, rows, expected = case
    assert_same(runtimes.in_json(model.export, rows), expected)


def test_the_pipeline_gives_a_classifiers_own_scores(train, houses):
    model = train(houses, **SPECS["threshold"])
    scores = joblib.load(io.BytesIO(model.export("sklearn"))).decision_function(houses)
    assert scores == pytest.approx(np.ravel(model.predict(houses)["scores"]), rel=1e-9)


def test_a_row_whose_probability_is_the_threshold_reaches_it(train, houses):
    spec = SPECS["two classes"] | {"features": ["area", "price"]}
    threshold = train(houses, **spec).predict(houses)["probabilities"][3][1]
    model = train(houses, **spec, threshold=threshold)
    expected = as_frame(model.predict(houses))
    assert expected.prediction0[3]
    for run in (runtimes.in_sklearn, runtimes.in_onnx, runtimes.in_sqlite, runtimes.in_json):
        assert_same(run(model.export, houses), expected)


def test_sql_for_more_terms_than_sqlite_can_nest_still_runs(train):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 1200))).add_prefix("x")
    model = train(rows, type="ridge", target="x0")
    assert_same(runtimes.in_sqlite(model.export, rows), as_frame(model.predict(rows)))


LINE = "x,kind,y\n1,a,2\n2,b,4\n3,a,6\n"


def test_sql_reads_the_table_of_the_schema_that_is_named(train, database):
    model = train(LINE, type="ols", target="y")
    place = '"a.""b"""."new rows"'
    query = model.export("sql", table="new rows", schema='a."b"').decode()
    with (
        closing(sqlite3.connect(":memory:")) as attached,
        database.transaction(force_rollback=True),
    ):
        attached.execute("""ATTACH ':memory:' AS "a.""b""" + '"""')
        database.execute('CREATE SCHEMA "a.""b"""')
        # Without dates or marks, the default dialect runs in both.
        for connection in (attached, database):
            connection.execute(f"CREATE TABLE {place} AS SELECT 5 AS x, 'a' AS kind")
            assert connection.execute(query).fetchall() == [(pytest.approx(10), 5, "a")]


@pytest.mark.parametrize(
    "setting", ["TimeZone = 'America/New_York'", "DateStyle = 'German'", "DateStyle = 'SQL, MDY'"]
)
@pytest.mark.parametrize(
    ("kind", "written"),
    [
        ("TEXT", "2024-03-09 06:00:00-05:00"),
        ("TIMESTAMPTZ", "2024-03-09 06:00:00-05:00"),
        ("TIMESTAMP", "2024-03-09 11:00:00"),
        ("TEXT", "2024-03-09 11:00"),
    ],
)
def test_postgresql_reads_a_time_alike_under_any_setting(train, database, setting, kind, written):
    hours = "".join(f"2024-03-09 {hour:02}:00:00-05:00,{hour}\n" for hour in (0, 6, 12))
    model, rows = train("at,y\n" + hours, type="ols", target="y"), pd.DataFrame({"at": [written]})
    # psycopg cannot parse the time itself under every DateStyle.
    query = b"SELECT prediction, place FROM (%s) AS scored" % model.export("sql").rstrip(b";\n")
    with database.transaction(force_rollback=True):
        database.execute(f"SET LOCAL {setting}")
        found = runtimes.in_postgresql(database, lambda _: query, rows, {"at": kind})
    assert found.prediction0.tolist() == [pytest.approx(6)]


def test_the_pipeline_takes_typed_dates_in_any_zone(train):
    moments = pd.date_range("2024-03-09", periods=9, freq="7h", tz="America/New_York")
    rows = pd.DataFrame({"at": moments, "y": np.arange(9) + 0.5})
    model = train(rows, type="ols", target="y")
    naive = rows.assign(at=moments.tz_convert(None))
    for frame in (rows, naive):
        assert runtimes.in_sklearn(model.export, frame).prediction0.tolist() == pytest.approx(
            rows.y
        )
