"""Each export in its own runtime. A run gives a frame of results, with None for a refused row."""

import io
import json
import math
import sqlite3
import unicodedata
from contextlib import closing

import joblib
import numpy as np
import onnx
import onnxruntime
import pandas as pd


def in_sklearn(export, rows):
    pipeline = joblib.load(io.BytesIO(export("sklearn")))
    return _frame(pipeline.predict(rows), getattr(pipeline, "predict_proba", lambda _: None)(rows))


def in_onnx(export, rows):
    """Numbers and dates must be numbers already."""
    onnx.checker.check_model(graph := export("onnx"), full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session, feed = onnxruntime.InferenceSession(graph, options), {}
    document = json.loads(export("json"))
    for item in session.get_inputs():
        names = [*document["features"], *filter(None, [document["offset"], document["exposure"]])]
        names += [name for name in rows if name.endswith(".utc_offset")]
        values = rows[names if item.name == "X" else [item.name]]
        is_text = item.type == "tensor(string)"
        feed[item.name] = (
            values.fillna("").astype(str).to_numpy(object) if is_text else values.to_numpy(float)
        )
    results = session.run(None, feed)
    return _frame(results[0], results[2] if results[1:] else None)


def in_sqlite(export, rows, **query):
    with closing(sqlite3.connect(":memory:")) as connection:
        return _in_database(connection, "?", export("sql", dialect="sqlite", **query), rows)


def in_postgresql(connection, export, rows, types=None, **query):
    with connection.transaction(force_rollback=True):
        return _in_database(connection, "%s", export("sql", **query), rows, types)


def _in_database(connection, mark, query, rows, types=None):
    rows = rows.assign(place=range(len(rows)))
    kinds = {"f": "DOUBLE PRECISION", "i": "INTEGER", "b": "BOOLEAN"}
    types = {name: kinds.get(rows[name].dtype.kind, "TEXT") for name in rows} | (types or {})
    columns = ", ".join('"{}" {}'.format(name.replace('"', '""'), types[name]) for name in rows)
    connection.execute(f"CREATE TEMPORARY TABLE data ({columns})")
    insert = f"INSERT INTO data VALUES ({', '.join([mark] * len(types))})"
    connection.cursor().executemany(insert, [list(row.values()) for row in records(rows)])
    cursor = connection.execute(query.decode())
    names = [column[0] for column in cursor.description]
    found = pd.DataFrame(list(cursor), columns=names, dtype=object).sort_values("place")
    probabilities = found.filter(regex="^probability_").to_numpy(float)
    predictions = found.filter(regex="^prediction").to_numpy()
    return _frame(predictions, probabilities if probabilities.size else None)


def in_json(export, rows):
    document = json.loads(export("json"))
    results = [_by_the_manual(document, row) for row in records(rows)]
    predictions, probabilities = zip(*results, strict=True)
    return _frame(np.array(predictions), np.array(probabilities) if document["classes"] else None)


def _by_the_manual(document, row):
    numbers, scores = {}, np.array(document["base"])
    row = {name: cell.strip() if isinstance(cell, str) else cell for name, cell in row.items()}
    for name, number in document["numbers"].items():
        value = _number(number, row[name])
        numbers[name] = (number["fill"] if value is None else value) - number["shift"]
    for term in document["terms"]:
        product = math.prod(numbers[name] for name in term["factors"])
        scores += (product - term["centre"]) * np.array(term["weights"])
    for name, category in document["categories"].items():
        scores += _look_up(category, "effects", row[name])
    for table in document["tables"]:
        located = [_locate(axis, row[axis["column"]]) for axis in table["axes"]]
        cell = np.array(table["coefficients"])[tuple(place for place, _ in located)]
        for _, distance in located:
            cell = cell[0] + distance * cell[-1]
        scores += cell
    scores += row[document["offset"]] if document["offset"] else 0
    if classes := document["classes"]:
        scores = scores * [-1, 1] if len(classes) == 2 else scores
        logits = document["calibration"]["slope"] * scores + document["calibration"]["shifts"]
        odds = np.exp(logits - logits.max())
        return classes[scores.argmax()], odds / odds.sum()
    inverse = {None: np.array, "log": np.exp, "log1p": np.expm1}[document["target_transform"]]
    return inverse(scores) * (row[document["exposure"]] if document["exposure"] else 1), None


def _number(reading, cell):
    value = reading["spellings"].get(cell, cell)
    if value is None or value in reading["missing"]:
        return None
    is_text_date = reading["type"] == "date" and isinstance(value, str)
    return pd.Timestamp(value).timestamp() / 86_400 if is_text_date else float(value)


def _look_up(category, field, value):
    known = dict(zip(category["levels"], category[field], strict=True))
    key = " ".join(unicodedata.normalize("NFC", str(value)).split()).casefold()
    otherwise = category["folded"].get(key, category["unseen"])
    return category["missing"] if value is None else known.get(value, otherwise)


def _locate(axis, cell):
    if axis["kind"] == "levels":
        return _look_up(axis, "rows", cell), 0.0
    if (value := _number(axis, cell)) is None:
        return -1, 0.0
    if axis["kind"] == "segments":
        row = sum(value >= each for each in axis["breaks"])
        low, high = (value if axis[end] is None else axis[end] for end in ("low", "high"))
        clipped = low if value < low else min(value, high)
        return row, clipped - axis["origins"][row]
    clock = pd.to_datetime(cell, utc=axis["clock"] == "utc")
    part = clock.isoweekday() if axis["kind"] == "weekday" else getattr(clock, axis["kind"])
    return axis["values"].index(part) if part in axis["values"] else -1, 0.0


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def as_frame(answer):
    """An answer of `/predict`, as the runs give theirs."""
    return _frame(np.array(answer["predictions"], object), answer.get("probabilities"))


def _frame(predictions, probabilities):
    frame = pd.DataFrame(predictions).add_prefix("prediction").infer_objects()
    if probabilities is not None:
        frame = frame.join(pd.DataFrame(probabilities).add_prefix("probability"))
    return frame


def assert_same(actual, expected):
    assert list(actual) == list(expected)
    for name, values in expected.items():
        if values.dtype.kind == "f":
            np.testing.assert_allclose(actual[name].astype(float), values, rtol=1e-9, atol=1e-12)
        else:
            assert actual[name].tolist() == values.tolist()
