"""The export formats, each written by a library that is imported only when it is needed."""

from api_schemas.exports import ExportFormat, ExportQuery
from service.model.calibration import Calibration
from service.model.exports.as_json import as_json
from service.model.exports.as_sql import as_sql
from service.model.exports.formula import formula_of
from service.model.predictor import Predictor

# The file's extension and its media type.
FILE_TYPES: dict[ExportFormat, tuple[str, str]] = {
    "json": ("json", "application/json"),
    "sklearn": ("joblib", "application/octet-stream"),
    "onnx": ("onnx", "application/octet-stream"),
    "sql": ("sql", "text/plain"),
}


def export(predictor: Predictor, calibration: Calibration | None, query: ExportQuery) -> bytes:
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
