"""Digits with leading zeros, as classes and as levels."""

import json

import pytest

from tests.support.calls import body

CLASSIFIER = {"type": "ridge-classifier", "target": "y"}


def table(labels):
    """Forty rows of each, so that the first lines show the first label alone."""
    rows = (f"{i}.5,{labels[i // 40]}\n" for i in range(40 * len(labels)))
    return "x,y\n" + "".join(rows)


@pytest.mark.parametrize("labels", [["01", "02"], ["00", "10"], ["10001", "02134"], ["100", "07"]])
def test_padded_labels_come_back_as_written(train, labels):
    model = train(table(labels), **CLASSIFIER)
    assert model.predict([[0], [79]])["predictions"] == labels
    assert model.model["classes"] == sorted(labels, key=int)


def test_a_stored_dataset_keeps_the_padding_for_training_and_scoring(client):
    dataset = body(client.post("/datasets", content=table(["01", "02"])), 201)["id"]
    spec = CLASSIFIER | {"class_weight": {"01": 1}}
    model = body(client.post("/models", json={"dataset": dataset, "spec": spec}), 201)
    assert model["classes"] == ["01", "02"]
    rows = [{"x": 0, "y": "01"}, {"x": 79, "y": 2}]
    for request in (
        {"json": {"dataset": dataset}},
        {"json": {"rows": rows}},
        {"content": table(["01", "02"])},
    ):
        score = body(client.post(f"/models/{model['id']}/score", **request))
        assert score["accuracy"] == 1
        assert [own["label"] for own in score["per_class"]] == ["01", "02"]


def test_padding_that_first_comes_in_appended_rows_is_kept(client):
    dataset = body(client.post("/datasets", content=table(["10", "11"])), 201)["id"]
    longer = body(client.post(f"/datasets/{dataset}/rows", content=table(["01"])), 201)["id"]
    model = body(client.post("/models", json={"dataset": longer, "spec": CLASSIFIER}), 201)
    assert model["classes"] == ["01", "10", "11"]


@pytest.mark.parametrize(("labels", "warned"), [(["10", "2"], False), (["007", "2"], True)])
def test_labels_that_are_not_padded_to_one_width_are_numbers(train, labels, warned):
    model = train(table(labels), **CLASSIFIER).model
    assert json.dumps(model["classes"]) == json.dumps(sorted(map(int, labels)))
    assert ("leading_zeros" in [w["code"] for w in model["warnings"]]) == warned


def test_a_padded_code_is_one_level_however_it_is_sent(train):
    model = train(table(["10001", "02134"]), type="ols", target="x", categorical=["y"])
    answer = model.predict([["02134"], [2134], ["10001"]])
    assert answer["predictions"] == pytest.approx([60, 60, 20])
    assert answer["warnings"] == []


def test_terms_name_padded_codes_as_written(train):
    model = train(table(["10001", "02134", "00501"]), type="ols", target="x", categorical=["y"])
    assert list(model.model["coefficients"]) == ["y=02134", "y=10001"]
    assert model.model["reference_levels"] == {"y": "00501"}


def test_a_stored_dataset_of_padded_codes_suits_a_model_that_read_them_as_words(client):
    text, spec = table(["10001", "02134"]), json.dumps({"type": "ols", "target": "x"})
    form = {"files": {"file": text}, "data": {"spec": spec}}
    model = body(client.post("/models?types=y:category", **form), 201)["id"]
    dataset = body(client.post("/datasets", content=text), 201)["id"]
    answer = body(client.post(f"/models/{model}/predict", json={"dataset": dataset}))
    assert answer["predictions"] == pytest.approx([20] * 40 + [60] * 40)


def test_a_padded_number_is_exported_as_a_plain_one(train):
    model = train(table(["01", "02"]), type="ols", target="x")
    assert json.loads(model.export("json"))["numbers"]["y"]["spellings"] == {}


@pytest.mark.parametrize(
    ("first", "later", "classes"),
    [
        (["1", "2"], ["007"], [1, 2, 7]),
        (["01", "02"], ["-5"], [-5, 1, 2]),
        (["01", "02"], ["3"], ["01", "02", "03"]),
    ],
)
def test_appended_rows_do_not_pad_the_numbers_before_them(client, first, later, classes):
    dataset = body(client.post("/datasets", content=table(first)), 201)["id"]
    longer = body(client.post(f"/datasets/{dataset}/rows", content=table(later)), 201)["id"]
    model = body(client.post("/models", json={"dataset": longer, "spec": CLASSIFIER}), 201)
    assert model["classes"] == classes


def test_class_weight_names_a_padded_class_with_or_without_its_zeros(train):
    models = [
        train(table(["01", "02"]), **CLASSIFIER, class_weight={name: 5})
        for name in ("01", "1", "1.0")
    ]
    first, *others = (model.predict([[40]])["scores"] for model in models)
    assert others == [first, first]
