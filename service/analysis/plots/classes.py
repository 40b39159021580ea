"""Plots a classifier's confusion matrix and its scores, in place of predictions and residuals."""

import numpy as np
from scipy.special import logit

from api_schemas.plots import Axis, Mark, Panel, Plot, Series
from service.analysis.held_out import Predicted
from service.analysis.model_analysis import ModelAnalysis, not_applicable
from service.analysis.sample import sample_notes
from service.wording import counted

_CLASSES, _BINS = 15, 30


def confusion(analysis: ModelAnalysis, rows: Predicted) -> Plot:
    names, notes = analysis.class_names, _notes(rows)
    known = rows.classes >= 0
    actual, predicted = rows.classes[known], analysis.predicted_classes(rows.scores)[known]
    if len(names) > _CLASSES:
        sizes = np.bincount(actual, minlength=len(names))
        kept = np.sort(np.argsort(-sizes, kind="stable")[: _CLASSES - 1])
        places = np.full(len(names), len(kept))
        places[kept] = np.arange(len(kept))
        notes.append(f"The {len(names) - len(kept):,} rarest classes are merged as “(others)”.")
        names = [*(names[place] for place in kept), "(others)"]
        actual, predicted = places[actual], places[predicted]
    size = len(names)
    counts = np.bincount(actual * size + predicted, minlength=size**2)
    y, x = np.divmod(np.arange(size**2), size)
    panel = Panel(
        title=f"Predicted against actual, {rows.name}",
        x=Axis(label="predicted class", categories=names),
        y=Axis(label="actual class", categories=names),
        series=[
            Series(name="rows", kind="cells", x=x.tolist(), y=y.tolist(), counts=counts.tolist())
        ],
    )
    caption = (
        "Each cell counts rows, and those on the diagonal were classified correctly. The darker "
        "a cell, the larger its share of the actual class."
    )
    return Plot(caption=caption, notes=notes, panels=[panel])


def scores(analysis: ModelAnalysis, rows: Predicted, output: int) -> Plot:
    names, notes = analysis.class_names, _notes(rows)
    values, signs = rows.scores[:, output], np.sign(rows.actual[:, output] - 0.5)
    binary, known = rows.scores.shape[1] == 1, np.isfinite(values)
    edges = np.histogram_bin_edges(np.append(values[known], [-1, 1]), _BINS)
    groups = {-1: names[0], 1: names[1]} if binary else {-1: "another class", 1: names[output]}
    series = [
        Series(
            name=f"actually {name}",
            kind="region",
            x=np.repeat(edges, 2).tolist(),
            y=[0, *np.repeat(np.histogram(values[signs == sign], edges)[0], 2).tolist(), 0],
        )
        for sign, name in groups.items()
    ]
    panel = Panel(
        title="Scores by actual class",
        x=Axis(label=analysis.fitted_name(output).removeprefix("the ")),
        y=Axis(label=rows.name, scale="count"),
        series=series,
        marks=_boundary(analysis) if binary else [],
    )
    caption = (
        "The classifier aims for a high score on rows of the class, and a low one on the rest. It "
        "confuses the two groups where they overlap."
    )
    return Plot(caption=caption, notes=analysis.output_notes(output) + notes, panels=[panel])


def _boundary(analysis: ModelAnalysis) -> list[Mark]:
    """Marks the score at which the label changes, unless every row gets the same one."""
    decision, calibration = analysis.fitted.predictor.decision, analysis.calibration
    assert decision is not None
    with np.errstate(all="ignore"):
        if decision.threshold is not None:
            log_odds = logit(decision.threshold) * (1 if decision.positive else -1)
        else:
            weights = np.ones(2) if decision.class_weights is None else decision.class_weights
            log_odds = np.log(weights[0] / weights[1])
        score = (log_odds - np.diff(calibration["shifts"])[0]) / (2 * calibration["slope"])
    score = 0.0 if decision.by_scores else score
    return [Mark(name="the boundary", x=score)] if np.isfinite(score) else []


def _notes(rows: Predicted) -> list[str]:
    unknown = int(np.count_nonzero(rows.classes < 0))
    if unknown == len(rows.actual):
        raise not_applicable("None of these rows is of a class that training saw. Use `rows=cv`.")
    left_out = [f"It leaves out {counted(unknown, 'row')} of classes that training never saw."]
    return sample_notes(len(rows.actual), rows.count, rows.name) + left_out * bool(unknown)
