"""Plots predictions against the actual values, and their residuals."""

import numpy as np
from scipy.special import ndtri

from api_schemas.plots import Axis, Mark, Panel, Plot, PlotOptions, Series
from service.analysis.held_out import Predicted
from service.analysis.model_analysis import ModelAnalysis, not_applicable
from service.analysis.plots import classes, counts
from service.analysis.sample import sample_notes
from service.terms.survey import random_mask
from service.wording import percent, shortened
from solvers import FAMILIES, Floats

_DOTS, _QUANTILES, _BINS, _ROWS_A_BIN = 2000, 300, 12, 25
_MOSTLY = 0.5  # With more zeros than this, a dot for each row would show nothing.


def predicted_actual(analysis: ModelAnalysis, options: PlotOptions) -> Plot:
    output, rows = analysis.output(options.output), analysis.rows(options.rows)
    if analysis.is_classifier:
        return classes.confusion(analysis, rows)
    target = analysis.data.target
    if target.link != "log":
        return _scatter(analysis, rows, output)
    grouped = counts.actual_against_expected(analysis, rows)
    if target.is_survival or np.mean(rows.actual == 0) > _MOSTLY:
        notes = sample_notes(len(rows.actual), rows.count, rows.name)
        return Plot(caption=counts.CAPTION, notes=notes, panels=[grouped])
    dots = _scatter(analysis, rows, output)
    caption = f"{counts.CAPTION} In the other panel, each dot is a row."
    return Plot(caption=caption, notes=dots.notes, panels=[grouped, *dots.panels])


def _scatter(analysis: ModelAnalysis, rows: Predicted, output: int) -> Plot:
    target = analysis.data.target
    predicted, actual = _finite(rows.predicted[:, output], rows.actual[:, output])
    shown = random_mask(len(actual), _DOTS)
    predicted, actual = predicted[shown], actual[shown]
    ends = [min(predicted.min(), actual.min()), max(predicted.max(), actual.max())]
    name = shortened(target.outputs[output], 30)
    x, y = (
        Axis(label=f"{side} {name}", scale="log" if target.transform and ends[0] > 0 else "linear")
        for side in ("predicted", "actual")
    )
    series = [
        Series(name=rows.name, kind="points", x=predicted.tolist(), y=actual.tolist()),
        Series(name="a perfect prediction", role="guide", x=ends, y=ends),
    ]
    caption = "Each dot is a row. The nearer it lies to the diagonal, the better the prediction."
    if analysis.family and analysis.family.name == "quantile":
        below = np.average(rows.actual[:, 0] <= rows.predicted[:, 0], weights=rows.weights)
        caption = (
            f"Each dot is a row. The model aims to have {percent(analysis.family.parameter)} of "
            f"them below the diagonal, and has {percent(below)}."
        )
    return Plot(
        caption=caption,
        notes=analysis.output_notes(output) + sample_notes(len(actual), rows.count, rows.name),
        panels=[Panel(title="Predicted against actual", x=x, y=y, series=series)],
    )


def residual_plots(analysis: ModelAnalysis, options: PlotOptions) -> Plot:
    output, rows = analysis.output(options.output), analysis.rows(options.rows)
    if analysis.is_classifier:
        return classes.scores(analysis, rows, output)
    if analysis.data.target.link == "log":
        return _deviance_residuals(analysis, rows)
    on_fitted_scale = analysis.data.target.forward(rows.actual[:, output])
    predicted, actual = _finite(rows.scores[:, output], on_fitted_scale)
    residuals, shown = actual - predicted, random_mask(len(actual), _DOTS)
    dots = Series(
        name=rows.name, kind="points", x=predicted[shown].tolist(), y=residuals[shown].tolist()
    )
    axis = Axis(label="residual (actual − predicted)")
    panels = [
        Panel(
            title="Residuals",
            x=Axis(label=f"predicted {analysis.fitted_name(output)}"),
            y=axis,
            series=[dots, *_trend(predicted, residuals)],
            marks=[Mark(name="no error", y=0)],
        ),
        Panel(
            title="Residuals against a normal distribution",
            x=Axis(label="quantile of the standard normal"),
            y=axis,
            series=_against_normal(residuals),
        ),
    ]
    caption = (
        "Residuals should form a level band around zero. A bend is a pattern that the model "
        "misses, and a funnel means that its errors grow with the prediction. If the quantiles "
        "leave the straight line at its ends, the errors are not normally distributed."
    )
    notes = analysis.output_notes(output) + sample_notes(len(dots.x), rows.count, rows.name)
    return Plot(caption=caption, notes=notes, panels=panels)


def _deviance_residuals(analysis: ModelAnalysis, rows: Predicted) -> Plot:
    """Cox's are those of its events as Poisson counts (Therneau, Grambsch and Fleming, 1990)."""
    assert analysis.family is not None
    family = FAMILIES["poisson"]() if analysis.data.target.is_survival else analysis.family
    actual, expected = analysis.actual_and_expected(rows)
    sizes = np.sqrt(family.unit_deviance(actual[:, None], np.log(expected)[:, None]))
    scores, residuals = _finite(rows.scores[:, 0], np.sign(actual - expected) * sizes)
    shown = random_mask(len(scores), _DOTS)
    x, y = scores[shown].tolist(), residuals[shown].tolist()
    panel = Panel(
        title="Deviance residuals",
        x=Axis(label="log of the prediction"),
        y=Axis(label="deviance residual"),
        series=[Series(name=rows.name, kind="points", x=x, y=y), *_trend(scores, residuals)],
        marks=[Mark(name="no error", y=0)],
    )
    caption = (
        "A row's residual is the signed square root of its deviance. The residuals should spread "
        "about equally at every prediction. Small counts form stripes that lie mostly below "
        "zero, which is normal."
    )
    return Plot(caption=caption, notes=sample_notes(len(x), rows.count, rows.name), panels=[panel])


def _finite(predicted: Floats, actual: Floats) -> tuple[Floats, Floats]:
    kept = np.isfinite(actual - predicted)
    if not kept.any():
        raise not_applicable("None of these rows has a finite prediction.")
    return predicted[kept], actual[kept]


def _trend(predicted: Floats, residuals: Floats) -> list[Series]:
    count = min(_BINS, len(residuals) // _ROWS_A_BIN)
    if count < 3:
        return []
    bins = np.array_split(np.argsort(predicted), count)
    x, y = ([values[rows].mean() for rows in bins] for values in (predicted, residuals))
    return [Series(name="local mean", x=x, y=y)]


def _against_normal(residuals: Floats) -> list[Series]:
    """The quantiles are evenly spaced along the axis, so the extreme rows are always shown."""
    count = len(residuals)
    normal = ndtri((np.arange(count) + 0.5) / count)
    wanted = np.linspace(normal[0], normal[-1], _QUANTILES)
    kept = np.unique(normal.searchsorted(wanted)) if count > _QUANTILES else np.arange(count)
    low, high = np.quantile(residuals, [0.25, 0.75])
    ends = normal[[0, -1]]
    line = (low + high) / 2 + ends * (high - low) / (2 * ndtri(0.75))
    return [
        Series(
            name="quantiles",
            kind="points",
            x=normal[kept].tolist(),
            y=np.sort(residuals)[kept].tolist(),
        ),
        Series(name="normal noise", role="guide", x=ends.tolist(), y=line.tolist()),
    ]
