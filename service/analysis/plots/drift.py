"""Plots how served rows differ from the training rows."""

from api_schemas.drift import DistributionDrift, Drift, Shift
from api_schemas.plots import Axis, Panel, Plot, Series
from service.errors import Invalid
from service.wording import counted

_MOST_FEATURES = 15


def drift_plot(drift: Drift) -> Plot:
    if not drift.rows:
        detail = (
            "The model has served no rows in this period. Predict some, or give an earlier `since`."
        )
        raise Invalid("plot_not_applicable", detail)
    features = sorted(
        drift.features.items(), key=lambda item: (item[1].drifted, item[1].psi), reverse=True
    )[:_MOST_FEATURES]
    parts: list[tuple[str, DistributionDrift]] = [*features, ("(predictions)", drift.predictions)]
    names = [f"▲ {name}" if part.drifted else name for name, part in parts]
    name, worst = parts[0]
    shares = {
        "training": [100 * each.training_share for each in worst.bins],
        "served": [100 * each.share for each in worst.bins],
    }
    shifts = {"shift": [_largest(part.shift) for _, part in parts]}
    panels = [
        _bars("Change in distribution", "PSI", names, {"PSI": [part.psi for _, part in parts]}),
        _bars("Shift of the mean prediction", "on the fitted scale", names, shifts),
        _bars(name, "% of rows", [each.label for each in worst.bins], shares),
    ]
    span = f"{drift.since:%Y-%m-%d %H:%M} to {drift.until:%Y-%m-%d %H:%M} UTC"
    notes = [f"The model served {counted(drift.rows, 'row')} from {span}."]
    notes.append("▲ marks a change beyond chance." if drift.drifted else "Nothing has drifted.")
    if len(drift.features) > _MOST_FEATURES:
        notes.append(
            f"These are the {_MOST_FEATURES} most changed of {len(drift.features):,} features."
        )
    if isinstance(drift.predictions.shift, dict):
        notes.append("Each shift is that of the output which moves most.")
    caption = (
        "A feature matters if it has both changed and moved the predictions. The last panel shows "
        "the one that changed most."
    )
    return Plot(caption=caption, notes=notes, panels=panels)


def _bars(title: str, unit: str, labels: list[str], series: dict[str, list[float]]) -> Panel:
    rows = list(range(len(labels)))
    return Panel(
        title=title,
        x=Axis(label=unit),
        y=Axis(label="", categories=labels),
        series=[Series(name=name, kind="bars", x=x, y=rows) for name, x in series.items()],
    )


def _largest(shift: Shift) -> float:
    values = shift.values() if isinstance(shift, dict) else [shift]
    return max((value or 0.0 for value in values), key=abs)
