"""What happens along the path: to the coefficients, and to the error."""

import numpy as np

from api_schemas.plots import Axis, Mark, Panel, Plot, PlotOptions, Series
from service.analysis.model_analysis import ModelAnalysis, not_applicable
from service.analysis.path_analysis import PathAnalysis
from service.analysis.wording import counted
from solvers import Floats, Indices

_POINTS, _NAMED, _DRAWN = 200, 8, 60
_LOG_BEYOND = 30  # the ratio of the largest error to the least


def coefficient_path(subject: ModelAnalysis, options: PlotOptions) -> Plot:
    sweep, output = subject.sweep, subject.output(options.output)
    path, points = sweep.path, drawn_points(sweep, _POINTS)
    effects = path.coefficients[points, output] * subject.deviations[path.terms]
    largest = np.abs(effects).max(axis=0)
    order = np.lexsort((-largest, -np.abs(subject.effects[output, path.terms])))
    order = order[largest[order] > 0]
    if not len(order):
        raise not_applicable("Every coefficient is zero all along this model's path.")
    names, top = subject.data.encoding.terms, options.top or _NAMED
    order[top:] = order[top:][np.argsort(-largest[order[top:]], kind="stable")]
    series = [
        Series(
            name=names[path.terms[term]],
            role="main" if rank < top else "context",
            x=sweep.positions[points].tolist(),
            y=effects[:, term].tolist(),
        )
        for rank, term in enumerate(order[:_DRAWN])
    ]
    notes = subject.output_notes(output) + sweep.notes
    if len(order) > top:
        rest = "the rest are grey"
        if len(order) > _DRAWN:
            rest = (
                f"{_DRAWN - top} more are grey; the smallest {len(order) - _DRAWN:,} are left out"
            )
        notes.append(
            f"Of {counted(len(order), 'term')} on the path, the model's {top} strongest are named "
            f"and {rest}."
        )
    panel = Panel(
        title="Coefficient path",
        x=sweep.axis,
        y=Axis(label="effect of one standard deviation"),
        series=series,
        marks=sweep.marks("this model", sweep.own),
    )
    change = "steps are taken" if sweep.by_steps else "the penalty changes"
    caption = (
        f"Each line follows one term's effect on {subject.fitted_name(output)} as {change}. "
        "Where a line is at zero, the term is out of the model."
    )
    return Plot(caption=caption, notes=notes, panels=[panel])


def cv_error(subject: ModelAnalysis, options: PlotOptions) -> Plot:
    sweep = subject.sweep
    caption = (
        "The error on rows that were left out of the fit. Models whose error is within the band "
        "at the lowest point are about equally good."
    )
    plot = _error_plot(subject, "Cross-validation error", caption, [_validation(sweep)])
    if sweep.best != sweep.own:
        plot.panels[0].marks += sweep.marks("least error", sweep.best)
    return plot


def validation_curve(subject: ModelAnalysis, options: PlotOptions) -> Plot:
    sweep = subject.sweep
    validation, errors = _validation(sweep), sweep.path.errors[drawn_points(sweep, _POINTS)]
    training = Series(name="training", x=validation.x, y=errors.tolist())
    caption = (
        "Where the two lines part, the model is fitting noise. Where both are high, it is too "
        "simple."
    )
    return _error_plot(subject, "Training and validation error", caption, [validation, training])


def drawn_points(sweep: PathAnalysis, most: int) -> Indices:
    points = sweep.points(most)
    if len(points) < 2:
        raise not_applicable("This model's path has one point: no term explains the target.")
    return points


def error_axis(subject: ModelAnalysis, errors: Floats) -> Axis:
    errors, target = errors[np.isfinite(errors)], subject.data.target
    if not len(errors):
        raise not_applicable("The errors are too large to represent. Rescale the data.")
    wide = errors.min() > 0 and errors.max() > _LOG_BEYOND * errors.min()
    unit = (
        "±1 scores" if subject.is_classifier else target.transform and f"of the {target.transform}"
    )
    label = "mean squared error" + (f" ({unit})" if unit else "")
    return Axis(label=label, scale="log" if wide else "linear")


def averaging_notes(subject: ModelAnalysis) -> list[str]:
    outputs = len(subject.data.target.outputs)
    kind = "classes" if subject.is_classifier else "targets"
    return [f"Averaged over {outputs} {kind}."] if outputs > 1 else []


def _validation(sweep: PathAnalysis) -> Series:
    points = drawn_points(sweep, _POINTS)
    return Series(
        name="validation ± 1 standard error",
        x=sweep.positions[points].tolist(),
        y=sweep.curve.mean[points].tolist(),
        se=sweep.curve.se[points].tolist(),
    )


def _error_plot(subject: ModelAnalysis, title: str, caption: str, series: list[Series]) -> Plot:
    sweep = subject.sweep
    level = Mark(name="this model (alpha 0)", y=sweep.curve.mean[sweep.own])
    panel = Panel(
        title=title,
        x=sweep.axis,
        y=error_axis(subject, np.array(series[0].y)),
        series=series,
        marks=sweep.marks("this model", sweep.own) or [level],
    )
    notes = [f"By {sweep.validation_name}.", *averaging_notes(subject), *sweep.notes]
    return Plot(caption=caption, notes=notes, panels=[panel])
