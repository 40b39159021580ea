"""The stored names of the parts of a model: its encoding, its target and its fit."""

from dataclasses import replace

from api_schemas.datasets import Column
from service.storage.records import Codec, Record, json_list, public_list
from service.terms.categorical import Category
from service.terms.encoding import Encoding
from service.terms.polynomial import Polynomial
from service.terms.target import Target
from solvers import Fit, Path, Summary, ValidationCurve

# A model keeps every fact about how a column was read. These others stay with its dataset.
_STATISTICS = {"min", "max", "mean", "distinct", "top", "unnamed", "flaw"}
READING_FACTS = Column.model_fields.keys() - _STATISTICS
COLUMNS = public_list(Column, include={"__all__": READING_FACTS}, exclude_defaults=True)

CATEGORY = Record(Category, column="column", levels="levels", has_reference="has_reference")

POLYNOMIAL = Record(
    Polynomial,
    width="width",
    positions="positions",
    degree="degree",
    interaction_only="interaction_only",
    fills="fills",
    centres="centres",
)

ENCODING = Record(
    Encoding,
    inputs=("inputs", COLUMNS),
    categories=("factors", json_list(CATEGORY)),
    sparse="sparse",
    low="low",
    high="high",
    polynomial=("polynomial", POLYNOMIAL),
)

TARGET = Record(
    Target,
    columns=("fields", COLUMNS),
    classes=("levels", CATEGORY),
    transform="transform",
    offset="offset",
    weight="weight",
    role_columns=("role_columns", COLUMNS),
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
