import json

import numpy as np
import pandas as pd
import pytest
import tritonclient.http as triton
from numpy.testing import assert_allclose
from tritonclient.utils import InferenceServerException, np_to_triton_dtype


@pytest.fixture
def caller(client):
    with triton.InferenceServerClient(f"{client.base_url.host}:{client.base_url.port}") as caller:
        yield caller


@pytest.fixture
def model(train, houses):
    return train(houses, type="ridge", target="price", features=["area", "age"], name="v2-prices")


def tensor(name, values, binary=True):
    values = np.asarray(values)
    result = triton.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype))
    return result.set_data_from_numpy(values, binary)


def test_health_and_metadata(caller, model):
    assert caller.is_server_live()
    assert caller.is_server_ready()
    assert "binary_tensor_data" in caller.get_server_metadata()["extensions"]
    version = str(model.model["version"])
    assert caller.is_model_ready("v2-prices", version)
    assert not caller.is_model_ready("v2-prices", "999")
    metadata = caller.get_model_metadata("v2-prices")
    assert version in metadata["versions"]
    assert [item["name"] for item in metadata["inputs"]] == ["area", "age"]
    assert metadata["outputs"] == [{"name": "predict", "datatype": "FP64", "shape": [-1, 1]}]


@pytest.mark.parametrize("dtype", ["float64", "float32", "int32"])
@pytest.mark.parametrize("binary", [True, False])
def test_a_matrix_predicts_as_json_rows_do(caller, model, dtype, binary):
    x = np.array([[50, 3], [120, 40], [77, 0]], dtype)
    outputs = [triton.InferRequestedOutput("predict", binary)]
    result = caller.infer("v2-prices", [tensor("x", x, binary)], outputs=outputs, request_id="7")
    assert result.as_numpy("predict")[:, 0].tolist() == model.predict(x.tolist())["predictions"]
    assert result.get_response()["id"] == "7"


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_a_large_or_compressed_request_with_gaps_is_imputed(caller, model, compression):
    x = np.tile([[50, np.nan], [120, 40]], (200_000, 1))
    result = caller.infer("v2-prices", [tensor("x", x)], request_compression_algorithm=compression)
    expected = model.predict([[50, None], [120, 40]])["predictions"]
    assert_allclose(result.as_numpy("predict")[:, 0], expected * 200_000)


@pytest.mark.parametrize("binary", [True, False])
def test_one_tensor_a_column_gives_labels_probabilities_and_warnings(caller, train, houses, binary):
    frame = houses.assign(price=pd.qcut(houses.price, 3, labels=["low", "très", "high"]))
    model = train(frame, type="ridge-classifier", target="price")
    rows = frame.dropna().drop(columns="price").assign(roof="thatch")
    inputs = [tensor(name, rows[name].to_numpy(), binary) for name in rows.columns[::-1]]
    outputs = [triton.InferRequestedOutput(name) for name in ("predict", "predict_proba")]
    result, expected = caller.infer(model.model["id"], inputs, outputs=outputs), model.predict(rows)
    assert [text.decode() for text in result.as_numpy("predict").flat] == expected["predictions"]
    assert_allclose(result.as_numpy("predict_proba"), expected["probabilities"])
    assert json.loads(result.get_response()["parameters"]["warnings"]) == expected["warnings"]


@pytest.mark.parametrize(
    ("name", "inputs", "message"),
    [
        ("absent", {"x": [[1.0, 2.0]]}, "absent"),
        ("v2-prices", {"x": [[1.0, 2.0, 3.0]]}, r"Send \[rows, 2\]"),
        ("v2-prices", {"area": [1.0]}, 'No input is called "age"'),
        ("v2-prices", {"area": [1.0], "age": [1.0, 2.0]}, "one value for each row"),
        ("v2-prices", {"x": [[1.0, np.inf]]}, '"age" is infinite in row 1'),
    ],
)
def test_errors_reach_the_client_as_messages(caller, model, name, inputs, message):
    with pytest.raises(InferenceServerException, match=message):
        caller.infer(name, [tensor(*item) for item in inputs.items()])


@pytest.mark.parametrize(
    "fault",
    [
        {"data": [1]},
        {"data": [[1], [2]]},
        {"data": ["a", "b"]},
        {"data": None},
        {"datatype": "COMPLEX"},
        {"shape": [-1, -1]},
        {"shape": [-1, 3]},
        {"shape": [2, 2], "data": [[1, 2], [3]]},
        {"shape": [0, 2], "data": []},
        {"parameters": {"binary_data_size": 16}},
    ],
)
def test_a_malformed_tensor_is_an_error_object(client, model, fault):
    sound = {"name": "x", "shape": [1, 2], "datatype": "FP64", "data": [[1, 2]]}
    url = "/v2/models/v2-prices/infer"
    assert client.post(url, json={"inputs": [sound]}).status_code == 200
    response = client.post(url, json={"inputs": [sound | fault]})
    assert response.status_code in (400, 422)
    assert list(response.json()) == ["error"]


@pytest.mark.parametrize("shape", [[-1, 2], [3, -1]])
@pytest.mark.parametrize("data", [[50, 3, 120, 40, 77, 0], [[50, 3], [120, 40], [77, 0]]])
def test_a_dimension_of_minus_one_is_worked_out(client, model, shape, data):
    request = {"inputs": [{"name": "x", "shape": shape, "datatype": "FP64", "data": data}]}
    [output] = client.post("/v2/models/v2-prices/infer", json=request).json()["outputs"]
    assert output["shape"] == [3, 1]
    assert output["data"] == model.predict([[50, 3], [120, 40], [77, 0]])["predictions"]


def test_nan_in_json_is_a_missing_value_and_nan_in_text_is_text(client, train):
    model = train("x,y\n1,10\n2,20\n3,30\n", type="ols", target="y").model["id"]
    tensor = {"name": "x", "shape": [2, 1], "datatype": "FP64", "data": [np.nan, 1.0]}
    text = json.dumps({"id": 'a "NaN" \\', "inputs": [tensor]})
    answer = client.post(f"/v2/models/{model}/infer", content=text).json()
    assert answer["outputs"][0]["data"] == pytest.approx([20, 10])
    assert answer["id"] == 'a "NaN" \\'


def raw_request(client, model, content):
    headers = {"Inference-Header-Content-Length": "0"}
    response = client.post(f"/v2/models/{model}/infer", content=content, headers=headers)
    assert response.status_code == 200, response.text
    length = int(response.headers["Inference-Header-Content-Length"])
    return triton.InferenceServerClient.parse_response_body(response.content, header_length=length)


def test_a_raw_binary_request_is_rows_of_doubles(client, model):
    x = np.array([[50.0, 3], [120, 40]])
    result = raw_request(client, "v2-prices", x.tobytes())
    assert result.as_numpy("predict")[:, 0].tolist() == model.predict(x.tolist())["predictions"]


def test_a_raw_binary_request_may_be_one_level_and_gets_every_output(client, train, houses):
    frame = houses.dropna().assign(dear=lambda rows: rows.roof == "tin")
    model = train(frame, type="ridge-classifier", target="dear", features=["roof"])
    result, expected = raw_request(client, model.model["id"], b"tin"), model.predict([["tin"]])
    assert result.as_numpy("predict").tolist() == [[True]]
    assert_allclose(result.as_numpy("predict_proba"), expected["probabilities"])
