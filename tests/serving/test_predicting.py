import csv
import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

ARROW = "application/vnd.apache.arrow.stream"


@pytest.fixture
def model(train, houses):
    return train(houses, type="ridge", target="price", categorical=["zone"])


def codes(answer):
    return {(warning["code"], warning["column"]) for warning in answer["warnings"]}


def test_every_way_to_send_rows_gives_what_the_coefficients_say(client, model, houses):
    features = houses[model.model["features"]]
    numbers = features.assign(sold=(pd.to_datetime(houses.sold) - pd.Timestamp(0)).dt.days)
    numbers["zone"] = houses.zone.map("{:g}".format, na_action="ignore")
    levels = [houses.columns[1], "zone", "roof"]
    numbers[levels] = numbers[levels].fillna("(missing)")
    terms = pd.get_dummies(numbers, prefix_sep="=", columns=levels).astype(float)
    coefficients = pd.Series(model.model["coefficients"])
    expected = terms.fillna(terms.mean()) @ coefficients + model.model["intercept"]

    records, frame = model.records(houses), pl.DataFrame(model.records(houses))
    frame.write_parquet(parquet := io.BytesIO())
    text = houses[houses.columns[::-1]].to_csv(index=False)
    dataset = client.post("/datasets", content=text).json()["id"]
    for request in (
        {"json": {"rows": records}},
        {"json": {"rows": [list(row.values()) for row in model.records(features)]}},
        {"json": {"rows": [{f" {k.upper()}": v for k, v in row.items()} for row in records]}},
        {"json": {"rows": [{k: v for k, v in row.items() if v is not None} for row in records]}},
        {"json": {"dataset": dataset}},
        {"content": text},
        {"files": {"file": ("rows.parquet", parquet.getvalue())}},
        {"content": frame.write_ipc_stream(None).getvalue()},
        {"content": frame.write_ipc(None, compression="zstd").getvalue()},
    ):
        answer = client.post(f"{model.url}/predict", **request).json()
        assert_allclose(answer["predictions"], expected, rtol=1e-10)


def test_typed_arrow_columns_give_what_the_table_reader_gives(client, model, houses):
    rows = houses.assign(
        sold=pd.to_datetime(houses.sold).mask(houses.index == 3) + pd.Timedelta(hours=7),
        garden=houses.garden.astype("boolean").mask(houses.index == 5),
        roof=houses.roof.replace({"tin": " TIN", "tile": "thatch"}).astype("category"),
    )
    rows.to_feather(feather := io.BytesIO(), compression="uncompressed", chunksize=100)
    frame = pl.from_pandas(rows)
    whole = frame.with_columns(pl.col("zone").cast(pl.Int32), pl.col("sold").dt.date())
    for body in (feather, frame.write_ipc(None), whole.write_ipc_stream(None)):
        quick, general = (
            client.post(f"{model.url}/predict", content=body.getvalue(), params=query).json()
            for query in ({}, {"format": "arrow"})  # An override needs the table reader.
        )
        assert_allclose(quick["predictions"], general["predictions"], rtol=1e-12)
        assert quick["warnings"] == general["warnings"]
        assert ("unseen_level", "roof") in codes(quick)


def test_a_body_too_large_for_the_event_loop_gives_the_same_answers(model, houses):
    small = model.predict(houses, interval=0.8)
    padded = houses.assign(padding="x" * 30_000)
    assert model.predict(padded, interval=0.8) == small


def test_many_batches_keep_their_order(train):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 9)), columns=list("abcdefghy"))
    model = train(frame, type="ridge", target="y", polynomial={"degree": 4})
    once = model.predict(frame.drop(columns="y").to_numpy().tolist())["predictions"]
    for times in (8, 30):
        rows = frame.drop(columns="y").to_numpy().tolist() * times
        assert_allclose(model.predict(rows)["predictions"], once * times, atol=1e-10)


def test_no_rows_give_no_predictions(model):
    assert model.predict([])["predictions"] == []


def test_a_missing_column_or_a_stray_word_is_named(model, houses):
    problem = model.post("predict", houses.drop(columns="age")).json()
    assert (problem["status"], problem["column"]) == (422, "age")
    rows = model.records(houses.head(3))
    rows[1]["area"] = "large"
    problem = model.post("predict", rows).json()
    assert (problem["status"], problem["column"], problem["row"]) == (422, "area", 2)


@pytest.mark.parametrize(
    "body", ["", "{", '{"rows": 3}', '{"rows": [3]}', '{"rows": [[1]]}', '{"row": [1]}']
)
def test_a_body_that_is_not_rows_is_refused(client, model, body):
    headers = {"content-type": "application/json"}
    response = client.post(f"{model.url}/predict", content=body, headers=headers)
    assert response.status_code == 422, response.text


