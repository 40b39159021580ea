"""Learns what prediction intervals need: a sample of the training rows, with held-out errors."""

from typing import Any

import numpy as np
from scipy import special

from api_schemas.options import CrossValidation
from service.errors import Invalid
from service.model.intervals.bands import band_edges
from service.model.intervals.leverage import leverages, theory_state
from service.model.intervals.masking import errors_without
from service.model.intervals.widths import standardised_sizes
from service.model.predictor import Predictor
from service.model.state import State
from service.tables.table import Table
from service.terms.survey import sample_of
from service.training.data import is_plain_ols
from service.training.fitted import Fitted, load_fitted
from service.training.row_predictions import held_out_scores, scored_batches
from service.training.selection import narrowed
from solvers import Floats, Folds, Indices, Mask, plan_for, sampling_of

_FEWEST_ROWS, _MOST_ROWS, _CELLS = 500, 20_000, 2**22
_FOLDS, _ROWS_FOR_BANDS = 10, 40
_SLIGHT = 0.02  # of the error's variance
_CHANCE, _NOTABLE = 0.001, 0.015


def derive_intervals(
    table: Table, description: dict[str, Any], state: State, params: None = None
) -> State:
    with np.errstate(all="ignore"):
        return _learn(load_fitted(table, description, state))


