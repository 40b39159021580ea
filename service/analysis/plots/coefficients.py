"""Plots the coefficients of one model, or of several side by side."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from api_schemas.plots import Axis, Panel, Plot, Series
from service.errors import Invalid
from solvers import Floats

_TERMS, _BARS = 20, 60


class ScaledCoefficients(TypedDict):
    """These are the coefficients of one output, each for one standard deviation of its term."""

    terms: list[str]
    values: Floats
    on: str
    notes: list[str]
    has_references: bool


def side_by_side(models: Sequence[tuple[str, ScaledCoefficients]], top: int | None = None) -> Plot:
    first = models[0][1]
    for name, scaled in models:
        if scaled["on"] != first["on"]:
            detail = (
                f"The coefficients of {models[0][0]} are for {first['on']} and those of {name} "
                f"for {scaled['on']}. Compare models of one target, with one transform."
            )
            raise Invalid("plot_not_applicable", detail)
    terms = list(dict.fromkeys(term for _, scaled in models for term in scaled["terms"]))
    places = {term: place for place, term in enumerate(terms)}
    values = np.full((len(models), len(terms)), np.nan)
    for row, (_, scaled) in zip(values, models, strict=True):
        row[[places[term] for term in scaled["terms"]]] = scaled["values"]
    # Each model is scaled apart, so that one with huge coefficients does not choose all the terms.
    sizes = np.abs(np.nan_to_num(values))
    sizes = (sizes / sizes.max(axis=1, keepdims=True, initial=1e-300)).sum(axis=0)
    if not sizes.any():
        raise Invalid(
            "plot_not_applicable", "Every coefficient is zero, so there is nothing to draw."
        )
    most, used = top or min(_TERMS, _BARS // len(models)), int(np.count_nonzero(sizes))
    shown = np.argsort(-sizes, kind="stable")[: most if len(terms) <= most else min(most, used)]

    notes = list(first["notes"])
    if len(shown) < len(terms):
        zeros = f", of which {len(terms) - used:,} are zero" * (used < len(terms))
        notes.append(f"These are the {len(shown)} strongest of {len(terms):,} terms{zeros}.")
    if (values[:, shown] == 0).any():
        notes.append("A ring marks a coefficient of exactly zero.")
    if len({scaled["has_references"] for _, scaled in models}) > 1:
        notes.append(
            "Only the unpenalised models measure a category's levels from a reference level."
        )
    panel = Panel(
        title="Coefficients",
        x=Axis(label="effect of one standard deviation"),
        y=Axis(label="", categories=[terms[place] for place in shown]),
        series=[
            Series(name=name, kind="bars", x=row[shown].tolist(), y=list(range(len(shown))))
            for row, (name, _) in zip(values, models, strict=True)
        ],
    )
    caption = (
        f"Each bar shows how {first['on']} changes when a term rises by one standard deviation and "
        "the others stay as they are."
    )
    return Plot(caption=caption, notes=notes, panels=[panel])
