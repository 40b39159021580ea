"""Each export, run by its own runtime, against `/predict`."""

import io
import json
import math
import sqlite3
import subprocess
import sys
from contextlib import closing
from operator import itemgetter

import joblib
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import psycopg
import pytest

SPECS = {
    "log": {"type": "lasso-cv", "target_transform": "log", "categorical": ["zone"]},
    "powers": {"type": "ols", "polynomial": {"degree": 3}, "target_transform": "log1p"},
    "numbers": {"type": "ridge", "features": ["age"], "offset": "area", "fit_intercept": False},
    "targets": {"type": "ridge", "target": ["price", "area"]},
    "two classes": {"type": "ridge-classifier", "target": "garden"},
    "four classes": {"type": "ridge-classifier", "target": 'o\'clock "town"'},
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
            model = train(houses, **{"target": "price"} | SPECS[request.param])
            rows = houses.copy()
            rows.loc[:5, ["roof", "zone"]] = "thatch", 99.0
            rows.loc[6:9, "roof"] = " tin "
            rows.loc[10:12, [houses.columns[1], "sold"]] = None
            answer = model.predict(rows)
        trained[request.param] = model, rows, answer["predictions"]
    return trained[request.param]


def assert_same(actual, expected):
    actual = np.reshape(actual, np.shape(expected))
    if np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=1e-9)
    else:
        assert actual.tolist() == expected


def test_the_pipeline_predicts_where_riata_cannot_be_imported(case, outsider, tmp_path):
    model, rows, expected = case
    (tmp_path / "model.joblib").write_bytes(model.export("sklearn"))
    rows.to_pickle(tmp_path / "rows.pickle")
    print(tmp_path, file=outsider.stdin, flush=True)
    assert_same(json.loads(outsider.stdout.readline()), expected)


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m-%d-%y", "%d.%m.%Y", "%d/%m/%y %H:%M", "%F"])
def test_the_pipeline_reads_dates_as_training_did(train, spelling):
    days = pd.date_range("1970-01-05", periods=40, freq="401D")
    rows = pd.DataFrame({"day": days.strftime(spelling), "y": np.arange(40) + 0.5})
    model = train(rows, type="ridge", target="y")
    pipeline = joblib.load(io.BytesIO(model.export("sklearn")))
    assert_same(pipeline.predict(rows), model.predict(rows)["predictions"])


def test_onnx_predicts_in_onnxruntime(case):
    model, rows, expected = case
    onnx.checker.check_model(graph := model.export("onnx"), full_check=True)
    session, feed = onnxruntime.InferenceSession(graph), {}
    if "sold" in rows:
        rows = rows.assign(sold=(pd.to_datetime(rows.sold) - pd.Timestamp(0)).dt.days)
    for item in session.get_inputs():
        values = rows[["age", "area"] if item.name == "X" else [item.name]]
        is_text = item.type == "tensor(string)"
        feed[item.name] = (
            values.fillna("").astype(str).to_numpy() if is_text else values.to_numpy(float)
        )
    assert_same(session.run(["prediction"], feed)[0], expected)


def run_sql(connection, mark, model, rows, dialect):
    rows = rows.assign(place=range(len(rows)))
    kinds = {"f": "DOUBLE PRECISION", "i": "INTEGER", "b": "BOOLEAN"}
    names = ['"{}"'.format(name.replace('"', '""')) for name in rows]
    types = [kinds.get(dtype.kind, "TEXT") for dtype in rows.dtypes]
    columns = ", ".join(map(" ".join, zip(names, types, strict=True)))
    connection.execute(f'CREATE TEMPORARY TABLE "new ""rows""" ({columns})')
    insert = f'INSERT INTO "new ""rows""" VALUES ({", ".join([mark] * len(names))})'
    connection.cursor().executemany(insert, [list(row.values()) for row in model.records(rows)])
    query = model.export("sql", table='new "rows"', dialect=dialect).decode()
    return [row[: -len(names)] for row in sorted(connection.execute(query), key=itemgetter(-1))]


def test_sql_predicts_in_sqlite(case):
    model, rows, expected = case
    with closing(sqlite3.connect(":memory:")) as connection:
        assert_same(run_sql(connection, "?", model, rows, "sqlite"), expected)


def test_sql_predicts_in_postgresql(case, postgres_url):
    model, rows, expected = case
    with psycopg.connect(postgres_url.replace("+psycopg", "")) as connection:
        assert_same(run_sql(connection, "%s", model, rows, "postgresql"), expected)


@pytest.mark.parametrize("dialect", ["sqlite", "postgresql"])
def test_sql_gives_null_for_a_cell_that_it_would_misread(train, request, dialect):
    rows = pd.DataFrame({"cost": ["1", "5", "2.5e0", "7"], "open": ["Y", "N", "N", "Y"]})
    rows = rows.assign(day=[f"2024-01-0{day}" for day in range(1, 5)], y=[1.0, 4, 2, 9])
    model = train(rows, type="ridge", target="y")
    expected = model.predict(rows)["predictions"]
    rows.loc[0, "cost"], rows.loc[1, "open"], rows.loc[3, "day"] = "$5", "maybe", "04/01/2024"
    if dialect == "sqlite":
        connection, mark = sqlite3.connect(":memory:"), "?"
    else:
        url = request.getfixturevalue("postgres_url").replace("+psycopg", "")
        connection, mark = psycopg.connect(url), "%s"
    with closing(connection):
        actual = [value for (value,) in run_sql(connection, mark, model, rows, dialect)]
    assert actual == [None, None, pytest.approx(expected[2]), None]


def test_sql_for_more_terms_than_sqlite_can_nest_still_runs(train):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 1200))).add_prefix("x")
    model = train(rows, type="ridge", target="x0")
    with closing(sqlite3.connect(":memory:")) as connection:
        actual = run_sql(connection, "?", model, rows, "sqlite")
    assert_same(actual, model.predict(rows)["predictions"])


def test_json_holds_all_that_a_prediction_needs(case):
    model, rows, expected = case
    document = json.loads(model.export("json"))
    assert_same([by_the_manual(document, row) for row in model.records(rows)], expected)


def by_the_manual(document, row):
    numbers, scores = {}, np.array(document["base"])
    for name, number in document["numbers"].items():
        value = row[name]
        if value is None or value in number["missing"]:
            value = number["fill"]
        elif number["type"] == "date":
            value = pd.Timestamp(value).timestamp() / 86_400
        numbers[name] = number["spellings"].get(value, value) - number["shift"]
    for term in document["terms"]:
        product = math.prod(numbers[name] for name in term["factors"])
        scores += (product - term["centre"]) * np.array(term["weights"])
    for name, category in document["categories"].items():
        effects = dict(zip(category["levels"], category["effects"], strict=True))
        value = row[name]
        if value is not None and isinstance(category["levels"][0], str):
            value = str(value).strip()
        scores += category["missing"] if value is None else effects.get(value, category["unseen"])
    scores += row[document["offset"]] if document["offset"] else 0
    if classes := document["classes"]:
        return classes[int(scores[0] > 0) if len(classes) == 2 else scores.argmax()]
    return {None: np.array, "log": np.exp, "log1p": np.expm1}[document["target_transform"]](scores)
