"""The stored names of the parts of a model: its encoding, its target and its fit."""

from dataclasses import replace
from typing import Any

from api_schemas.datasets import Column
from service.storage.records import Codec, Record, json_list, public_list, tagged_list
from service.terms.categorical import Categorical, Category
from service.terms.date_parts import DateParts, PartIndicators
from service.terms.encoding import Encoding
from service.terms.interactions import Interaction, LevelIndicators
from service.terms.missing import IsMissing, MissingIndicator
from service.terms.numeric import Numeric
from service.terms.polynomial import Polynomial
from service.terms.splines import Hats, Slopes, Spline
from service.terms.target import Target
from solvers import FAMILIES, Fit, Path, Summary, ValidationCurve

State = dict[str, Any]  # plain values and arrays, under their stored names

# A model keeps every fact about how a column was read. These others stay with its dataset.
_STATISTICS = {"min", "max", "mean", "distinct", "top", "unnamed", "flaw"}
READING_FACTS = Column.model_fields.keys() - _STATISTICS
COLUMNS = public_list(Column, include={"__all__": READING_FACTS}, exclude_defaults=True)

CATEGORY = Record(
    Category,
    column="column",
    levels="levels",
    has_reference="has_reference",
    first_is_chosen="first_is_chosen",
)

POLYNOMIAL = Record(
    Polynomial,
    numbers="numbers",
    selected="selected",
    positions="positions",
    degree="degree",
    interaction_only="interaction_only",
    fills="fills",
    centres="centres",
)
_CATEGORIES = json_list(CATEGORY)

_ON_A_NUMBER = {"column": "column", "position": "position", "fills": "fills"}
BASES = tagged_list(
    slopes=Record(Slopes, **_ON_A_NUMBER, knots="knots", origin="origin"),
    hats=Record(Hats, **_ON_A_NUMBER, knots="knots", extend="extend"),
    is_missing=Record(IsMissing, **_ON_A_NUMBER),
    date_part=Record(
        PartIndicators,
        **_ON_A_NUMBER,
        part="part",
        values="values",
        clock="clock",
        has_reference="has_reference",
    ),
    levels=Record(
        LevelIndicators,
        category=("category", CATEGORY),
        position="position",
        fills="fills",
        codes="codes",
        has_reference="has_reference",
    ),
)
# These are the kinds of term block that follow the numbers and the categories.
BLOCKS = tagged_list(
    spline=Record(Spline, bases=("bases", BASES)),
    missing_indicator=Record(MissingIndicator, bases=("bases", BASES)),
    date_parts=Record(DateParts, bases=("bases", BASES)),
    interaction=Record(Interaction, bases=("bases", BASES)),
)


def _dump_encoding(encoding: Encoding) -> dict[str, Any]:
    first = encoding.numeric_block
    return {
        "inputs": COLUMNS.dump(encoding.inputs),
        "categories": _CATEGORIES.dump(encoding.categories),
        "sparse": encoding.sparse,
        "low": encoding.low,
        "high": encoding.high,
        "selected": first.selected,
        "polynomial": POLYNOMIAL.dump(first) if isinstance(first, Polynomial) else None,
        "blocks": BLOCKS.dump(encoding.blocks[2:]),
    }


def _load_encoding(stored: dict[str, Any]) -> Encoding:
    inputs, categories = COLUMNS.load(stored["inputs"]), _CATEGORIES.load(stored["categories"])
    others = {category.column for category in categories}
    numbers = [column.name for column in inputs if column.name not in others]
    selected = stored.get("selected")
    first = Numeric(numbers if selected is None else [numbers[i] for i in selected])
    if stored["polynomial"]:
        first = POLYNOMIAL.load({"numbers": first.numbers} | stored["polynomial"])
    further = BLOCKS.load(stored.get("blocks", ()))
    blocks = [replace(first, selected=selected), Categorical(categories), *further]
    return Encoding(inputs, blocks, stored["sparse"], stored["low"], stored["high"])


ENCODING = Codec(_dump_encoding, _load_encoding)

FAMILY = Codec(
    lambda family: {"name": family.name, "parameter": family.parameter},
    lambda stored: FAMILIES[stored["name"]](stored["parameter"]),
)

TARGET = Record(
    Target,
    columns=("fields", COLUMNS),
    classes=("levels", CATEGORY),
    transform="transform",
    offset="offset",
    weight="weight",
    role_columns=("role_columns", COLUMNS),
    family=("family", FAMILY),
    exposure="exposure",
    event="event",
)

SUMMARY = Record(
    Summary,
    weight="weight",
    means="means",
    deviations="deviations",
    target_correlations="target_correlations",
    correlations="correlations",
)
# The correlations between terms grow with the square of their number, so they are left out.
_SMALL_SUMMARY = Codec(lambda full: SUMMARY.dump(replace(full, correlations=None)), SUMMARY.load)
_LEFT_OUT = Codec(lambda _: None, lambda _: None)  # for what grows with the rows

PATH = Record(
    Path,
    alphas="alphas",
    terms="terms",
    coefficients="coefficients",
    intercepts="intercepts",
    errors="errors",
    kkt_residuals="kkt_residuals",
    events="events",
)

CURVE = Record(ValidationCurve, mean="mean", se="se")

FIT = Record(
    Fit,
    coefficients="coefficients",
    intercepts="intercepts",
    alpha="alpha",
    l1_ratio="l1_ratio",
    relax="relax",
    kkt_residual="kkt_residual",
    converged="converged",
    degrees_of_freedom="degrees_of_freedom",
    summary=("summary", _SMALL_SUMMARY),
    rank="rank",
    condition="condition",
    path=("path", PATH),
    path_alphas="path_alphas",
    selected="selected",
    curve=("curve", CURVE),
    error="error",
    loss_beside_metric="loss_beside_metric",
    on_edge="on_edge",
    term_errors="term_errors",
    held_out=("held_out", _LEFT_OUT),
)
