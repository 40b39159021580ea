import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from service.serving.json_numbers import number_array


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
