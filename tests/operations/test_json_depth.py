import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.errors import TooLarge
from service.json_text import check_depth

texts = st.text(alphabet='[]{}"\\a\n', max_size=6)
documents = st.recursive(
    st.none() | st.integers() | texts,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts, inner, max_size=4),
)


def depth_of(value):
    if not isinstance(value, list | dict):
        return 0
    return 1 + max(map(depth_of, value.values() if isinstance(value, dict) else value), default=0)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(documents)
def test_depth_is_measured_exactly_whatever_the_strings_hold(document):
    text, depth = json.dumps([document]).encode(), depth_of([document])
    check_depth(text, depth)
    with pytest.raises(TooLarge):
        check_depth(text, depth - 1)


@pytest.mark.parametrize("level", [b"[", b'{"a":', b'["]",', b"[[],", b'["\\"]",'])
def test_nesting_that_never_closes_is_refused(level):
    with pytest.raises(TooLarge, match="RIATA_MAX_JSON_DEPTH"):
        check_depth(level * 100_000, 32)


def test_a_long_string_of_brackets_is_no_nesting():
    text = json.dumps({"rows": [["[" * 3_000_000]]}).encode()
    check_depth(text, 3)
    with pytest.raises(TooLarge):
        check_depth(text, 2)


@pytest.mark.parametrize("padding", [60, 61, 62, *range(2**18 - 8, 2**18)])
def test_a_string_may_end_anywhere_in_a_long_text(padding):
    text = json.dumps(["]" * padding, [["["]]]).encode()
    check_depth(text, 3)
    with pytest.raises(TooLarge):
        check_depth(text, 2)
