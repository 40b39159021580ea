"""Plots the survival that a Cox model predicts, beside what was observed."""

import numpy as np

from api_schemas.plots import Axis, Panel, Plot, PlotOptions, Series
from service.analysis.held_out import quantile_groups
from service.analysis.model_analysis import ModelAnalysis
from service.analysis.sample import sample_notes
from service.model.concordance import concordance
from service.terms.survey import random_mask
from service.wording import figure, shortened
from solvers import Floats

_TIMES, _AVERAGED_ROWS = 150, 5000
_GROUPS = (["all rows"], ["low risk", "high risk"], ["low risk", "medium risk", "high risk"])


def survival(analysis: ModelAnalysis, options: PlotOptions) -> Plot:
    rows, predictor = analysis.rows(options.rows), analysis.fitted.predictor
    assert rows.events is not None
    times, weights = rows.actual[:, 0], rows.relative_weights
    groups = quantile_groups(rows.scores[:, 0], weights, len(_GROUPS))
    observed, predicted = [], []
    for group, name in enumerate(_GROUPS[groups.max()]):
        members = np.flatnonzero(groups == group)
        steps, surviving = _kaplan_meier(times[members], rows.events[members], weights[members])
        x, y = np.repeat(steps, 2)[1:], np.repeat(surviving, 2)[:-1]
        observed.append(Series(name=name, x=x.tolist(), y=y.tolist()))
        members = members[random_mask(len(members), _AVERAGED_ROWS)]
        means = np.average(predictor.survival(rows.scores[members], steps), 0, weights[members])
        predicted.append(Series(name="predicted", role="guide", x=steps.tolist(), y=means.tolist()))
    panel = Panel(
        title="Survival by predicted risk",
        x=Axis(label=shortened(analysis.data.target.names[0], 40)),
        y=Axis(label="fraction with no event yet"),
        series=observed + predicted,
    )
    caption = (
        "The rows are grouped by their predicted hazard. Each coloured line is a group's observed "
        "survival, by Kaplan and Meier's method, and the black line beside it is the model's. The "
        "further apart the groups lie, the better the model ranks them."
    )
    notes = sample_notes(len(times), rows.count, rows.name)
    if (ranked := concordance(times, rows.events, rows.scores[:, 0], weights)) is not None:
        notes.append(f"The concordance of these {rows.name} is {figure(ranked)}.")
    return Plot(caption=caption, notes=notes, panels=[panel])


def _kaplan_meier(times: Floats, events: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Gives times from 0 to the last that was observed, and the survival just after each."""
    steps, places = np.unique(times, return_inverse=True)
    at_risk = np.bincount(places, weights)[::-1].cumsum()[::-1]
    surviving = np.cumprod(1 - np.bincount(places, weights * events) / at_risk)
    kept = np.unique(np.linspace(0, len(steps) - 1, _TIMES).round().astype(int))
    return np.append(0, steps[kept]), np.append(1, surviving[kept])
