import pytest

from service.tables.reading.ahead import one_ahead


def test_an_error_comes_after_the_items_before_it():
    def items():
        yield from range(100)
        raise ValueError("cut short")

    seen = []
    with pytest.raises(ValueError, match="cut short"):
        seen.extend(one_ahead(items()))
    assert seen == list(range(100))


def test_no_more_than_one_item_is_made_in_advance():
    source = iter(range(100))
    items = one_ahead(source)
    assert next(items) == 0
    items.close()
    assert next(source) == 2
