"""Finds the errors that the calibration rows would have had, had they lacked some features.

This is the missing-data augmentation of Zaffran, Dieuleveut, Josse and Romano (2023), "Conformal
prediction with missing values", with an unseen level treated as a missing one.
"""

from typing import NamedTuple

import numpy as np

from service.model.predictor import Predictor
from service.model.state import State
from service.terms.categorical import UNSEEN
from service.terms.inputs import Inputs
from service.terms.piecewise import PiecewiseSet
from solvers import Floats, Indices, Mask

FEWEST_ALIKE = 30  # rows with a new row's missing values, for only those to be used
EXACTLY_FITTED = 1 - 1e-8  # A row with more leverage has no held-out error.
_OPEN_LEVELS = 5  # With fewer, a category is likely complete, and an unknown value one of them.


class MaskedErrors(NamedTuple):
    """Each array has one entry a calibration row, and those with two axes one an output."""

    predictions: Floats
    errors: Floats
    leverages: Floats  # times the row's weight; 0 for a model that is not plain least squares
    added_variance: Floats  # (outputs,) from the features that are lacking
    weights: Floats  # 0 for a row that is not used for this pattern of missing values


def gaps_in(predictor: Predictor, state: State, inputs: Inputs) -> Mask:
    """Marks each row's unknown values: in the numbers in use, and then in the categories."""
    numbers, categories = predictor.in_use
    missing = np.isnan(inputs.numbers[:, state["columns"]]) & numbers[state["columns"]]
    return np.hstack([missing, (inputs.codes == UNSEEN) & categories])


def errors_without(predictor: Predictor, state: State, gaps: Mask, fewest: float) -> MaskedErrors:
    """`gaps` is one row of `gaps_in`. At least `fewest` rows count, if there are so many."""
    numbers, categories = np.split(gaps, [len(state["columns"])])
    residuals, held_out, hat = state["residuals"], state["held_out"], state["leverages"]
    effects = _number_effects(predictor, state, numbers)
    if predictor.linear.piecewise and gaps.any():
        effects += _piecewise_effects(predictor.linear.piecewise, state, numbers, categories)
    weights, level_hat = np.ones(len(hat)), np.zeros(len(hat))
    if categories.any():
        weights *= 0
    for place in np.flatnonzero(categories).tolist():
        effect, share = _level_effects(predictor, state, place)
        levels = len(predictor.encoding.categories[place].levels)
        is_open = levels >= _OPEN_LEVELS
        # A new level lies further from the average than do those that made the average.
        effects += effect * (levels / (levels - 1) if is_open else 1.0)
        level_hat += share
        # It is also more like the rare levels, above all where one level is the rule.
        commonest = np.bincount(state["codes"][:, place] + 1).max() / len(share)
        rarity = share ** (min(1.0, 0.3 + commonest) if is_open else 0.0)
        weights += rarity / rarity.sum()

    # A row's leverage on its level is removed with that level's effect, not twice.
    if state["theory"] is not None:
        hat = np.maximum(hat - level_hat, 0.0)
        errors = residuals / (1 - np.minimum(hat, EXACTLY_FITTED))[:, None]
    else:
        most = held_out * np.minimum(level_hat, 1.0)[:, None]
        errors = held_out - np.clip(held_out - residuals, np.minimum(most, 0), np.maximum(most, 0))
    usable = hat < EXACTLY_FITTED
    weights *= _alike(state, numbers, usable, max(fewest, FEWEST_ALIKE))
    predictions = state["fitted"] - effects if gaps.any() else state["predictions"]
    # Rounding must not order predictions that the gaps have made equal.
    grain = 1e-9 * np.abs(state["fitted"]).max(axis=0) + np.finfo(float).tiny
    added = np.mean(np.square(effects), axis=0)
    return MaskedErrors(
        np.round(predictions / grain) * grain, errors + effects, hat, added, weights
    )


def _alike(state: State, numbers: Mask, usable: Mask, fewest: float) -> Mask:
    """Chooses the rows that lack the same numbers, or else no other numbers, or else all.

    Only the numbers whose absence matters to the prediction are compared.
    """
    places: Indices = state["telling_gaps"]
    lacking, wanted = np.isnan(state["numbers"][:, places]), numbers[places]
    for rows in ((lacking == wanted).all(axis=1), (lacking <= wanted).all(axis=1)):
        if np.count_nonzero(rows & usable) >= fewest:
            return rows & usable
    return usable


def _number_effects(predictor: Predictor, state: State, lacking: Mask) -> Floats:
    """Returns what the `lacking` numbers add to each row's prediction, beyond their means."""
    linear, numbers = predictor.linear, state["numbers"]
    if predictor.encoding.transforms_numbers and lacking.any():
        masked = linear.gaps(np.where(lacking, np.nan, numbers))
        return (linear.gaps(numbers) - masked) @ linear.dense_weights
    terms = state["columns"][lacking]
    return np.nan_to_num(numbers[:, lacking] - predictor.means[terms]) @ linear.weights[terms]


def _piecewise_effects(
    piecewise: PiecewiseSet, state: State, numbers: Mask, categories: Mask
) -> Floats:
    """Returns what the lacking values add through curves, date parts, indicators and pairs."""
    known = Inputs(state["numbers"], state["codes"], None, state.get("utc_offsets"))
    masked = known._replace(
        numbers=np.where(numbers, np.nan, known.numbers),
        codes=np.where(categories, UNSEEN, known.codes),
    )
    return np.asarray((piecewise(known) - piecewise(masked)).sum(axis=1))


def _level_effects(predictor: Predictor, state: State, place: int) -> tuple[Floats, Floats]:
    """Returns what each row's level adds to the average, and the row's share of its weight."""
    encoding, codes = predictor.encoding, state["codes"][:, place]
    effects, shares = predictor.linear.level_effects[place], predictor.means[encoding.spans[place]]
    if encoding.categories[place].has_reference:
        shares = np.append(1 - shares.sum(), shares)
    share = state["shares"] / np.fmax(shares[codes], state["shares"])
    return effects[codes + 1] - effects[0], share
