"""Each plot by name, as a worker computes it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from api_schemas.plots import Plot, PlotName, PlotOptions
from service.analysis.model_analysis import ModelAnalysis
from service.analysis.plots import contours, paths, predictions, refits
from service.analysis.plots.coefficients import Effects, side_by_side
from service.limits import Limits
from service.tables.table import Table
from service.training.fitted import State, load_fitted


def effects_of(subject: ModelAnalysis, output_name: str | None) -> Effects:
    output, encoding = subject.output(output_name), subject.data.encoding
    return Effects(
        terms=encoding.terms,
        values=subject.effects[output],
        on=subject.fitted_name(output),
        notes=subject.output_notes(output),
        has_references=bool(encoding.references),
    )


def _coefficients(subject: ModelAnalysis, options: PlotOptions) -> Plot:
    effects = effects_of(subject, options.output)
    return side_by_side([(subject.data.spec.type, effects)], options.top)


_PLOTS: dict[PlotName, Callable[[ModelAnalysis, PlotOptions], Plot]] = {
    "coef-path": paths.coefficient_path,
    "cv-error": paths.cv_error,
    "validation-curve": paths.validation_curve,
    "learning-curve": refits.learning_curve,
    "bias-variance": refits.bias_variance,
    "predicted-actual": predictions.predicted_actual,
    "residuals": predictions.residuals,
    "coefficients": _coefficients,
    "contours": contours.contours,
}


def make_plot(subject: ModelAnalysis, name: PlotName, options: PlotOptions) -> Plot:
    with subject.data.solving(), np.errstate(all="ignore"):
        return _PLOTS[name](subject, options)


def derive_plot(
    table: Table,
    description: dict[str, Any],
    state: State,
    params: tuple[PlotName, PlotOptions],
    limits: Limits,
) -> str:
    return make_plot(
        ModelAnalysis(load_fitted(table, description, state), limits), *params
    ).model_dump_json()


def derive_effects(
    table: Table, description: dict[str, Any], state: State, output: str | None, limits: Limits
) -> Effects:
    return effects_of(ModelAnalysis(load_fitted(table, description, state), limits), output)