@pytest.mark.parametrize("kind", ["ols", "ridge"])
def test_an_unseen_level_contributes_the_training_average(train, houses, kind):
    model, town = train(houses, type=kind, target="price"), houses.columns[1]
    row = houses.iloc[[0] * len(houses)].assign(**{town: houses[town].to_numpy()})
    answer = model.predict(houses.head(1).assign(**{town: "Atlantis"}))
    assert answer["predictions"][0] == pytest.approx(np.mean(model.predict(row)["predictions"]))
    assert codes(answer) == {("unseen_level", town)}


@pytest.mark.parametrize("copies", [1, 25])
def test_a_level_in_another_case_predicts_as_the_level(client, train, houses, copies):
    model, rows = train(houses, type="ridge", target="price"), pd.concat([houses] * copies)
    expected, shouted = model.predict(rows), rows.assign(roof=rows["roof"].str.upper())
    from_file = client.post(f"{model.url}/predict", content=shouted.to_csv(index=False)).json()
    for answer in (model.predict(shouted), from_file):
        assert answer["predictions"] == pytest.approx(expected["predictions"], rel=1e-12)
        assert not answer["warnings"]


def test_a_value_that_fits_two_levels_but_for_case_is_unseen(train):
    lines = (f"{i}.5,{['Aa', 'aa', 'b'][i % 3]},{i + i % 3 * 9}\n" for i in range(30))
    model = train("x,gene,y\n" + "".join(lines), type="ols", target="y")
    answer = model.predict([[1.5, gene] for gene in ("Aa", "aa", "AA")])
    assert answer["predictions"] == pytest.approx([1, 10, 10])
    assert codes(answer) == {("unseen_level", "gene")}


def test_a_far_value_predicts_with_a_warning_and_never_as_infinity(train, houses):
    spec = {"target": "price", "target_transform": "log", "polynomial": {"degree": 2}}
    model = train(houses, type="ridge", features=["area", "age"], **spec)
    assert model.predict([[100, 3]])["warnings"] == []
    far = {("outside_training_range", "area"), ("outside_target_range", "price")}
    assert codes(model.predict([[900, 3]])) == far
    answer = model.predict([[100, 3], [1e300, -1e300], [1e300, 1e300]], interval=0.5)
    assert np.isfinite([answer[key] for key in ("predictions", "lower", "upper")]).all()
    plain = train(houses, type="ols", target="price", target_transform="log", features=["area"])
    answer = plain.predict([[100], [1e9]])
    assert answer["predictions"][1] == np.finfo(float).max
    assert ("prediction_overflow", None) in codes(answer)


def test_a_huge_offset_costs_no_digits(train):
    steps = np.array([3, 8, 1, 6, 9, 2, 7])
    frame = pd.DataFrame({"t": 1.7e15 + steps, "y": 0.3 * steps + 0.1})
    model = train(frame, type="ols", target="y")
    assert_allclose(model.predict(frame)["predictions"], frame.y, rtol=1e-12)


def test_the_offset_is_added_and_cannot_be_missing(train, houses):
    model = train(houses, type="ols", target="price", features=["age"], offset="area")
    low, high = model.predict([[10, 0], [10, 7]])["predictions"]
    assert high - low == pytest.approx(7)
    assert model.post("predict", [[10, None]]).json()["column"] == "area"


def test_contributions_add_up_to_the_prediction_and_average_zero(train, houses):
    spec = {"target_transform": "log", "polynomial": {"degree": 2}, "categorical": ["zone"]}
    model = train(houses, type="ols", target="price", **spec)
    answer = model.predict(houses, explain="true")
    shares = pd.DataFrame(answer["contributions"])
    assert list(shares) == [*model.model["features"], "area*age"]
    assert_allclose(np.exp(answer["baseline"] + shares.sum(axis=1)), answer["predictions"])
    assert_allclose(shares.mean(), 0, atol=1e-10)


def test_several_targets_predict_as_each_does_alone(train, houses):
    spec = {"type": "ridge", "features": ["age", "roof"]}
    both = train(houses, target=["price", "area"], **spec).predict(houses, explain="true")
    alone = train(houses, target="area", **spec).predict(houses, explain="true")
    assert both["outputs"] == ["price", "area"]
    assert_allclose(np.array(both["predictions"])[:, 1], alone["predictions"])
    assert both["contributions"][0]["area"] == pytest.approx(alone["contributions"][0])


