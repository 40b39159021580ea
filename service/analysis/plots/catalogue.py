"""Maps the name of each plot to the function that computes its data."""

from collections.abc import Callable
from typing import Any

import numpy as np

from api_schemas.plots import CLASSIFIER_PLOTS, Plot, PlotName, PlotOptions
from service.analysis.model_analysis import ModelAnalysis, not_applicable
from service.analysis.plots import (
    contours,
    effects,
    paths,
    predictions,
    probabilities,
    refits,
    survival,
)
from service.analysis.plots.coefficients import ScaledCoefficients, side_by_side
from service.analysis.points import why_no_path
from service.limits import Limits
from service.model.state import State
from service.tables.table import Table
from service.training.fitted import load_fitted


def coefficients_of(analysis: ModelAnalysis, output_name: str | None) -> ScaledCoefficients:
    output, encoding = analysis.output(output_name), analysis.data.encoding
    return ScaledCoefficients(
        terms=encoding.terms,
        values=analysis.scaled_coefficients[output],
        on=analysis.fitted_name(output),
        notes=analysis.output_notes(output),
        has_references=bool(encoding.references),
    )


def _coefficients(analysis: ModelAnalysis, options: PlotOptions) -> Plot:
    scaled = coefficients_of(analysis, options.output)
    return side_by_side([(analysis.data.spec.type, scaled)], options.top)


_PLOTS: dict[PlotName, Callable[[ModelAnalysis, PlotOptions], Plot]] = {
    "coef-path": paths.coefficient_path,
    "cv-error": paths.cv_error,
    "validation-curve": paths.validation_curve,
    "learning-curve": refits.learning_curve,
    "bias-variance": refits.bias_variance,
    "predicted-actual": predictions.predicted_actual,
    "residuals": predictions.residual_plots,
    "coefficients": _coefficients,
    "effects": effects.effects,
    "contours": contours.contours,
    "roc": probabilities.roc,
    "precision-recall": probabilities.precision_recall,
    "calibration": probabilities.calibration,
    "lift": probabilities.lift,
    "survival": survival.survival,
}
_OF_REFITS = (
    "coef-path",
    "cv-error",
    "validation-curve",
    "learning-curve",
    "bias-variance",
    "contours",
)


def why_meaningless(analysis: ModelAnalysis, name: PlotName) -> str | None:
    """Says why no model of this kind has the plot, if that is so."""
    if name in CLASSIFIER_PLOTS and not analysis.is_classifier:
        return f"`{name}` is for classifiers. For this model, ask for `predicted-actual`."
    if name == "survival" and not analysis.data.target.is_survival:
        return "`survival` is for the family `cox`. For this model, ask for `predicted-actual`."
    if name in _OF_REFITS and (reason := why_no_path(analysis.data.spec)):
        return f"This plot needs a model that has a path. {reason}"
    if name == "contours" and analysis.family:
        return (
            "`contours` draws the ellipses of squared error. For this family, ask for `coef-path`."
        )
    return None


def make_plot(analysis: ModelAnalysis, name: PlotName, options: PlotOptions) -> Plot:
    if reason := why_meaningless(analysis, name):
        raise not_applicable(reason)
    with analysis.data.solving(), np.errstate(all="ignore"):
        return _PLOTS[name](analysis, options)


def derive_plot(
    table: Table,
    description: dict[str, Any],
    state: State,
    params: tuple[PlotName, PlotOptions],
    limits: Limits,
) -> str:
    analysis = ModelAnalysis(load_fitted(table, description, state), limits)
    return make_plot(analysis, *params).model_dump_json()


def derive_coefficients(
    table: Table, description: dict[str, Any], state: State, output: str | None, limits: Limits
) -> ScaledCoefficients:
    return coefficients_of(ModelAnalysis(load_fitted(table, description, state), limits), output)
