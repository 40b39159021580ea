"""Tabulates a model's effects, as `/effects` answers them."""

from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from api_schemas.effects import Effect, EffectsQuery, ModelEffects
from api_schemas.metrics import finite
from service.analysis.effects.bands import band_of
from service.analysis.effects.decomposition import Component, Decomposition
from service.analysis.effects.grids import Grid, grid_of, written
from service.analysis.effects.products import products_of
from service.analysis.model_analysis import ModelAnalysis
from service.limits import Limits
from service.model.batches import loaders, stacked
from service.model.state import State
from service.tables.table import Table
from service.terms.categorical import MISSING_LABEL
from service.terms.inputs import Inputs
from service.terms.survey import sample_of
from service.training.fitted import load_fitted
from solvers import Floats, Indices, Mask

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 1000, 100_000, 8_000_000


def derive_effects(
    table: Table, description: dict[str, Any], state: State, query: EffectsQuery, limits: Limits
) -> bytes:
    analysis = ModelAnalysis(load_fitted(table, description, state), limits)
    with analysis.data.solving(), np.errstate(all="ignore"):
        return effects_of(analysis, query).model_dump_json().encode()


def effects_of(analysis: ModelAnalysis, query: EffectsQuery) -> ModelEffects:
    output, predictor = analysis.output(query.output), analysis.fitted.predictor
    coefficients, band = predictor.coefficients[output], band_of(analysis, output)
    inputs, weights = _sampled_inputs(analysis)
    kept = _candidate_terms(analysis, output, query.top)
    parts = Decomposition(list(products_of(predictor, kept.__getitem__)), inputs, weights)
    importance = {each: parts.importance(each, coefficients) for each in parts.components}
    shown = sorted(importance, key=lambda each: -importance[each])[: query.top]
    grids = [[grid_of(each, v, parts.values[v]) for v in each.variables] for each in shown]

    def estimates(component: Component, grids: list[Grid]) -> list[dict[str, float | None]]:
        axes = [axis.ravel() for axis in np.meshgrid(*(g.values for g in grids), indexing="ij")]
        if _is_curve(grids):
            axes = [np.append(axes[0], np.nan)]
        values = dict(zip(component.variables, axes, strict=True))
        effects = parts.effects(component, values, coefficients[:, None])[:, 0] + 0.0
        reach = band.half_widths(parts, component, values, query.level) if band else np.nan
        rows = np.column_stack([effects, effects - reach, effects + reach]).tolist()
        return [dict(zip(("effect", "lower", "upper"), map(finite, r), strict=True)) for r in rows]

    effects = [
        Effect(
            name=each.name,
            features=[variable.name for variable in each.variables],
            importance=finite(importance[each]),
            **_shaped(axes, estimates(each, axes), counts),
        )
        for each, axes, counts in zip(shown, grids, _row_counts(analysis, grids), strict=True)
    ]
    return ModelEffects(
        output=analysis.data.target.outputs[output],
        scale=analysis.fitted_name(output),
        baseline=finite(weights @ predictor.scores(inputs)[:, output]),
        level=query.level,
        band=band and band.method,
        effects=effects,
        omitted=len(importance) - len(shown) + int(np.count_nonzero(~kept)),
    )


def _candidate_terms(analysis: ModelAnalysis, output: int, top: int) -> Mask:
    """Marks the numbers' terms, less the straight lines that cannot be among the `top`."""
    encoding = analysis.data.encoding
    count, uses = encoding.numeric_terms, Counter(n for f in encoding.term_features for n in f)
    kept = np.array([len(f) > 1 or uses[f[0]] > 1 for f in encoding.term_features[:count]], bool)
    sizes = np.abs(analysis.scaled_coefficients[output, :count])
    kept[np.argsort(np.where(kept, np.inf, -sizes), kind="stable")[:top]] = True
    return kept


def _sampled_inputs(analysis: ModelAnalysis) -> tuple[Inputs, Floats]:
    """Gives some training rows, with weights that add up to 1."""
    data, train = analysis.data, analysis.data.selection.train
    most = int(np.clip(_MOST_CELLS // max(data.encoding.row_values, 1), _FEWEST_ROWS, _MOST_ROWS))
    rows = sample_of(train, most)
    batches = [load().inputs for load in loaders(analysis.fitted.predictor, data.table, rows)]
    weights = data.column(data.spec.weight, rows) if data.spec.weight else np.ones(rows.sum())
    return stacked(batches), (scaled := weights / weights.max()) / scaled.sum()


def _row_counts(analysis: ModelAnalysis, grids: Sequence[list[Grid]]) -> list[Indices]:
    """Counts all the training rows in the bins of each effect."""
    data = analysis.data
    counts = [np.zeros([grid.bins + 1 for grid in axes], int) for axes in grids]
    for load in loaders(analysis.fitted.predictor, data.table, data.selection.train):
        inputs = load().inputs
        for table, axes in zip(counts, grids, strict=True):
            np.add.at(table, tuple(grid.bin_of(grid.variable.values(inputs)) for grid in axes), 1)
    return counts


def _is_curve(grids: list[Grid]) -> bool:
    return len(grids) == 1 and grids[0].edges is not None


def _shaped(grids: list[Grid], estimates: list[dict[str, Any]], counts: Indices) -> dict[str, Any]:
    """Gives the fields of an `Effect` that depend on its kind."""
    first = grids[0]
    if len(grids) == 2:
        cells = zip(
            product(first.labels, grids[1].labels), estimates, counts[:-1, :-1].flat, strict=True
        )
        return {
            "kind": "pair",
            "cells": [{"x": x, "y": y, "rows": n, **e} for (x, y), e, n in cells],
        }
    if first.edges is None:
        levels = zip(first.labels, estimates, counts[:-1], strict=True)
        return {
            "kind": first.variable.kind,
            "levels": [{"level": x, "rows": n, **e} for x, e, n in levels],
        }
    missing = {"level": MISSING_LABEL, "rows": counts[-1], **estimates.pop()}
    return {
        "kind": "curve",
        "points": [{"x": x, **e} for x, e in zip(first.labels, estimates, strict=True)],
        "density": {"edges": written(first.variable, first.edges), "rows": counts[:-1].tolist()},
        "missing": missing if counts[-1] else None,
    }
