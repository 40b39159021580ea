"""The reference files whose layout or format was once misread, sent to a real service."""

import pytest

from tests.support.calls import body, problem


@pytest.fixture
def train(client, shared_data):
    def train(file, target="y"):
        data = (shared_data / "misread" / file).read_bytes()
        dataset = body(client.post("/datasets", content=data), 201)["id"]
        request = {"dataset": dataset, "spec": {"type": "ols", "target": target}}
        return body(client.post("/models", json=request), 201)

    return train


@pytest.mark.parametrize(
    ("training", "rows", "query", "predictions"),
    [
        ("quotes-swallow-rows/train.csv", "spark.csv", {"quoting": "backslash"}, [10, 20, 30, 40]),
        ("quotes-swallow-rows/train.csv", "bare.tsv", {"quoting": "none"}, [10, 20, 30, 40]),
        ("factor-read-as-number/train.parquet", "rows.csv", {}, [10, 40, 20]),
        ("merged-cells/train.xlsx", "rows.csv", {}, [10, 50]),
        ("workbook-percent-and-formula/rates.xlsx", "rates.csv", {}, [5]),
    ],
)
def test_predictions_are_the_right_ones(
    client, shared_data, train, training, rows, query, predictions
):
    url = f"/models/{train(training)['id']}/predict"
    data = (shared_data / "misread" / training).with_name(rows).read_bytes()
    answer = body(client.post(url, content=data, params=query), 200)
    assert answer["predictions"] == pytest.approx(predictions)
    if query:
        assert problem(client.post(url, content=data), 422)["code"] == "ambiguous_quotes"


@pytest.mark.parametrize(
    ("file", "target", "feature"),
    [
        ("extra-header-rows/prices.csv", "Close", "High"),
        ("extra-header-rows/survey.csv", "Q2", "Q1"),
        ("extra-header-rows/two_rows.csv", "Spend", "Age"),
        ("extra-header-rows/sqlcmd.csv", "price", "area"),
        ("world-bank-header/download.csv", "2022", "2021"),
        ("world-bank-header/download.xlsx", "2022", "2021"),
    ],
)
def test_a_header_as_a_tool_wrote_it_gives_a_model(train, file, target, feature):
    assert feature in train(file, target)["coefficients"]
