import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from service.errors import Invalid
from service.serving.json_numbers import number_array
from service.serving.tensors import decode


def test_every_digit_is_kept():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 4)) * 10.0 ** rng.integers(-320, 300, (500, 4))
    assert_array_equal(number_array(json.dumps(values.tolist()).encode(), 4), values)
    assert_array_equal(number_array(b"[-3, 9007199254740993]"), [-3, float(9007199254740993)])


@pytest.mark.parametrize(
    "text",
    [
        b"[[1, 2, 3], [4]]",
        b"[[1, 2], [[3], [4]]]",
        b"[[1, 2], [[3, 4], []]]",
        b"[[1, [2]], 3]",
        b"[1, 2]",
        b"[[1, null]]",
        b"[[1, true]]",
        b'[[1, "2"]]',
        b"[[1, 1e999]]",
        b"[[1, 123456789012345678901234567890]]",
        b"[[1, 2]], [[3, 4]]",
        b'{"a": [1, 2]}',
        b"[]",
        b"",
    ],
)
def test_what_is_not_rows_of_two_numbers_is_left_to_another_reader(text):
    assert number_array(text, 2) is None


def test_a_nested_list_is_not_taken_for_a_flat_one():
    assert number_array(b"[1, [2, 3]]") is None


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("decoy", [{}, {"parameters": {"data": list(range(600))}}])
def test_each_long_tensor_gets_its_own_numbers(indent, nested, decoy):
    first, second = np.random.default_rng(0).normal(size=(2, 200, 3))
    inputs = [
        {"name": name, "shape": [200, 3], "datatype": "FP64", "data": data.tolist()}
        for name, values in (("a", first), ("b", second))
        for data in [values if nested else values.ravel()]
    ]
    _, found = decode(json.dumps(decoy | {"inputs": inputs}, indent=indent).encode(), None)
    assert_array_equal(found["a"], first)
    assert_array_equal(found["b"], second)


def test_a_long_tensor_with_a_ragged_row_is_refused():
    data = [[1.5, 2.5]] * 500 + [[1], [2, 3, 4]]
    tensor = {"name": "x", "shape": [502, 2], "datatype": "FP64", "data": data}
    with pytest.raises(Invalid, match="does not fit"):
        decode(json.dumps({"inputs": [tensor]}).encode(), None)
