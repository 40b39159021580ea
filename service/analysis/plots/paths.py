"""Plots the coefficients and the error along a model's path."""

from dataclasses import replace

import numpy as np

from api_schemas.plots import Axis, Mark, Panel, Plot, PlotOptions, Series
from service.analysis.model_analysis import ModelAnalysis, not_applicable
from service.analysis.path_analysis import PathAnalysis
from service.wording import counted
from solvers import Floats, Indices, ValidationCurve

_POINTS, _NAMED, _DRAWN = 200, 8, 60
_LOG_BEYOND = 30  # the ratio of the largest error to the least


def coefficient_path(analysis: ModelAnalysis, options: PlotOptions) -> Plot:
    path, output = analysis.path, analysis.output(options.output)
    solutions, points = path.solutions, drawn_points(path, _POINTS)
    effects = solutions.coefficients[points, output] * analysis.deviations[solutions.terms]
    largest = np.abs(effects).max(axis=0)
    order = np.lexsort((-largest, -np.abs(analysis.scaled_coefficients[output, solutions.terms])))
    order = order[largest[order] > 0]
    if not len(order):
        raise not_applicable("Every coefficient is zero all along this model's path.")
    names, top = analysis.data.encoding.terms, options.top or _NAMED
    order[top:] = order[top:][np.argsort(-largest[order[top:]], kind="stable")]
    series = [
        Series(
            name=names[solutions.terms[term]],
            role="main" if rank < top else "context",
            x=path.positions[points].tolist(),
            y=effects[:, term].tolist(),
        )
        for rank, term in enumerate(order[:_DRAWN])
    ]
    notes = analysis.output_notes(output) + path.notes
    if len(order) > top:
        rest = "The rest are grey"
        if len(order) > _DRAWN:
            rest = (
                f"The next {_DRAWN - top} are grey, and the smallest {len(order) - _DRAWN:,} are "
                "left out"
            )
        notes.append(
            f"Of the {counted(len(order), 'term')} on the path, the model's {top} strongest are "
            f"named. {rest}."
        )
    panel = Panel(
        title="Coefficient path",
        x=path.axis,
        y=Axis(label="effect of one standard deviation"),
        series=series,
        marks=path.marks("this model", path.selected),
    )
    change = "steps are taken" if path.by_steps else "the penalty changes"
    caption = (
        f"Each line follows one term's effect on {analysis.fitted_name(output)} as {change}. "
        "Where a line is at zero, the term is out of the model."
    )
    return Plot(caption=caption, notes=notes, panels=[panel])


def cv_error(analysis: ModelAnalysis, options: PlotOptions) -> Plot:
    path = analysis.path
    caption = (
        "The line shows the error on rows that were left out of the fit. Models whose error is "
        "within the band at the lowest point are about equally good."
    )
    plot = _error_plot(analysis, "Cross-validation error", caption, path.curve)
    plot.panels[0].y.label = path.metric_name or plot.panels[0].y.label
    if path.best != path.selected:
        plot.panels[0].marks += path.marks("least error", path.best)
    return plot


def validation_curve(analysis: ModelAnalysis, options: PlotOptions) -> Plot:
    path = analysis.path
    points, curve, errors = drawn_points(path, _POINTS), path.loss_curve, path.solutions.errors
    is_relative = analysis.data.target.is_survival
    if is_relative:  # Cox's deviance grows with the risk sets, which are smaller in a fold.
        curve, errors = replace(curve, mean=curve.mean - curve.mean[0]), errors - errors[0]
    x, y = path.positions[points].tolist(), errors[points].tolist()
    caption = (
        "Where the two lines part, the model is fitting noise. Where both are high, it is too "
        "simple."
    )
    plot = _error_plot(analysis, "Training and validation error", caption, curve)
    plot.panels[0].series.append(Series(name="training", x=x, y=y))
    if is_relative:
        plot.panels[0].y.label = "mean deviance, less that of the simplest model"
        plot.panels[0].series[0] = Series(name="validation", x=x, y=curve.mean[points].tolist())
    return plot


def drawn_points(path: PathAnalysis, most: int) -> Indices:
    points = path.points(most)
    if len(points) < 2:
        raise not_applicable("This model's path has one point: no term explains the target.")
    return points


def error_axis(analysis: ModelAnalysis, errors: Floats) -> Axis:
    errors, target = errors[np.isfinite(errors)], analysis.data.target
    if not len(errors):
        raise not_applicable("The errors are too large to represent. Rescale the data.")
    wide = errors.min() > 0 and errors.max() > _LOG_BEYOND * errors.min()
    unit = (
        "±1 scores" if analysis.is_classifier else target.transform and f"of the {target.transform}"
    )
    label = f"mean {analysis.loss_name}" + (f" ({unit})" if unit and not analysis.family else "")
    return Axis(label=label, scale="log" if wide else "linear")


def averaging_notes(analysis: ModelAnalysis) -> list[str]:
    outputs = len(analysis.data.target.outputs)
    kind = "classes" if analysis.is_classifier else "targets"
    return (
        [f"The error is averaged over {outputs} {kind}."]
        if outputs > 1 and not analysis.family
        else []
    )


def _error_plot(analysis: ModelAnalysis, title: str, caption: str, curve: ValidationCurve) -> Plot:
    path = analysis.path
    points = drawn_points(path, _POINTS)
    x, y, se = (values[points].tolist() for values in (path.positions, curve.mean, curve.se))
    level = Mark(name="this model (alpha 0)", y=curve.mean[path.selected])
    panel = Panel(
        title=title,
        x=path.axis,
        y=error_axis(analysis, curve.mean[points]),
        series=[Series(name="validation ± 1 standard error", x=x, y=y, se=se)],
        marks=path.marks("this model", path.selected) or [level],
    )
    notes = [
        f"The error comes from {path.validation_name}.",
        *averaging_notes(analysis),
        *path.notes,
    ]
    return Plot(caption=caption, notes=notes, panels=[panel])
