"""The stored names of the parts of a model: its encoding, its target and its fit."""

from dataclasses import replace
from typing import Any

from api_schemas.datasets import Column
from service.storage.records import Codec, Record, json_list, public_list
from service.terms.categorical import Categorical, Category
from service.terms.encoding import Encoding
from service.terms.numeric import Numeric
from service.terms.polynomial import Polynomial
from service.terms.target import Target
from solvers import FAMILIES, Fit, Path, Summary, ValidationCurve

# A model keeps every fact about how a column was read. These others stay with its dataset.
_STATISTICS = {"min", "max", "mean", "distinct", "top", "unnamed", "flaw"}
READING_FACTS = Column.model_fields.keys() - _STATISTICS
COLUMNS = public_list(Column, include={"__all__": READING_FACTS}, exclude_defaults=True)

CATEGORY = Record(Category, column="column", levels="levels", has_reference="has_reference")

POLYNOMIAL = Record(
    Polynomial,
    numbers="numbers",
    positions="positions",
    degree="degree",
    interaction_only="interaction_only",
    fills="fills",
    centres="centres",
)
_CATEGORIES = json_list(CATEGORY)

# The kinds of term block that follow the numbers and the categories, by their stored names.
BLOCKS: dict[str, Record[Any]] = {}


def _dump_encoding(encoding: Encoding) -> dict[str, Any]:
    first = encoding.numeric_block
    names = {record.kind: name for name, record in BLOCKS.items()}
    further = [(names[type(block)], block) for block in encoding.blocks[2:]]
    return {
        "inputs": COLUMNS.dump(encoding.inputs),
        "categories": _CATEGORIES.dump(encoding.categories),
        "sparse": encoding.sparse,
        "low": encoding.low,
        "high": encoding.high,
        "polynomial": POLYNOMIAL.dump(first) if isinstance(first, Polynomial) else None,
        "blocks": [(name, BLOCKS[name].dump(block)) for name, block in further],
    }


def _load_encoding(stored: dict[str, Any]) -> Encoding:
    inputs, categories = COLUMNS.load(stored["inputs"]), _CATEGORIES.load(stored["categories"])
    others = {category.column for category in categories}
    first = Numeric([column.name for column in inputs if column.name not in others])
    if stored["polynomial"]:
        first = POLYNOMIAL.load({"numbers": first.numbers} | stored["polynomial"])
    further = [BLOCKS[name].load(block) for name, block in stored.get("blocks", ())]
    blocks = [first, Categorical(categories), *further]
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
    selected="selected",
    curve=("curve", CURVE),
    error="error",
    on_edge="on_edge",
)
