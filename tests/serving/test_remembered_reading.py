"""A model reads later rows as it read its own: sent, appended or named by their dataset's id."""

import json

import pytest

from tests.support.calls import body

COMMAS = "area\trooms\ty\n950\t2,5\t97,5\n1.200\t3\t123\n1.800\t4,5\t184,5\n2.400\t4\t244\n"
POINTS = 'area,rooms,y\n950,2.5,97.5\n"1,200",3,123\n"1,800",4.5,184.5\n"2,400",4,244\n'
VERSIONS = "release,y\n" + "1.1,10\n1.10,50\nbeta,90\n2.50,70\n" * 4
LOADS = "load,y\n10 kg,20\n20 kg,40\n30 kg,60\n"
BIRTHS = "born,y\n03/14/55,0\n07/21/62,2686\n11/30/68,5010\n01/19/75,7251\n"
DAYS = "day,y\n13/01/2024,12\n01/02/2024,31\n14/02/2024,44\n"
ACCOUNTS = "profit,y\n(5),-5\n-,0\n7,7\n9,9\n"


def upload(client, text, query=""):
    return body(client.post(f"/datasets{query}", content=text), 201)["id"]


def fitted(client, text):
    request = {"dataset": upload(client, text), "spec": {"type": "ols", "target": "y"}}
    return f"/models/{body(client.post('/models', json=request), 201)['id']}/predict"


def each_way(client, text):
    header, *lines = (line.split("\t") for line in text.splitlines())
    rows = [dict(zip(header, line, strict=True)) for line in lines]
    return {"content": text}, {"json": {"rows": rows}}, {"json": {"dataset": upload(client, text)}}


@pytest.mark.parametrize(
    ("training", "rows", "predictions"),
    [
        (COMMAS, "area\trooms\n1.250\t3\n", [128]),
        (POINTS, "area\trooms\n1,250\t3.0\n", [128]),
        (VERSIONS, "release\tk\n1.10\t1\n1.1\t2\n", [50, 10]),
        (BIRTHS, "born\tk\n03/15/55\t1\n", [1]),
        (ACCOUNTS, "profit\tk\n-\t1\n2\t2\n", [0, 2]),
    ],
)
def test_rows_mean_the_same_as_a_file_as_json_and_as_a_dataset(client, training, rows, predictions):
    url = fitted(client, training)
    for request in each_way(client, rows):
        assert body(client.post(url, **request))["predictions"] == pytest.approx(
            predictions, abs=1e-6
        )


@pytest.mark.parametrize(
    ("training", "rows", "code"),
    [
        (LOADS, "load\tk\n22 lb\t1\n33 lb\t2\n", "not_a_number"),
        (COMMAS, "area\trooms\n1.250\t3\n2.5\t3\n", "ambiguous_decimal"),
        (POINTS, "area\trooms\n1,250\t3\n2,5\t3\n", "ambiguous_decimal"),
    ],
)
def test_rows_that_speak_against_training_are_refused_each_way(client, training, rows, code):
    url = fitted(client, training)
    for request in each_way(client, rows):
        assert body(client.post(url, **request), 422)["code"] == code


def test_one_date_does_not_change_the_order_of_another(client):
    url = fitted(client, DAYS)
    assert body(client.post(url, content="day\n02/01/2024\n"))["predictions"] == pytest.approx([1])
    rows = "day\n02/01/2024\n01/14/2024\n"
    assert body(client.post(url, content=rows), 422)["code"] == "ambiguous_date"
    answer = body(client.post(f"{url}?date_order=mdy", content=rows))
    assert answer["predictions"] == pytest.approx([31, 13])


def test_a_json_number_keeps_its_value_beside_text_with_decimal_commas(client):
    rows = [{"area": area, "rooms": 2.5} for area in ("1.250", 1.125, "1,125")]
    answer = body(client.post(fitted(client, COMMAS), json={"rows": rows}))
    assert answer["predictions"] == pytest.approx([127.5, 2.6125, 2.6125])


def test_an_override_at_upload_holds_for_every_model(client):
    dataset = upload(client, "area\trooms\n1.250\t3\n", "?decimal=.")
    answer = body(client.post(fitted(client, COMMAS), json={"dataset": dataset}))
    assert answer["predictions"] == pytest.approx([3.125])


def test_appended_rows_are_read_as_the_first_were(client):
    for first, more, fact, value in (
        (COMMAS, "area\trooms\ty\n3.250\t3\t328\n", "max", 3250),
        (BIRTHS, "born,y\n01/01/50,0\n", "min", -7305 * 86_400),
        (ACCOUNTS, "profit,y\n-,0\n", "missing", 0),
    ):
        longer = body(client.post(f"/datasets/{upload(client, first)}/rows", content=more), 201)
        assert longer["columns"][0][fact] == value


def test_rows_that_kept_no_text_find_their_level_by_value_or_are_refused(client):
    url, first = fitted(client, VERSIONS), upload(client, "release,k\n1.10,1\n")

    def predict(more):
        longer = body(client.post(f"/datasets/{first}/rows", content=more), 201)["id"]
        return client.post(url, json={"dataset": longer})

    assert body(predict("release,k\n2.50,2\n"))["predictions"] == pytest.approx([50, 70])
    refusal = body(predict("release,k\n1.1,2\n"), 422)
    assert (refusal["code"], refusal["row"]) == ("ambiguous_level", 2)


def test_a_dataset_that_came_with_a_model_is_refused_in_another_unit(client):
    form = {"files": {"file": LOADS.replace("kg", "lb")}}
    spec = {"spec": json.dumps({"type": "ols", "target": "y"})}
    pounds = body(client.post("/models", data=spec, **form), 201)["dataset"]
    refusal = body(client.post(fitted(client, LOADS), json={"dataset": pounds}), 422)
    assert "is in lb" in refusal["detail"]


def test_a_large_dataset_takes_the_century_of_the_model(client):
    rows = "born,k\n" + "".join(f"03/{15 + i % 2}/55,{i}\n" for i in range(101_000))
    answer = body(client.post(fitted(client, BIRTHS), json={"dataset": upload(client, rows)}))
    assert answer["predictions"][-2:] == pytest.approx([1, 2], abs=1e-6)


def test_a_dataset_whose_levels_were_merged_suits_a_model_that_keeps_them_apart(client):
    text = "colour,y\n" + "Red,1\nred,2\nblue,3\n" * 3
    request = {"dataset": upload(client, text, "?types=colour:category")}
    model = body(
        client.post("/models", json=request | {"spec": {"type": "ols", "target": "y"}}), 201
    )
    answer = client.post(f"/models/{model['id']}/predict", json={"dataset": upload(client, text)})
    assert body(answer)["predictions"] == pytest.approx([1, 2, 3] * 3)