@pytest.mark.parametrize("labels", [[3, 7], [0.5, 1.5], [False, True], ["no", "yes"], ["a", "b"]])
def test_labels_come_back_as_they_were_spelled(train, labels):
    frame = pd.DataFrame({"x": np.arange(20) + 0.5, "y": np.repeat(labels, 10)})
    answer = train(frame, type="ridge-classifier", target="y").predict([[0], [19]])
    assert json.dumps(answer["predictions"]) == json.dumps(labels)
    assert answer["scores"][0] < 0 < answer["scores"][1]
    assert np.argmax(answer["probabilities"], axis=1).tolist() == [0, 1]


def test_csv_parquet_and_arrow_hold_the_json_answers(model, houses):
    rows = houses.assign(roof="thatch")
    answer = model.predict(rows, interval=0.9)
    readers = {
        "text/csv": pl.read_csv,
        "application/vnd.apache.parquet": pl.read_parquet,
        ARROW: pl.read_ipc_stream,
    }
    for accept, read in readers.items():
        response = model.post("predict", rows, {"accept": accept}, interval=0.9, explain="true")
        frame = read(response.content)
        assert frame["prediction"].to_list() == pytest.approx(answer["predictions"], rel=1e-14)
        assert frame["upper"].to_list() == pytest.approx(answer["upper"], rel=1e-14)
        assert "contribution_area" in frame.columns
        assert json.loads(response.headers["riata-warnings"]) == answer["warnings"]


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [3, 7]])
@pytest.mark.parametrize("rows", [0, 2, 600_000])
def test_an_arrow_answer_holds_the_table_that_parquet_does(client, train, labels, rows):
    frame = pd.DataFrame({"x": range(20), "y": np.repeat(labels, 10)})
    url = f"{train(frame, type='ridge-classifier', target='y').url}/predict"
    body = pl.DataFrame({"x": np.linspace(0, 19, rows)}).write_ipc_stream(None).getvalue()
    arrow, parquet = (
        client.post(url, content=body, headers={"accept": accept})
        for accept in (ARROW, "application/vnd.apache.parquet")
    )
    assert arrow.headers["content-type"] == ARROW
    table = pl.read_ipc_stream(arrow.content)
    assert table.equals(pl.read_parquet(parquet.content))
    assert table["prediction"].gather([0, -1] if rows else []).to_list() == labels[:rows]
    assert table.schema["prediction"] == pl.Series(labels).dtype


def test_extra_keys_that_come_again_change_nothing(client, model, houses):
    expected = model.predict(houses[model.model["features"]])
    for rows in (
        houses,
        houses,
        houses.assign(note="a: b"),
        houses.assign(note=[[1]] * 240),
        houses,
    ):
        assert model.predict(rows) == expected
    twice = json.dumps({"rows": model.records(houses)}).replace('"area"', '"area": 1, "area"', 1)
    headers = {"content-type": "application/json"}
    assert client.post(f"{model.url}/predict", content=twice, headers=headers).status_code == 422


def test_text_in_a_csv_cannot_run_as_a_formula(train):
    labels = ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3"]
    frame = pd.DataFrame(np.repeat(np.eye(4), 5, axis=0), columns=list("abcd"))
    model = train(frame.assign(y=np.repeat(labels, 5)), type="ridge-classifier", target="y")
    response = model.post("predict", np.eye(4).tolist(), {"accept": "text/csv"})
    header, *rows = csv.reader(io.StringIO(response.text))
    assert [row[0] for row in rows] == [f"'{label}" for label in labels]
    assert all(name[0].isalpha() for name in header)


def test_a_sparse_model_predicts_sparse_and_dense_rows_alike(client, train):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 8)) * (rng.random((60, 8)) < 0.4)
    lines = [" ".join(f"{j + 1}:{v!r}" for j, v in enumerate(row) if v) for row in x.tolist()]
    text = "".join(f"{y!r} {line}\n" for y, line in zip(x.sum(1).tolist(), lines, strict=True))
    model = train(text, type="ridge", target="label", alpha=1e-9)
    sparse = client.post(f"{model.url}/predict?explain=true", content=text).json()
    assert_allclose(sparse["predictions"], x.sum(1), atol=1e-7)
    assert_allclose(model.predict(x.tolist())["predictions"], x.sum(1), atol=1e-7)
    assert sparse["contributions"][0]["x1"] == pytest.approx(x[0, 0] - x[:, 0].mean())


@pytest.mark.parametrize("extra", ["", '"id": 1,', '"at": "12:30",'])
def test_a_key_given_twice_is_refused(client, train, houses, extra):
    model = train(houses, type="ols", target="price", features=["area"])
    for row, status in (('"area": 50', 200), ('"area": 50, "area": 90', 422)):
        body, headers = f'{{"rows": [{{{extra}{row}}}]}}', {"content-type": "application/json"}
        response = client.post(f"{model.url}/predict", content=body, headers=headers)
        assert response.status_code == status


