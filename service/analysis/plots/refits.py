"""These plots refit the model many times, on a sample of its rows if it has many.

The fits are small, so BLAS's own threads would spend their time spinning between them.
"""

import numpy as np

from api_schemas.plots import Axis, Panel, Plot, PlotOptions, Series
from service.analysis.model_analysis import ModelAnalysis, not_applicable
from service.analysis.plots.paths import averaging_notes, drawn_points, error_axis
from solvers import Floats, Points, bias_and_variance, errors_by_size, pinned, serial_blas

_SIZES, _POINTS, _DRAWS = 8, 25, 8
_TOO_FLAT_TO_SEE = 0.1


@serial_blas()
def learning_curve(analysis: ModelAnalysis, options: PlotOptions) -> Plot:
    sample, fit = analysis.sample, analysis.fitted.fit
    folds = sample.splits(fits_each=_SIZES // 2)  # most of the fits are small
    counts = sorted(train.count for train, _ in folds)
    # Every fold reaches the largest size. Folds in time order differ widely, so two will do.
    most = counts[0] if counts[0] >= 0.9 * counts[-1] else counts[-2]
    # Near as many rows as coefficients the error explodes, which would hide the rest of the curve.
    least = min(max(2 * fit.degrees_of_freedom, most / 50, 5), most / 4)
    sizes = np.unique(np.geomspace(max(least, min(2, most)), most, _SIZES).round().astype(int))
    errors = errors_by_size(folds, pinned(analysis.data.config, fit), fit.point, sizes, 0)
    fitted = np.isfinite(errors[..., 0]).sum(axis=1) > 1
    if not fitted.any():
        raise not_applicable("The model cannot be refitted to parts of its rows. Add a penalty.")
    sizes, errors = sizes[fitted], errors[fitted]
    if analysis.family:  # Few rows may all but separate, and that error would dwarf the rest.
        means = np.nanmean(errors[..., 1], axis=1)
        first = min(int((means <= means[-1] + 2 * abs(means[-1])).argmax()), max(len(sizes) - 4, 0))
        sizes, errors = sizes[first:], errors[first:]
    series = [
        _across_folds("validation ± 1 standard error", sizes, errors[..., 1]),
        _across_folds("training", sizes, errors[..., 0]),
    ]
    panel = Panel(
        title="Learning curve",
        x=Axis(label="training rows", scale="log" if most > 10 * least else "count"),
        y=error_axis(analysis, np.array(series[0].y)),
        series=series,
    )
    if analysis.data.target.is_survival:
        panel.y = Axis(label="mean deviance, less that of no terms")
    caption = (
        "The same model was fitted to fewer rows. If the validation error is still falling at "
        "the right, more rows would help. If the lines have met, more rows would not help, but "
        "better features might."
    )
    notes = [f"Each point averages {len(folds)} folds.", *averaging_notes(analysis), *sample.notes]
    return Plot(caption=caption, notes=notes, panels=[panel])


@serial_blas()
def bias_variance(analysis: ModelAnalysis, options: PlotOptions) -> Plot:
    path, sample = analysis.path, analysis.sample
    folds, steps = sample.splits(fits_each=_DRAWS), drawn_points(path, _POINTS)
    alphas = path.solutions.alphas[steps]
    if path.config.method == "ridge":  # Its alpha weighs against a sum over the rows, not a mean.
        alphas = alphas * sample.fraction
    bias, variance = bias_and_variance(
        folds, path.config, Points(alphas, path.config.l1_ratios[0], steps), _DRAWS, 0
    )
    x, total = path.positions[steps].tolist(), bias + variance
    series = [
        Series(name="total", role="guide", x=x, y=total.tolist()),
        Series(name="variance", x=x, y=variance.tolist()),
        Series(name="bias + noise" if analysis.family else "bias² + noise", x=x, y=bias.tolist()),
    ]
    panel = Panel(
        title="Bias and variance",
        x=path.axis,
        y=error_axis(analysis, total),
        series=series,
        marks=path.marks("this model", path.selected),
    )
    panels = [panel]
    if variance.max() < _TOO_FLAT_TO_SEE * total.max():
        y = Axis(label=panel.y.label)
        enlarged = {"title": "The variance, enlarged", "y": y, "series": series[1:2]}
        panels.append(panel.model_copy(update=enlarged))
    caption = (
        "Variance is how much predictions change from one sample of rows to another. A simpler "
        "model usually has less of it, and more bias. Bias and noise are shown together, since "
        "the data cannot tell them apart."
    )
    method = (
        f"The model was refitted to {_DRAWS} bootstrap samples in each of {len(folds)} folds. Each "
        "fit saw fewer rows than the model did, so the errors run high."
    )
    notes = [method, *averaging_notes(analysis), *sample.notes, *path.notes]
    return Plot(caption=caption, notes=notes, panels=panels)


def _across_folds(name: str, sizes: np.ndarray, errors: Floats) -> Series:
    errors = np.ma.masked_invalid(errors)
    unit = errors.max() or 1.0  # Squaring an error could overflow.
    se = (errors / unit).std(axis=1, ddof=1) * unit / np.sqrt(errors.count(axis=1))
    return Series(name=name, x=sizes.tolist(), y=errors.mean(axis=1).tolist(), se=se.tolist())
