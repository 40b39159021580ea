"""Plots actual against expected values in groups of rows, since one count says little alone."""

import numpy as np

from api_schemas.plots import Axis, Panel, Series
from service.analysis.held_out import Predicted, quantile_groups
from service.analysis.model_analysis import ModelAnalysis
from service.wording import shortened

CAPTION = (
    "The rows are grouped by their prediction, from the lowest to the highest. The model fits a "
    "group well if its expected value lies in or near the band around the actual one."
)


def actual_against_expected(analysis: ModelAnalysis, rows: Predicted) -> Panel:
    """With an exposure, the groups hold equal amounts of it, and the values are rates."""
    target, (actual, expected) = analysis.data.target, analysis.actual_and_expected(rows)
    weights, exposures = rows.relative_weights, np.ones(len(actual))
    label = "events per row" if target.is_survival else f"mean {shortened(target.names[0], 30)}"
    if target.exposure:
        exposures = analysis.data.table.column(target.exposure).to_numpy()[rows.places]
        label = f"{shortened(target.names[0], 20)} per unit of {shortened(target.exposure, 16)}"
    groups = quantile_groups(rows.scores[:, 0] - np.log(exposures), weights * exposures)
    sizes, actuals, expecteds, squares = (
        np.bincount(groups, weights * values)
        for values in (exposures, actual, expected, weights * (actual - expected) ** 2)
    )
    x, se = list(range(1, len(sizes) + 1)), (np.sqrt(squares) / sizes).tolist()
    return Panel(
        title="Actual against expected",
        x=Axis(label=f"group of {rows.name} (higher prediction →)", scale="count"),
        y=Axis(label=label),
        series=[
            Series(name="actual ± 1 standard error", x=x, y=(actuals / sizes).tolist(), se=se),
            Series(name="expected", x=x, y=(expecteds / sizes).tolist()),
        ],
    )