def _learn(fitted: Fitted) -> State:
    data, predictor = fitted.data, fitted.predictor
    theory = _theory(fitted)
    out_of_sample = None if theory else _out_of_fold(fitted)
    usable = np.ones(data.rows.count, bool)
    if out_of_sample is not None:
        usable = ~np.isnan(out_of_sample[:, 0])  # The earliest span of time is never held out.
    columns = _numbers_in_use(predictor)
    width = len(columns) + len(data.encoding.categories) + 4 * len(predictor.base)
    width += theory["root"].shape[1] // 4 if theory else 0
    most = int(np.clip(_CELLS // width, _FEWEST_ROWS, _MOST_ROWS))
    chosen = sample_of(usable, most)

    state = _sample(fitted, narrowed(data.selection.train, chosen), columns, theory)
    actual, offsets = state.pop("actual"), state.pop("offsets")
    # Least squares' own fit is independent of its residuals, so it can sort them into bands.
    predictions = state["fitted"] if out_of_sample is None else out_of_sample[chosen] + offsets
    if data.target.family:
        state |= {"actual": actual, "counts": bool(data.target.fields[0].integer)}
    if data.target.link == "log":
        # A target of 0 has no logarithm, so the link's tangent at the prediction stands for it.
        actual = predictions + actual * np.exp(-predictions.clip(-300)) - 1
    else:
        actual = data.target.forward(actual)
    state |= {
        "residuals": actual - state["fitted"],
        "method": "exact" if theory else "conformal",
        "theory": theory,
        "columns": columns,
        "sparse_variances": _sparse_variances(fitted),
        "shares": state["weights"] / fitted.fit.summary.weight,
        "predictions": predictions,
        "held_out": None if theory else actual - predictions,
    }
    state["telling_gaps"] = _influential_gaps(predictor, state)
    state["gaussian"] = _gaussian(predictor, state)
    return state


def _theory(fitted: Fitted) -> State | None:
    data = fitted.data
    if not is_plain_ols(data.spec) or plan_for(data.rows, data.config).layout == "sparse":
        return None
    with data.solving():
        sampling = sampling_of(data.rows, data.config, fitted.fit)
    if sampling.residual_df < 1:
        detail = "The model has as many terms as rows, so its noise is unknown. Add rows."
        raise Invalid("too_few_rows", detail)
    return theory_state(fitted.predictor, sampling)


def _out_of_fold(fitted: Fitted) -> Floats:
    """Scores by folds, since a leave-one-out prediction moves against its own row's error."""
    data = fitted.data
    validation = data.validation_or_default
    if not isinstance(validation, Folds) and data.rows.count >= _ROWS_FOR_BANDS:
        validation = data.validation_by(CrossValidation(folds=_FOLDS))
    return held_out_scores(fitted, folds=validation)


def _numbers_in_use(predictor: Predictor) -> Indices:
    encoding = predictor.encoding
    if encoding.transforms_numbers:
        return np.arange(len(encoding.numeric))
    return np.flatnonzero(predictor.coefficients[:, : encoding.dense_terms].any(axis=0))


def _sparse_variances(fitted: Fitted) -> Floats:
    """Returns the variance that each sparse number adds to each output."""
    encoding, fit = fitted.data.encoding, fitted.fit
    terms = slice(encoding.dense_terms, encoding.numeric_terms)
    return np.square(fit.coefficients[:, terms] * fit.summary.deviations[terms]).T


def _sample(fitted: Fitted, rows: Mask, columns: Indices, theory: State | None) -> State:
    predictor, target = fitted.predictor, fitted.data.target
    pieces = []
    for batch, scores in scored_batches(fitted, rows, theory["root"].shape[1] if theory else 0):
        assert batch.actual is not None
        weights = np.ones(len(scores)) if batch.weights is None else batch.weights
        piece = {
            "numbers": batch.inputs.numbers[:, columns],
            "codes": batch.inputs.codes,
            "fitted": scores,
            "actual": target.values(batch.actual),
            "offsets": np.zeros((len(scores), 1)) if batch.offsets is None else batch.offsets,
            "weights": weights,
            "leverages": weights * (leverages(predictor, theory, batch.inputs) if theory else 0),
        }
        if predictor.encoding.clock_dates:
            minutes, shape = batch.inputs.utc_offsets, batch.inputs.numbers.shape
            piece["utc_offsets"] = np.zeros(shape, np.int16) if minutes is None else minutes
        pieces.append(piece)
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def _influential_gaps(predictor: Predictor, state: State) -> Indices:
    """Finds the numbers that some rows lack, and whose lack adds more than slightly to an error."""
    places = np.flatnonzero(np.isnan(state["numbers"]).any(axis=0))
    if predictor.encoding.transforms_numbers:
        return places
    terms = state["columns"][places]
    spreads = np.mean(np.nan_to_num(state["numbers"][:, places] - predictor.means[terms]) ** 2, 0)
    added = spreads * predictor.coefficients[:, terms] ** 2
    noise = np.mean(np.square(state["residuals"]), axis=0)
    return places[(added > _SLIGHT * noise[:, None]).any(axis=0)]


def _gaussian(predictor: Predictor, state: State) -> Mask:
    """Says for each output whether the residuals of least squares agree with Student's t.

    If they do, the chance of a smaller one is uniform, with a mean of ½ in each fifth of the
    predictions. Heavy tails and unequal variances both move those means. Koenker's test is
    quicker to see a variance that rises or falls steadily.
    """
    agrees = np.full(len(predictor.base), state["theory"] is not None)
    if not agrees.any():
        return agrees
    no_gaps = np.zeros(len(state["columns"]) + state["codes"].shape[1], bool)
    found = errors_without(predictor, state, no_gaps, 0)
    rows = np.flatnonzero(found.weights)
    if len(rows) < _ROWS_FOR_BANDS:
        return agrees
    sizes = standardised_sizes(state, found)[rows]
    excess = special.erf(sizes / np.sqrt(2)) - 0.5
    for output, predictions in enumerate(found.predictions[rows].T):
        fifths = band_edges(predictions, 5).searchsorted(predictions)
        counts = np.bincount(fifths)
        means = np.bincount(fifths, excess[:, output]) / counts
        chance = special.chdtrc(len(counts), 12 * counts @ means**2)
        trend = np.corrcoef(fifths, sizes[:, output] ** 2)[0, 1] if len(counts) > 1 else 0.0
        uneven = chance < _CHANCE or special.chdtrc(1, len(rows) * trend**2) < _CHANCE
        agrees[output] = not (uneven and np.abs(means).max() > _NOTABLE)
    return agrees
