"""Plots how well a classifier ranks rows, and whether its probabilities can be believed.

Each line sets one class against the rest.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_softmax

from api_schemas.plots import Axis, Mark, Panel, Plot, PlotOptions, Series
from service.analysis.held_out import quantile_groups
from service.analysis.model_analysis import ModelAnalysis, not_applicable
from service.analysis.sample import sample_notes
from service.model.decision import class_scores
from service.wording import figure, shortened
from solvers import Floats, Mask

_CLASSES, _POINTS = 8, 300


@dataclass(frozen=True)
class _OneClass:
    name: str
    members: Mask  # the rows that are of the class
    chosen: Mask  # the rows that the model gives its label
    scores: Floats  # what the AUC of the metrics ranks by
    probabilities: Floats
    weights: Floats  # They add up to 1.

    @property
    def base_rate(self) -> float:
        return float(self.weights[self.members].sum())

    @cached_property
    def above(self) -> tuple[Floats, Floats]:
        """The members and the other rows have these weights from each distinct score upwards."""
        places = np.unique(-self.scores, return_inverse=True)[1]
        hits, misses = (
            np.bincount(places, self.weights * side).cumsum()
            for side in (self.members, ~self.members)
        )
        return hits, misses

    def weight(self, rows: Mask) -> float:
        return float(self.weights[rows].sum())

    def line(self, x: Floats, y: Floats, summary: str = "") -> Series:
        """Keeps points that are evenly spaced along the line, so that its corners stay."""
        length = np.append(0, np.cumsum(abs(np.diff(x)) + abs(np.diff(y)) / y.max()))
        kept = np.unique(length.searchsorted(np.linspace(0, length[-1], _POINTS)))
        kept = kept if len(x) > _POINTS else np.arange(len(x))
        name = f"{shortened(self.name, 16)} ({summary})" if summary else self.name
        return Series(name=name, x=x[kept].tolist(), y=y[kept].tolist())


def roc(analysis: ModelAnalysis, options: PlotOptions) -> Plot:
    classes, notes = _classes(analysis, options)
    series = []
    for each in classes:
        y, x = (np.append(0, side / side[-1]) for side in each.above)
        series.append(each.line(x, y, f"AUC {figure(np.trapezoid(y, x))}"))
    if len(classes) == 1:
        false_rate = each.weight(each.chosen & ~each.members) / each.weight(~each.members)
        series.append(_labels(false_rate, each.weight(each.chosen & each.members) / each.base_rate))
    series.append(Series(name="chance", role="guide", x=[0, 1], y=[0, 1]))
    x_axis, y_axis = Axis(label="false positive rate"), Axis(label="true positive rate (recall)")
    caption = (
        "As the threshold falls, the model finds more of the class, and raises more false alarms. "
        "The nearer a line comes to the top left corner, the better the model ranks the rows."
    )
    panel = Panel(title="ROC curve", x=x_axis, y=y_axis, series=series)
    return Plot(caption=caption, notes=notes, panels=[panel])


def precision_recall(analysis: ModelAnalysis, options: PlotOptions) -> Plot:
    classes, notes = _classes(analysis, options)
    series, marks = [], []
    for each in classes:
        hits, misses = each.above
        recall, precision = np.append(0, hits / hits[-1]), hits / (hits + misses)
        summary = f"AP {figure(float(np.diff(recall) @ precision))}"
        series.append(each.line(recall, np.append(precision[0], precision), summary))
    if len(classes) == 1:
        marks.append(Mark(name="chance (the base rate)", y=each.base_rate))
        if each.chosen.any():
            found = each.weight(each.chosen & each.members)
            series.append(_labels(found / each.base_rate, found / each.weight(each.chosen)))
    caption = (
        "Recall is how much of the class the model finds, and precision is how often it is right "
        "when it names the class. A lower threshold trades precision for recall. AP is the "
        "average precision."
    )
    x, y = Axis(label="recall"), Axis(label="precision")
    panel = Panel(title="Precision and recall", x=x, y=y, series=series, marks=marks)
    return Plot(caption=caption, notes=notes, panels=[panel])


def calibration(analysis: ModelAnalysis, options: PlotOptions) -> Plot:
    classes, notes = _classes(analysis, options)
    series, top = [], 0.0
    for each in classes:
        groups = quantile_groups(each.probabilities, each.weights)
        totals = np.bincount(groups, each.weights)
        predicted, actual, variance = (
            np.bincount(groups, each.weights * values) / totals
            for values in (
                each.probabilities,
                each.members,
                each.weights * each.probabilities * (1 - each.probabilities),
            )
        )
        se = np.sqrt(variance / totals).tolist() if len(classes) == 1 else None
        series.append(Series(name=each.name, x=predicted.tolist(), y=actual.tolist(), se=se))
        top = max(top, predicted.max(), actual.max())
    series.append(Series(name="perfect calibration", role="guide", x=[0, top], y=[0, top]))
    caption = (
        "The rows are grouped by their predicted probability, and each dot shows how many of a "
        "group were really of the class. Probabilities can be believed where the dots follow the "
        "diagonal."
    )
    notes += ["The band is one standard error."] * (len(classes) == 1)
    x, y = Axis(label="predicted probability"), Axis(label="actual rate")
    panel = Panel(title="Calibration", x=x, y=y, series=series)
    return Plot(caption=caption, notes=notes, panels=[panel])


def lift(analysis: ModelAnalysis, options: PlotOptions) -> Plot:
    classes, notes = _classes(analysis, options)
    # A few top rows would give a noisy lift, so it starts at a twentieth of them.
    taken, series = np.linspace(0.05, 1, 96), []
    for each in classes:
        hits, misses = (np.append(0, side) for side in each.above)
        found = np.interp(taken, hits + misses, hits / hits[-1])
        series.append(each.line(taken, found / taken))
    caption = (
        "The rows are taken in order, the likeliest first. A lift of 3 at 0.1 means that the top "
        "tenth holds three times as much of the class as a random tenth would."
    )
    x, y = Axis(label="fraction of the rows taken"), Axis(label="lift")
    panel = Panel(title="Lift", x=x, y=y, series=series, marks=[Mark(name="chance", y=1)])
    return Plot(caption=caption, notes=notes, panels=[panel])


def _labels(x: float, y: float) -> Series:
    return Series(name="the model's labels", kind="points", role="guide", x=[x], y=[y])


def _classes(analysis: ModelAnalysis, options: PlotOptions) -> tuple[list[_OneClass], list[str]]:
    """Gives the class that was asked for, or else the positive one, or else the commonest few."""
    rows, names = analysis.rows(options.rows), analysis.class_names
    actual = rows.classes
    sizes = np.bincount(actual[actual >= 0], minlength=len(names))
    if options.output is not None or len(names) == 2:
        places = np.array([analysis.class_index(options.output)])
    else:
        places = np.sort(np.argsort(-sizes, kind="stable")[:_CLASSES])
    places = places[(sizes[places] > 0) & (sizes[places] < len(actual))]
    if not len(places):
        raise not_applicable(
            f"This plot needs rows both of the class and of others, and the {rows.name} lack one "
            "kind. Choose other `rows`."
        )
    scores, probabilities = class_scores(rows.scores), analysis.probabilities(rows.scores)
    if analysis.data.target.link == "softmax":  # A score means nothing without the others.
        scores = log_softmax(scores, axis=1)
    chosen, weights = analysis.predicted_classes(rows.scores), rows.relative_weights
    classes = [
        _OneClass(names[k], actual == k, chosen == k, scores[:, k], probabilities[:, k], weights)
        for k in places
    ]
    notes = sample_notes(len(actual), rows.count, rows.name) or [f"This uses the {rows.name}."]
    if 1 < len(classes) < len(names):
        notes.append(
            f"It shows {len(classes)} of the {len(names):,} classes. Set `output` to see another."
        )
    return classes, notes