def test_a_file_to_predict_needs_no_header_and_no_sound_target(client, train, houses):
    model = train(houses, type="ols", target="price", features=["area", "age"])
    expected = model.predict([[50.5, 3], [70.5, 9]])["predictions"]
    for text in ("50.5,3\n70.5,9\n", "price,age,area\nask us,3,50.5\n12,9,70.5\n"):
        assert client.post(f"{model.url}/predict", content=text).json()["predictions"] == expected


def test_a_stored_dataset_is_read_with_the_models_types(client, train):
    levels = {"grade": ["1", "2", "top"], "paved": ["Y", "N", "P"], "alley": ["NA", "dirt", "tar"]}
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.choice(values, 60) for name, values in levels.items()})
    model = train(frame.assign(y=rng.normal(size=60)), type="ridge", target="y")
    text = "GRADE,paved,alley\n1,Y,NA\n2,N,NA\n"
    dataset = client.post("/datasets", content=text).json()["id"]
    stored = client.post(f"{model.url}/predict", json={"dataset": dataset}).json()
    assert stored["predictions"] == model.predict([["1", "Y", "NA"], [2, "N", "NA"]])["predictions"]
    assert "unseen_level" not in {warning["code"] for warning in stored["warnings"]}


@pytest.mark.parametrize("write", [pl.DataFrame.write_ipc, pl.DataFrame.write_ipc_stream])
def test_plain_arrow_gives_what_json_does(client, train, houses, write):
    model = train(
        houses, type="ridge", target="price", exclude=["sold", "garden"], categorical=["zone"]
    )
    body = write(pl.DataFrame(model.records(houses)), None).getvalue()
    assert client.post(f"{model.url}/predict", content=body).json()["predictions"] == pytest.approx(
        model.predict(houses)["predictions"], rel=1e-13
    )
    assert client.post(f"{model.url}/predict", content=body[:900]).status_code == 422


def test_arrow_columns_of_narrow_types_keep_every_digit(client, train, houses):
    model = train(houses, type="ols", target="price", features=["area", "age"])
    expected = model.predict([[2**24 + 1, 3], [None, 4]])["predictions"]
    for kind in (pl.Float32, pl.Int32, pl.Int8):
        frame = pl.DataFrame({"area": [2**24 + 1, None], "age": [3, 4]})
        body = frame.cast({"area": pl.Int32, "age": kind}).write_ipc_stream(None).getvalue()
        answer = client.post(f"{model.url}/predict", content=body).json()
        assert answer["predictions"] == pytest.approx(expected, rel=1e-13)


def test_an_interval_asked_for_in_the_body_is_not_ignored(client, model, houses):
    body = {"rows": model.records(houses.head(1)), "interval": 0.9}
    assert "?interval=" in client.post(f"{model.url}/predict", json=body).json()["detail"]


def test_ols_on_a_category_of_one_level_predicts_the_mean(train, houses):
    model = train(houses.assign(roof="tin"), type="ols", target="price", features=["roof"])
    assert model.predict([["tin"]])["predictions"] == pytest.approx([houses.price.mean()])


def test_a_fault_among_many_arrays_is_found(client, train, houses):
    model = train(houses[["area", "age", "price"]], type="ols", target="price")
    rows = [[50.5 + row, 3] for row in range(400)]
    expected = model.predict([{"area": area, "age": age} for area, age in rows])
    assert model.predict(rows) == expected
    assert model.predict([*rows, [60, None]])["predictions"][:-1] == pytest.approx(
        expected["predictions"]
    )
    problem = model.post("predict", [*rows, [1, 2, 3], [4]]).json()
    assert (problem["code"], problem["row"]) == ("long_row", 401)
    unclosed = json.dumps({"rows": rows})[:-1]
    headers = {"Content-Type": "application/json"}
    assert client.post(f"{model.url}/predict", content=unclosed, headers=headers).status_code == 422


def test_a_key_that_a_row_lacks_is_imputed_unless_it_is_spelled_another_way(client, train, houses):
    model = train(houses[["area", "age", "price"]], type="ols", target="price")
    first = {"area": 50, "age": 3}
    omitted = model.predict([first, {"area": 70}])["predictions"]
    assert omitted == model.predict([[50, 3], [70, None]])["predictions"]
    respelled = model.predict([first, {"area": 70, "Age": 9}])["predictions"]
    assert_allclose(respelled, model.predict([[50, 3], [70, 9]])["predictions"], rtol=1e-14)
    twice = '{"rows": [{"area": 50, "age": 3}, {"area": 70, "area": 80}]}'
    headers = {"Content-Type": "application/json"}
    answer = client.post(f"{model.url}/predict", content=twice, headers=headers)
    assert answer.json()["code"] == "duplicate_column"
