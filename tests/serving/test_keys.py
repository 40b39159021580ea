"""JSON rows that do not all have the same keys."""

import json

import pytest

from tests.support.calls import body, problem

FULL = {"area": 50, "age": 3, "price": 40}


@pytest.fixture
def model(train, houses):
    return train(houses[["area", "age", "price"]], type="ols", target="price")


@pytest.fixture(params=["quick", "general", "lines", "score"])
def send(request, model):
    """Each way in which objects reach a model."""

    def send(*rows):
        if request.param == "lines":
            lines = "\n".join(map(json.dumps, rows))
            return model.client.post(f"{model.url}/predict", content=lines)
        options = {"format": "json"} if request.param == "general" else {}
        return model.post("score" if request.param == "score" else "predict", rows, **options)

    return send


def without(name, **others):
    return {key: value for key, value in FULL.items() if key != name} | others


def test_an_omitted_key_is_read_as_null_with_a_warning(send):
    nulls = body(send(FULL, *[FULL | {"area": None}] * 2, FULL | {"age": None}))
    omitted = body(send(FULL, *[without("area")] * 2, without("age")))
    assert nulls.pop("warnings") == []
    area, age = omitted.pop("warnings")
    assert omitted == nulls
    assert (area["code"], area["column"], age["column"]) == ("omitted_key", "area", "age")
    assert "2 rows, first in row 2" in area["message"]
    assert "in row 4" in age["message"]


@pytest.mark.parametrize("key", ["aera", "are", "areas", "Arae", "arex", "area_"])
def test_a_key_misspelt_in_one_row_is_refused_with_both_spellings(send, key):
    fault = problem(send(FULL, without("area"), without("area", **{key: 70})), 422)
    assert (fault["code"], fault["column"], fault["row"]) == ("misspelt_key", "area", 3)
    assert f'"{key}"' in fault["detail"]


def test_a_key_misspelt_in_every_row_is_refused_with_both_spellings(send):
    fault = problem(send(*[without("area", aera=70)] * 2), 422)
    assert (fault["code"], fault["column"]) == ("missing_column", "area")
    assert '"aera"' in fault["detail"]


@pytest.mark.parametrize(
    "rows",
    [
        [without("age", wage=9), FULL | {"wage": 8}],
        [without("age", age2=9), FULL],
        [without("age", note="x"), FULL],
    ],
    ids=["beside it in another row", "numbered", "unlike"],
)
def test_another_column_is_no_misspelling(send, rows):
    assert [w["code"] for w in body(send(*rows))["warnings"]] == ["omitted_key"]


def test_a_key_that_the_model_does_not_use_may_be_omitted_in_silence(send):
    assert body(send(FULL | {"note": "x"}, FULL))["warnings"] == []


@pytest.mark.parametrize("key", ["Area", "area ", " AREA"])
def test_case_and_spaces_may_differ_between_rows_to_predict(send, key):
    answer = body(send(FULL, without("area", **{key: 70})))
    exact = body(send(FULL, FULL | {"area": 70}))
    assert answer["warnings"] == []
    result = "rss" if "rss" in exact else "predictions"
    assert answer[result] == pytest.approx(exact[result], rel=1e-12)


def test_half_a_surrogate_pair_in_a_misspelt_key_is_still_named(model):
    rows = json.dumps([FULL, without("area", **{"area\ud800": 70})])
    fault = problem(model.client.post(f"{model.url}/predict", content=rows), 422)
    assert fault["code"] == "misspelt_key"


def test_a_long_request_warns_once_and_counts_rows_across_its_parts(model):
    lines = [json.dumps(FULL | {"note": "x" * 500})] * 9000 + [json.dumps(without("age"))]
    answer = body(model.client.post(f"{model.url}/predict", content="\n".join(lines)))
    assert ["row 9001" in w["message"] for w in answer["warnings"]] == [True]
    answer = model.predict([{"area": 50}] + [{"area": 50, "age": 3}] * 140_000)
    assert [w["code"] for w in answer["warnings"]] == ["omitted_key"]


def fit(client, key):
    rows = [{key if i == 4 else "area": i * i, "y": 3 * i + i % 2} for i in range(12)]
    order = {"rows": rows, "spec": {"type": "ridge", "target": "y"}}
    return body(client.post("/models", json=order), 201)


@pytest.mark.parametrize("key", ["Area", "area "])
def test_training_reads_keys_that_differ_by_case_or_spaces_as_one_column(client, key):
    model = fit(client, key)
    assert model["coefficients"] == fit(client, "area")["coefficients"]
    assert "keys_merged" in [w["code"] for w in model["warnings"]]


def test_training_warns_of_a_key_that_looks_misspelt(client):
    [warning] = [w for w in fit(client, "aera")["warnings"] if w["code"] == "similar_keys"]
    assert all(word in warning["message"] for word in ('"aera"', '"area"', "Row 5"))


def test_keys_that_share_a_row_stay_two_columns(client):
    rows = [{"x": 1}, {"X": 2}, {"x": 3, "X": 4, "rate": 1, "date": 2}]
    dataset = body(client.post("/datasets", content=json.dumps(rows)), 201)
    assert [column["name"] for column in dataset["columns"]] == ["x", "X", "rate", "date"]
    assert dataset["warnings"] == []
