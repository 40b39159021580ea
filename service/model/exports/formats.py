"""The export formats, each written by a library that is imported only when it is needed."""

from dataclasses import replace

import numpy as np

from api_schemas.exports import ExportFormat, ExportQuery
from service.model.calibration import Calibration, calibration_of_link
from service.model.exports.as_json import as_json
from service.model.exports.as_sql import as_sql
from service.model.exports.formula import formula_of
from service.model.predictor import Predictor
from solvers import FAMILIES

# The file's extension and its media type.
FILE_TYPES: dict[ExportFormat, tuple[str, str]] = {
    "json": ("json", "application/json"),
    "sklearn": ("joblib", "application/octet-stream"),
    "onnx": ("onnx", "application/octet-stream"),
    "sql": ("sql", "text/plain"),
}


def export(predictor: Predictor, calibration: Calibration | None, query: ExportQuery) -> bytes:
    if predictor.target.link == "softmax" and len(predictor.base) == 2:
        predictor, calibration = _as_logistic(predictor), calibration_of_link(1)
    formula = formula_of(predictor, calibration)
    if query.format == "json":
        return as_json(formula, predictor)
    if query.format == "sql":
        return as_sql(formula, query)
    if query.format == "onnx":
        from service.model.exports.as_onnx import as_onnx

        return as_onnx(formula)
    from service.model.exports.as_sklearn import as_sklearn

    return as_sklearn(formula)


def _as_logistic(predictor: Predictor) -> Predictor:
    """Every format gives two classes one score, which for a softmax is the gap between its two."""
    return replace(
        predictor,
        target=replace(predictor.target, family=FAMILIES["binomial"]()),
        coefficients=np.diff(predictor.coefficients, axis=0),
        intercepts=np.diff(predictor.intercepts),
        base=np.diff(predictor.base),
    )
