"""Works out how much the rows of each class count."""

from collections.abc import Collection, Sequence
from typing import Any, Literal

import numpy as np

from service.errors import Invalid
from service.tables.reading.names import match_names
from service.terms.categorical import label
from service.wording import listed
from solvers import Floats, Indices


def class_weights_of(
    wanted: Literal["balanced"] | dict[str, float],
    classes: list[Any],
    levels: Sequence[Any],
    indices: Indices,
    weights: Floats | None,
) -> Floats:
    """Returns a weight for each class. `balanced` evens out the classes and keeps their total."""
    if wanted == "balanced":
        totals = np.bincount(indices, None if weights is None else weights / weights.max())
        return totals.mean() / totals
    by_class = np.ones(len(classes))
    by_class[class_places(wanted, "class_weight", classes, levels)] = list(wanted.values())
    return by_class


def class_places(
    names: Collection[str], field: str, classes: list[Any], levels: Sequence[Any]
) -> list[int]:
    """Finds the classes that a spec's field names among the target's."""
    places = {label(name): place for place, name in enumerate(classes)}
    # A JSON writer may spell the key 1.0 as it is. "01" is also 1, and "yes" true.
    numbers = [(level, i) for i, level in enumerate(levels) if type(level) in (float, bool)]
    spellings = {spell(level).lower(): i for level, i in numbers for spell in (str, label)} | places
    matches = match_names(spellings, names)
    for name in names:
        if name not in matches:
            detail = f'`{field}` names "{name[:100]}", but the classes are {listed(places)}.'
            raise Invalid("unknown_class", detail)
    return [spellings[matches[name]] for name in names]
