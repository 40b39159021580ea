"""The export formats, each written by a library that is imported only when it is needed."""

from typing import Any, Literal

from service.serving.exports.as_json import as_json
from service.serving.exports.as_sql import Dialect, as_sql
from service.serving.exports.formula import formula_of
from service.serving.predictor import Predictor

Format = Literal["json", "sklearn", "onnx", "sql"]

# The file's extension and its media type.
FILE_TYPES: dict[Format, tuple[str, str]] = {
    "json": ("json", "application/json"),
    "sklearn": ("joblib", "application/octet-stream"),
    "onnx": ("onnx", "application/octet-stream"),
    "sql": ("sql", "text/plain"),
}


def export(
    description: dict[str, Any], state: dict[str, Any], form: Format, table: str, dialect: Dialect
) -> bytes:
    formula = formula_of(Predictor.from_state(state["predictor"]))
    calibration = state.get("uncertainty") if description.get("classes") else None
    if form == "json":
        return as_json(formula, calibration)
    if form == "sql":
        return as_sql(formula, table, dialect)
    if form == "onnx":
        from service.serving.exports.as_onnx import as_onnx

        return as_onnx(formula, calibration)
    from service.serving.exports.as_sklearn import as_sklearn

    return as_sklearn(formula)
