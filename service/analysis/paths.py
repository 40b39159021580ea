"""Gives a model's coefficient path: the one from training, or one that is fitted on request."""

from dataclasses import replace
from typing import Any

import numpy as np
import orjson

from api_schemas.metrics import finite
from api_schemas.paths import PathQuery
from api_schemas.specs import Stepwise, Tuned
from service.analysis.points import require_path
from service.errors import Invalid, TooLarge
from service.limits import Limits
from service.model.state import State
from service.tables.table import Table
from service.training.budget import check_budget
from service.training.data import TrainingData
from service.training.describe import by_output
from service.training.fitted import Fitted, load_fitted, require_finite, walked_path
from solvers import Fit, FitConfig, Path, ValidationCurve, fit_path, pinned

_JSON_BYTES_A_VALUE = 20


def derive_path(
    table: Table, description: dict[str, Any], state: State, params: PathQuery, limits: Limits
) -> bytes:
    path = path_of(load_fitted(table, description, state), params, limits)
    return orjson.dumps(path, option=orjson.OPT_SERIALIZE_NUMPY)


def path_of(fitted: Fitted, query: PathQuery, limits: Limits) -> dict[str, Any]:
    """Gives the fields of a `CoefficientPath`, with arrays for the lists of numbers."""
    data, fit = fitted.data, fitted.fit
    require_path(data.spec)
    alpha = 0.0 if data.config.method == "ols" else fit.alpha
    if query == PathQuery() and isinstance(data.spec, Tuned | Stepwise):
        return _named(data, walked_path(fitted, limits), alpha, fit.selected, fit.curve)

    data, low, high = data.uncentred(), query.alpha_min, query.alpha_max
    config = exact_config(data.config, fit, query.grid)
    _check_size(data, config, limits)
    check_budget(data.rows, config, None, limits)
    if isinstance(data.spec, Stepwise):
        config = replace(config, alphas=_between_knots(fitted, config.alphas, query, limits))
    with data.solving():
        path = fit_path(data.rows, config, None if low or high else alpha, low, high)
    selected = next(iter(np.flatnonzero(path.alphas == alpha).tolist()), None)
    return _named(data, path, alpha, selected, None)


def exact_config(config: FitConfig, fit: Fit, grid: int | list[float] | None) -> FitConfig:
    """Keeps the model's penalty, and solves it exactly at every alpha with no caps."""
    return replace(
        pinned(config, fit),
        alphas=tuple(grid) if isinstance(grid, list) else grid or FitConfig.alphas,
        solver="auto",
        max_features=None,
        max_iter=None,
        tol=None,
    )


def _between_knots(
    fitted: Fitted, alphas: int | tuple[float, ...], query: PathQuery, limits: Limits
) -> tuple[float, ...]:
    """LARS is linear between its knots, so it can be read at any alphas that are listed."""
    if fitted.data.spec.type != "lars":
        detail = "This model's path is made of steps, not alphas. Ask for it with no query."
        raise Invalid("path_of_steps", detail)
    if not isinstance(alphas, int):
        return alphas + alphas[-1:]  # A lone alpha would mean "the knots down to here".
    low = query.alpha_min or 0.0
    high = query.alpha_max or max(walked_path(fitted, limits).alphas[0], 10 * low) or 1.0
    return tuple(np.geomspace(high, low or high / 1000, alphas))


def _check_size(data: TrainingData, config: FitConfig, limits: Limits) -> None:
    points = config.alphas if isinstance(config.alphas, int) else len(config.alphas)
    rows = data.rows
    sparse = config.method == "elastic-net" and config.l1_ratios == (1.0,)
    values = points * rows.outputs * (min(rows.terms, rows.count) if sparse else rows.terms)
    if points > limits.max_fits or values * _JSON_BYTES_A_VALUE > limits.max_json_bytes:
        detail = f"This path would hold {values:,} coefficients. Ask for fewer `alphas`."
        raise TooLarge("path_too_large", detail)


def _named(
    data: TrainingData,
    path: Path,
    alpha: float | None,
    selected: int | None,
    curve: ValidationCurve | None,
) -> dict[str, Any]:
    require_finite(path.alphas, path.coefficients, path.intercepts)
    names = data.encoding.terms
    outputs = [
        {
            "coefficients": np.ascontiguousarray(path.coefficients[:, output]) + 0.0,
            "intercepts": path.intercepts[:, output].tolist(),
        }
        for output in range(len(data.target.outputs))
    ]
    if alpha is None and selected is not None:
        alpha = path.alphas[selected]
    return {
        "alphas": path.alphas.tolist(),
        "terms": [names[term] for term in path.terms],
        **by_output(data.target.outputs, outputs),
        "nonzero": path.coefficients.any(axis=1).sum(axis=1).tolist(),
        "train_deviance" if data.target.family else "train_mse": _figures(path.errors),
        "kkt_residuals": _figures(path.kkt_residuals),
        "entry_order": [("" if enters else "-") + names[term] for term, enters in path.events],
        "selected_alpha": finite(alpha),
        "selected": selected,
        "cv": curve and {"mean": _figures(curve.mean), "se": _figures(curve.se)},
    }


def _figures(values: np.ndarray) -> list[float | None]:
    return [finite(value) for value in values.tolist()]
