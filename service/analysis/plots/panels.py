"""Draws one panel of a plot with matplotlib."""

from collections.abc import Callable
from itertools import count
from typing import Any

import matplotlib
import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from api_schemas.plots import Axis, Panel, Series
from service.wording import display_width, figure, shortened

INK, _FAINT = "#1f2328", "#b6bec7"
# After Okabe and Ito, whose colours stay apart for readers who are colour-blind.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5d3a9b", "#7a5230")
_DASHES = ("-", "--", ":", "-.", (0, (6, 1, 1, 1, 1, 1)))
_NAME_WIDTH, _LEGEND_WIDTH = 30, 72

Clean = Callable[[str], str]


def height_of(panel: Panel) -> float:
    """The height is in inches."""
    entries = list({each.name: None for each in panel.series if each.role != "context"})
    entries += [mark.name for mark in panel.marks]
    legend = 0.21 * -(-len(entries) // _legend_columns(entries))
    rows = len(panel.y.categories or [])
    if panel.series[0].kind == "bars":
        return 1.1 + legend + rows * (0.13 + 0.08 * len(panel.series))
    return 4.3 + legend if panel.square else max(3.5, 1.4 + 0.27 * rows) + legend


def draw_panel(subfigure: SubFigure, panel: Panel, clean: Clean) -> None:
    axes = subfigure.subplots()
    axes.set_title(clean(panel.title))
    axes.set(xscale=_scale(panel.x), yscale=_scale(panel.y))
    entries, places = dict[str, Any](), count()
    for series in panel.series:
        place = next(places) if series.role == "main" else 0
        handle = _KINDS[series.kind](axes, series, place, panel)
        if handle is not None and series.role != "context":
            entries[series.name] = handle
    for mark, dashes in zip(panel.marks, _DASHES[1:], strict=False):
        if (at := mark.y if mark.x is None else mark.x) is not None:
            line = axes.axhline if mark.x is None else axes.axvline
            entries[mark.name] = line(at, color=INK, linestyle=dashes, linewidth=1)
    _label(axes.xaxis, panel.x, clean)
    _label(axes.yaxis, panel.y, clean)
    if panel.square:
        axes.set_aspect("equal", "datalim")
        axes.axhline(0, color="#8c959f", linewidth=0.8, zorder=1)
        axes.axvline(0, color="#8c959f", linewidth=0.8, zorder=1)
    if list(entries) not in ([], [panel.y.label]):  # The axis names a lone line.
        # The labels are passed in, since matplotlib would skip any that begin with "_".
        names = [shortened(clean(name), _NAME_WIDTH) for name in entries]
        handles, columns = list(entries.values()), _legend_columns(names)
        subfigure.legend(
            handles,
            names,
            loc="outside lower center",
            ncols=columns,
            columnspacing=1.2,
            handlelength=1.6,
            handletextpad=0.5,
        )


def _line(axes: Axes, series: Series, place: int, panel: Panel) -> Any:
    x, y, colour = _floats(series.x), _floats(series.y), _colour(series, place)
    width, order = {"main": (1.8, 3), "guide": (1.0, 4), "context": (0.7, 2)}[series.role]
    dashes, marker = _DASHES[place // len(_COLOURS)], "o" if 2 < len(x) <= 12 else ""
    [line] = axes.plot(x, y, color=colour, lw=width, ls=dashes, zorder=order, marker=marker, ms=3)
    if panel.y.scale == "log":
        _floor_log_axis(axes, panel)
    if series.se is not None:
        reach = _floats(series.se)
        lower = y - reach if (y < 0).any() else np.maximum(y - reach, 0)
        axes.fill_between(x, lower, y + reach, color=colour, alpha=0.18, lw=0)
    return line


def _floor_log_axis(axes: Axes, panel: Panel) -> None:
    """A line that falls to nearly zero would otherwise squeeze the first against the top."""
    values = [_floats(series.y) for series in panel.series]
    lead, every = (y[np.isfinite(y) & (y > 0)] for y in (values[0], np.concatenate(values)))
    axes.set_ylim(max(every.min(), lead.min() / 100) / 1.5, every.max() * 2)


def _points(axes: Axes, series: Series, place: int, panel: Panel) -> Any:
    dots = len(series.x)
    alone = dots == 1 or series.role == "guide"
    size, alpha = (8, 1.0) if alone else (4.5, 0.7) if dots <= 400 else (3, 0.4)
    x, y, colour = _floats(series.x), _floats(series.y), _colour(series, place)
    order = 4 if alone else 2
    return axes.plot(x, y, "o", color=colour, ms=size, alpha=alpha, mew=0, zorder=order)[0]


def _region(axes: Axes, series: Series, place: int, panel: Panel) -> Any:
    colour = _colour(series, place)
    x, y = _floats(series.x), _floats(series.y)
    return axes.fill(x, y, facecolor=(colour, 0.3), edgecolor=colour, zorder=2)[0]


def _bars(axes: Axes, series: Series, place: int, panel: Panel) -> Any:
    thickness, colour = 0.76 / len(panel.series), _colour(series, place)
    x, y = _floats(series.x), _floats(series.y) - 0.38 + (place + 0.5) * thickness
    axes.use_sticky_edges = False
    axes.axvline(0, color="#8c959f", linewidth=0.8)
    axes.plot(x[x == 0], y[x == 0], "o", color=colour, mfc="white", ms=4)
    whiskers = None if series.se is None else _floats(series.se)
    bars = axes.barh(y, np.nan_to_num(x), thickness, color=colour, xerr=whiskers, ecolor=INK)
    return bars if len(panel.series) > 1 else None


def _cells(axes: Axes, series: Series, place: int, panel: Panel) -> None:
    size = len(panel.x.categories or [])
    counts = np.reshape(series.counts or [], (size, size))
    fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    edges = np.arange(size + 1) - 0.5
    axes.pcolormesh(edges, edges, fractions, cmap=matplotlib.colormaps["Blues"], vmin=0, vmax=1.15)
    points = min(11, 330 / size / len(f"{counts.max():,}"))
    for (row, column), rows in np.ndenumerate(counts):
        if rows or size <= 4:
            colour = "white" if fractions[row, column] > 0.6 else INK
            axes.text(column, row, f"{rows:,}", ha="center", va="center", color=colour, size=points)


def _heat(axes: Axes, series: Series, place: int, panel: Panel) -> None:
    across, down = len(panel.x.categories or []), len(panel.y.categories or [])
    values = np.where(series.counts or [], _floats(series.values or []), np.nan)
    reach = np.nanmax(abs(values), initial=0) or 1
    grid = np.arange(across + 1) - 0.5, np.arange(down + 1) - 0.5, values.reshape(across, down).T
    mesh = axes.pcolormesh(*grid, cmap="RdBu", vmin=-reach, vmax=reach)
    axes.set_facecolor("#d0d7de")
    bar = axes.figure.colorbar(mesh, ax=axes, format=ticker.FuncFormatter(lambda at, _: figure(at)))
    assert bar.solids is not None
    bar.solids.set(rasterized=False, edgecolor="face")


def _density(axes: Axes, series: Series, place: int, panel: Panel) -> None:
    y = _floats(series.y)
    along_bottom = axes.get_xaxis_transform()
    axes.fill(
        _floats(series.x), 0.2 * y / y.max(), color=_FAINT, alpha=0.6, lw=0, transform=along_bottom
    )


_KINDS: dict[str, Callable[[Axes, Series, int, Panel], Any]] = {
    "line": _line,
    "points": _points,
    "region": _region,
    "bars": _bars,
    "cells": _cells,
    "heat": _heat,
    "density": _density,
}


def _label(side: Any, axis: Axis, clean: Clean) -> None:
    side.set_label_text(shortened(clean(axis.label), 52))
    if axis.categories is not None:
        upright = side.axis_name == "y"
        names = [shortened(clean(name), _NAME_WIDTH if upright else 18) for name in axis.categories]
        crowded = not upright and len(names) * (max(map(display_width, names)) + 1) > 44
        slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        if crowded and len(names) > 16:  # Slanted names would overlap.
            slant = {"rotation": 90, "size": 8}
        side.set_ticks(range(len(names)), names, color=INK, **slant)
        side.set_tick_params(length=0)
        if upright:
            side.axes.set_ylim(len(names) - 0.5, -0.5)
        return
    side.grid(True)
    low, high = sorted(side.get_view_interval())
    side.set_minor_locator(ticker.NullLocator())
    if axis.scale == "date":
        side.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))
        side.set_major_formatter(dates.ConciseDateFormatter(locator))
        return
    if axis.scale == "log" and high > 3 * low:
        steps = (1.0,) if high > 300 * low else (1.0, 2.0, 5.0)
        side.set_major_locator(ticker.LogLocator(subs=steps, numticks=7))
        side.set_major_formatter(lambda value, _: figure(value, plain_below=1e6))
        return
    whole = axis.scale == "count"
    side.set_major_locator(ticker.MaxNLocator(7, steps=[1, 2, 5, 10], integer=whole))
    # The labels need enough digits to tell the ticks apart, however far from zero they lie.
    digits = int(np.clip(np.log10(max(abs(low), abs(high)) / (high - low)) + 4, 4, 15))
    noise = (high - low) * 1e-9
    comma = "" if high < 10_000 else ","  # These may be years.
    side.set_major_formatter(
        lambda at, _: figure(at * (abs(at) > noise), digits).replace(",", comma)
    )


def _legend_columns(names: list[str]) -> int:
    """Gives the most columns that fit. Entries fill one column after another."""
    widths = np.minimum([display_width(name) for name in names], _NAME_WIDTH) + 6
    for columns in range(min(len(names), 5), 1, -1):
        if sum(column.max() for column in np.array_split(widths, columns)) <= _LEGEND_WIDTH:
            return columns
    return 1


def _scale(axis: Axis) -> str:
    return "log" if axis.scale == "log" else "linear"


def _colour(series: Series, place: int) -> str:
    return {"main": _COLOURS[place % len(_COLOURS)], "guide": INK, "context": _FAINT}[series.role]


def _floats(values: list[float | None]) -> np.ndarray:
    return np.array(values, dtype=float)
