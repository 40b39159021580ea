"""JSON's numbers straight into an array, with no Python object made for each."""

import numpy as np
import simdjson

from service.tables.reading.content import occurrences
from solvers.arrays import Floats

# Below this, setting up simdjson costs more than it saves.
WORTHWHILE_BYTES = 2**11


def number_array(text: bytes, width: int | None = None) -> Floats | None:
    """A list of numbers or, given a `width`, of rows of so many. None for any other text."""
    try:
        items = simdjson.Parser().parse(text)
        if not isinstance(items, simdjson.Array):
            return None
        # This flattens any nesting, so the shape is checked by counting the lists.
        numbers = np.frombuffer(items.as_buffer(of_type="d"))
        inner = occurrences(text, "[") - 1
        if width is None:
            return None if inner else numbers
        if len(items) == inner and set(map(len, items)) == {width}:  # type: ignore[arg-type]
            return numbers.reshape(inner, width)
    except (ValueError, TypeError, RuntimeError):  # not JSON; not a number; a very long integer
        pass
    return None
