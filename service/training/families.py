"""Settles a spec's family from its target, and refuses the options that it gives no meaning."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from api_schemas.datasets import Column
from api_schemas.notices import Notice
from api_schemas.specs import FAMILY_PARAMETERS, AnySpec, Classification, Generalised
from service.errors import Invalid
from service.tables.table import Table
from service.terms import survey
from service.terms.target import MAX_CLASSES
from solvers import FAMILIES, Family

# These options belong to the solvers of squared error. Each is given with its default.
_SQUARED_ERROR_ONLY: dict[str, Any] = {
    "relax": 1.0,
    "solver": "auto",
    "tol": None,
    "max_iter": None,
}
_SMALL_COUNT = 50


def resolve_family(spec: AnySpec, table: Table) -> AnySpec:
    """Returns the spec with its family named, and with the defaults that depend on that."""
    if not isinstance(spec, Generalised):
        return _with_checked_metric(spec)
    advice = "Remove it"
    if spec.family is None:
        family = _default_family(spec, table)
        spec = spec.model_validate(spec.model_dump() | {"family": family})
        advice += f', or set `family`, which is `{family}` by default for "{spec.targets[0]}"'
    if field := next(_meaningless(spec), None):
        detail = f"`{field}` has no meaning for the family `{spec.family_name}`. {advice}."
        raise Invalid("invalid_spec", detail)
    if spec.family_name != "gaussian" and len(spec.targets) > 1:
        detail = f"The family `{spec.family_name}` takes one `target`. Train a model for each."
        raise Invalid("invalid_spec", detail)
    return _with_checked_metric(spec)


def _with_checked_metric(spec: AnySpec) -> AnySpec:
    metrics = ["deviance", *(["auc", "error"] if spec.classifies else [])]
    # Neither a ridge classifier's score nor a hazard is on the target's scale.
    metrics += [] if isinstance(spec, Classification) or spec.family_name == "cox" else ["mae"]
    if spec.cv and spec.cv.metric not in metrics:
        detail = (
            f"`cv.metric: {spec.cv.metric}` has no meaning for this model. Choose among "
            f"{', '.join(metrics)}."
        )
        raise Invalid("invalid_spec", detail)
    return spec


def as_stored(spec: AnySpec) -> AnySpec:
    """A spec that was stored with no family is of squared error, whatever its target."""
    if isinstance(spec, Generalised) and spec.family is None:
        return spec.model_validate(spec.model_dump() | {"family": "gaussian"})
    return spec


def family_of(spec: AnySpec) -> Family | None:
    """Returns the solvers' family, or None for squared error."""
    name = spec.family_name
    if name not in FAMILY_PARAMETERS:
        return None if name == "gaussian" else FAMILIES[name]()
    return FAMILIES[name](getattr(spec, FAMILY_PARAMETERS[name][0]) or 0.0)


def missing_parameter(spec: AnySpec) -> str | None:
    """Names the family's parameter if the spec leaves it to be estimated."""
    field = FAMILY_PARAMETERS.get(spec.family_name, (None,))[0]
    return field if field and getattr(spec, field) is None else None


def estimated_parameter(description: dict[str, Any]) -> str | None:
    """Names the parameter that a stored model's training estimated, if there is one."""
    return next((field for field, _ in FAMILY_PARAMETERS.values() if field in description), None)


def better_family(asked: AnySpec, table: Table) -> Iterator[Notice]:
    """Points out a 0/1 or count target that gets squared error because no family was named."""
    column = table.by_name[asked.targets[0]]
    if asked.classifies or getattr(asked, "family", None) or len(asked.targets) > 1:
        return
    if getattr(asked, "target_transform", None):
        return
    chooses = isinstance(asked, Generalised)
    if (column.type == "boolean" and not chooses) or (
        column.integer and (column.min, column.max) == (0, 1)
    ):
        what, family, gain = "has two values", "binomial", "gives probabilities"
    elif _looks_like_counts(column):
        what, family, gain = "looks like a count", "poisson", "never predicts below 0"
    else:
        return
    advice = (
        "To keep least squares, set `family: gaussian`."
        if chooses
        else "The type `glm` takes a family."
    )
    message = (
        f'The target "{column.name}" {what}, but was fitted by least squares. `family: {family}` '
        f"suits it better, and {gain}. {advice}"
    )
    yield Notice(code="consider_family", column=column.name, message=message)


def _looks_like_counts(column: Column) -> bool:
    """Counts are whole, start near 0, and have a longer tail above their mean than below."""
    low, mean, high = column.min, column.mean, column.max
    if not column.integer or low is None or mean is None or high is None:
        return False
    starts_low = 0 <= low <= (max(1, mean / 3) if high <= _SMALL_COUNT else 1)
    return starts_low and high - mean > 1.25 * (mean - low)


def _default_family(spec: Generalised, table: Table) -> str:
    column = table.by_name.get(spec.targets[0])
    # A target that is absent, flawed or of dates is refused where the target is learnt.
    if column is None or column.flaw or len(spec.targets) > 1 or column.type in ("number", "date"):
        return "gaussian"
    name, rows = column.name, np.ones(table.rows, bool)
    if column.type == "text":
        detail = (
            f'The target "{name}" is a text column. Choose a column of numbers or of labels, or '
            f'read it with types="{name}:category".'
        )
        raise Invalid("target_not_numeric", detail, name)
    counts = next(survey.count_values(table, [name], rows, MAX_CLASSES))
    labels = [label for label in counts if label is not None]
    if column.type == "category":
        is_number = pl.Series(labels, dtype=pl.String).str.contains(r"^\W{0,2}\d[\d.,]*\s?%?$")
        if is_number.any() and not is_number.all():
            number, word = labels[is_number.arg_max() or 0], labels[is_number.arg_min() or 0]
            detail = (
                f'The target "{name}" mixes numbers, such as "{number[:40]}", with words, such as '
                f'"{word[:40]}". List the words in `na_values` to predict a number, or set '
                "`family` to `binomial` or `multinomial` to take every value as a label."
            )
            raise Invalid("target_not_numeric", detail, name)
    return "binomial" if len(labels) <= 2 else "multinomial"


def _meaningless(spec: AnySpec) -> Iterator[str]:
    """Yields the fields that are set, though the spec's family has no use for them."""
    given, name = vars(spec), spec.family_name
    unset: dict[str, Any] = {}
    link = "identity" if name == "gaussian" else FAMILIES[name].link.name
    if name != "gaussian":
        unset |= _SQUARED_ERROR_ONLY | {"target_transform": None}
    if not spec.classifies:
        unset |= dict.fromkeys(("class_weight", "positive_class", "threshold"))
    if link != "log" or given["event"]:
        unset["exposure"] = None
    if link == "softmax":  # What is added to every class's score changes no probability.
        unset["offset"] = None
    return (
        field
        for field, default in unset.items()
        if given.get(field, default) not in (default, [default])
    )
