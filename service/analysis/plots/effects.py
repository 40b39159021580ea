"""Plots each effect in a panel of its own: a curve, bars for levels, or a heat map for a pair."""

import re
from collections.abc import Sequence
from datetime import datetime

import numpy as np

from api_schemas.effects import Effect, EffectsQuery, Estimate
from api_schemas.plots import Axis, Mark, Panel, Plot, PlotOptions, Series
from service.analysis.effects.tables import effects_of
from service.analysis.model_analysis import ModelAnalysis, not_applicable
from service.terms.categorical import label
from service.wording import counted, figure, shortened

_PANELS, _LEVELS, _SECONDS_A_DAY = 8, 20, 86_400
_TIME_OF_DAY = re.compile(r"(?<=^\d{4}-\d\d-\d\d)T[\d:]{8}$")
_BANDS = {
    "covariance": "Bands and whiskers are 95% intervals.",
    "bootstrap": "Bands and whiskers cover 95% of bootstrap refits. They omit the penalty's bias.",
    None: "There are no bands, since the model's terms are dependent or it cannot be refitted.",
}


def effects(analysis: ModelAnalysis, options: PlotOptions) -> Plot:
    found = effects_of(analysis, EffectsQuery(output=options.output, top=options.top or _PANELS))
    panels = [_PANEL_OF[each.kind](each) for each in found.effects if each.importance]
    if not panels:
        raise not_applicable("No feature has an effect in this model, so there is nothing to draw.")
    caption = (
        f"Each panel shows how far a feature moves {found.scale} from its average of "
        f"{figure(found.baseline)}. The most important comes first. The grey shape under a curve "
        "shows where the training rows lie."
    )
    if any(each.kind == "pair" for each in found.effects):
        caption += " A heat map shows what a pair adds, and is grey where there are no rows."
    notes = [*analysis.output_notes(analysis.output(options.output)), _BANDS[found.band]]
    if rest := len(found.effects) + found.omitted - len(panels):
        notes.append(f"The plot leaves out {counted(rest, 'other effect')}.")
    return Plot(caption=caption, notes=notes, panels=panels)


def _curve(effect: Effect) -> Panel:
    assert effect.points
    assert effect.density
    x, edges = _numbers([point.x for point in effect.points]), _numbers(effect.density.edges)
    line = Series(name="effect", x=x, y=_values(effect.points), se=_half_widths(effect.points))
    density = Series(
        name="training rows",
        kind="density",
        role="context",
        x=np.repeat(np.array(edges, float), 2).tolist(),
        y=[0, *np.repeat(effect.density.rows, 2).tolist(), 0],
    )
    gaps = effect.missing
    marks = [Mark(name=f"missing ({counted(gaps.rows, 'row')})", y=gaps.effect)] if gaps else []
    is_date = isinstance(effect.points[0].x, str)
    axis = Axis(label=effect.name, scale="date" if is_date else "linear")
    return _panel(effect, axis, Axis(label="effect"), [line, density], marks)


def _levels(effect: Effect) -> Panel:
    assert effect.levels
    commonest = sorted(effect.levels, key=lambda level: -level.rows)[:_LEVELS]
    shown = sorted(commonest, key=lambda level: -(level.effect or 0))
    names = [f"{shortened(level.level, 20)} ({level.rows:,})" for level in shown]
    title = "level (rows)" if len(shown) == len(effect.levels) else f"the {_LEVELS} commonest"
    places = list(range(len(shown)))
    bars = Series(name="effect", kind="bars", x=_values(shown), y=places, se=_half_widths(shown))
    return _panel(effect, Axis(label="effect"), Axis(label=title, categories=names), [bars])


def _cycle(effect: Effect) -> Panel:
    levels = effect.levels or []
    places = list(range(len(levels)))
    line = Series(name="effect", x=places, y=_values(levels), se=_half_widths(levels))
    axis = Axis(label=effect.name, categories=[level.level for level in levels])
    return _panel(effect, axis, Axis(label="effect"), [line])


def _pair(effect: Effect) -> Panel:
    cells = effect.cells or []
    sides = [list(dict.fromkeys(getattr(cell, side) for cell in cells)) for side in "xy"]
    x, y = np.divmod(np.arange(len(cells)), len(sides[1]))
    heat = Series(
        name="effect",
        kind="heat",
        x=x.tolist(),
        y=y.tolist(),
        values=_values(cells),
        counts=[cell.rows for cell in cells],
    )
    across, down = (
        Axis(label=name, categories=_tick_labels(side))
        for name, side in zip(effect.features, sides, strict=True)
    )
    return _panel(effect, across, down, [heat])


def _tick_labels(values: list[float | str]) -> list[str]:
    """Numbers are rounded and dates lose their times, if that still tells them apart."""
    short = [
        _TIME_OF_DAY.sub("", at) if isinstance(at, str) else f"{float(f'{at:.4g}'):g}"
        for at in values
    ]
    return short if len(set(short)) == len(short) else list(map(label, values))


_PANEL_OF = {"curve": _curve, "levels": _levels, "cycle": _cycle, "pair": _pair}


def _panel(
    effect: Effect, x: Axis, y: Axis, series: list[Series], marks: Sequence[Mark] = ()
) -> Panel:
    title = f"{shortened(effect.name, 36)} (importance {figure(effect.importance, 2)})"
    return Panel(title=title, x=x, y=y, series=series, marks=list(marks))


def _values(estimates: Sequence[Estimate]) -> list[float | None]:
    return [each.effect for each in estimates]


def _half_widths(estimates: Sequence[Estimate]) -> list[float | None] | None:
    widths = [
        None if each.lower is None or each.upper is None else (each.upper - each.lower) / 2
        for each in estimates
    ]
    return widths if any(widths) else None


def _numbers(values: Sequence[float | str]) -> list[float | None]:
    """A date becomes its days since 1970."""
    epoch = datetime.fromisoformat("1970-01-01")
    return [
        (datetime.fromisoformat(at) - epoch).total_seconds() / _SECONDS_A_DAY
        if isinstance(at, str)
        else at
        for at in values
    ]
