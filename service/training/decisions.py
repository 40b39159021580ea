"""Builds the rule by which a spec's classifier chooses its labels."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from api_schemas.specs import Labelling
from service.errors import Invalid
from service.model.decision import DecisionRule
from service.tables.reading.names import fold
from service.tables.reading.types.scalars import BOOLEAN_PAIRS
from service.terms.categorical import label
from service.training.class_weights import class_places
from service.training.data import TrainingData


def decision_rule(data: TrainingData) -> DecisionRule | None:
    """Returns a classifier's rule, or None for a regression."""
    spec, classes, levels = data.spec, data.target.classes, data.target.levels
    if not isinstance(spec, Labelling) or classes is None or levels is None:
        return None
    rule = DecisionRule(by_scores=vars(spec).get("decision") == "scores", threshold=spec.threshold)
    if not rule.by_scores:
        rule = replace(rule, class_weights=data.class_weights)
    if len(classes) > 2:
        for field in ("threshold", "positive_class"):
            if getattr(spec, field) is not None:
                detail = (
                    f"`{field}` needs two classes, and the target has {len(classes):,}. Remove "
                    "it. To favour a class, use `class_weight`, and read each class's metrics in "
                    "`per_class`."
                )
                raise Invalid("invalid_spec", detail, levels.column)
        return rule
    if spec.positive_class is None:
        return replace(rule, positive=_usual_positive(data, [label(name) for name in classes]))
    [place] = class_places([label(spec.positive_class)], "positive_class", classes, levels.levels)
    return replace(rule, positive=place)


def with_positive_class(data: TrainingData, is_refresh: bool) -> TrainingData:
    """Returns the data with a spec that names its positive class as the data spells it."""
    if (classes := data.target.classes) is None:
        return data
    if is_refresh and len(classes) > 2:  # The new rows may have brought a third class.
        data = replace(data, spec=data.spec.model_copy(update={"positive_class": None}))
    rule = decision_rule(data)
    if rule is None or len(classes) > 2:
        return data
    spec = data.spec.model_copy(update={"positive_class": classes[rule.positive]})
    return replace(data, spec=spec)


def _usual_positive(data: TrainingData, labels: list[str]) -> int:
    """Chooses true, yes or the greater number. Among other words, it chooses the rarer."""
    if data.target.fields[0].type in ("number", "boolean"):
        return 1
    # A typed file, or an override, can declare such labels to be categories.
    words = [fold(name) for name in labels]
    if tuple(sorted(words)) in BOOLEAN_PAIRS:
        return int(words[1] > words[0])
    with suppress(ValueError):
        return int(float(words[1]) >= float(words[0]))
    assert data.classes is not None
    sizes = np.bincount(data.classes, data.weights)
    return int(sizes[1] <= sizes[0])
