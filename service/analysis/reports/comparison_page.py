"""Renders the report on a comparison."""

import json
from typing import NamedTuple

from api_schemas.comparisons import Entry, Gap, Metric, Results
from api_schemas.metrics import ClassifierMetrics
from api_schemas.plots import Axis, Panel, Plot, Series
from service.analysis.reports import pages
from service.analysis.reports.comparison_labels import entry_labels
from service.analysis.reports.comparison_verdict import ERROR_NAMES, is_behind, judge_comparison
from service.wording import named

_SHARED = {"type", "name", "target"}
_MOST_DOTS = 2000


class Row(NamedTuple):
    """The page lists each model with these."""

    label: str
    entry: Entry
    standing: str
    settings: str
    holdout: dict[str, float | None]


def comparison_page(document: bytes, coefficients: str | None) -> dict[str, str]:
    """Both arguments are JSON: the results, and a plot of the leading models' coefficients."""
    results = Results.model_validate_json(document)
    entries, labels = results.models, entry_labels(results.models)
    plots = [fold_errors_plot(results, labels)]
    plots += [Plot.model_validate_json(coefficients)] if coefficients else []
    return pages.render(
        "comparison.html",
        title=f"{len(entries)} models of {named(entries[0].spec.targets)}, compared",
        results=results,
        verdict=judge_comparison(results, labels),
        error_name=ERROR_NAMES[results.metric],
        rows=[
            Row(label, entry, _standing(entry), _settings(entry), _figures(entry, results.metric))
            for label, entry in zip(labels, entries, strict=True)
        ],
        pictures=[pages.picture(plot) for plot in plots],
    )


def _standing(entry: Entry) -> str:
    return "best" if entry.rank == 1 else "clearly worse" if is_behind(entry) else "within chance"


def _settings(entry: Entry) -> str:
    """Says where the spec departs from its type's defaults."""
    given = entry.spec.model_dump(mode="json", exclude=_SHARED, exclude_defaults=True)
    if given.get("family") == "gaussian":
        del given["family"]
    return ", ".join(
        f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in given.items()
    )


def _figures(entry: Entry, metric: Metric) -> dict[str, float | None]:
    if (metrics := entry.score or entry.metrics.holdout) is None:
        return {}
    if isinstance(metrics, ClassifierMetrics):
        return {"Log loss": metrics.log_loss, "AUC": metrics.auc, "Accuracy": metrics.accuracy}
    if metric != "deviance":
        return {"RMSE": metrics.rmse, "Mean absolute error": metrics.mae, "R²": metrics.r2}
    if entry.spec.family_name == "cox":
        return {"Deviance": metrics.deviance, "Concordance": metrics.concordance}
    return {"Deviance explained (D²)": metrics.d2, "Mean absolute error": metrics.mae}


def fold_errors_plot(results: Results, labels: list[str]) -> Plot:
    standings: list[Gap] = [*results.models]
    if results.baseline:
        standings, labels = [*standings, results.baseline], [*labels, "a constant"]
    step = len(standings) * len(standings[0].fold_errors) // _MOST_DOTS + 1
    dots = [
        (error, row) for row, each in enumerate(standings) for error in each.fold_errors[::step]
    ]
    means = [each.error for each in standings]
    known = [error for error in means if error is not None]
    # A logarithmic axis has no place for a fold of zero error.
    wide = bool(known) and max(known) > 30 * min(known) and all(error != 0 for error, _ in dots)
    piece = "fold" if results.cv else "tenth of the rows"
    panel = Panel(
        title="Error on the shared folds" if results.cv else "Error on the shared rows",
        x=Axis(label=ERROR_NAMES[results.metric], scale="log" if wide else "linear"),
        y=Axis(label="", categories=labels),
        series=[
            Series(
                name=f"one {piece}",
                kind="points",
                x=[error for error, _ in dots],
                y=[row for _, row in dots],
            ),
            Series(name="mean", kind="points", role="guide", x=means, y=list(range(len(means)))),
        ],
    )
    unit = "fold" if results.cv else "row"
    caption = (
        f"Some {unit}s are hard for every model, so the ranking compares them {unit} by {unit}. "
        "One can be clearly better than another although their dots overlap."
    )
    return Plot(caption=caption, notes=[], panels=[panel])
