"""Makes the profile of a model's training rows, in one pass over them."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from service.drift.bins import SLOTS, UNSEEN_SLOT, edges_of, level_slots
from service.drift.profile import (
    PROFILE,
    Profile,
    contribution_sums,
    histograms_of,
    watched_numbers,
    with_total,
)
from service.model.batches import loaders
from service.model.explanation import Explainer
from service.model.predictor import Predictor
from service.model.state import State
from service.tables.table import Table
from service.terms.survey import sample_of
from service.training.fitted import Fitted, load_fitted
from solvers import Floats, Indices

_MOST_FEATURES, _FEWEST_FEATURES, _MOST_SHIFTS = 1000, 20, 5000
_SAMPLE_CELLS, _SAMPLE_ROWS = 2**22, 100_000
_QUICK_CELLS = 2**18  # The profile of more would slow training, so it is made on first request.


def quick_profile(fitted: Fitted) -> State:
    """Gives the profile as a part of the model's state, if it costs little beside training."""
    encoding, table = fitted.predictor.encoding, fitted.data.table
    width = max(len(encoding.features), encoding.numeric_terms) * len(fitted.predictor.base)
    quick = table.rows * width <= _QUICK_CELLS and len(encoding.features) <= 100
    return {"profile": PROFILE.dump(make_profile(fitted.predictor, fitted))} if quick else {}


def derive_profile(table: Table, description: dict[str, Any], state: State) -> State:
    predictor = Predictor.from_state(state["predictor"])
    return PROFILE.dump(make_profile(predictor, load_fitted(table, description, state)))


def make_profile(predictor: Predictor, fitted: Fitted) -> Profile:
    """The histograms are of a sample of the rows. The mean contributions are of them all."""
    explainer, encoding, data = Explainer(predictor), predictor.encoding, fitted.data
    numbers, categories, contributions = _watched(predictor, fitted, explainer)
    rows = int(np.count_nonzero(data.selection.train))
    most = min(_SAMPLE_ROWS, _SAMPLE_CELLS // (1 + len(numbers) + len(categories)))
    sampled = sample_of(data.selection.train, most)
    sums, values, codes = np.zeros((len(predictor.base), len(explainer.names))), [], []
    levels = [np.zeros(len(encoding.categories[place].levels), int) for place in categories]
    with np.errstate(all="ignore"):
        for load in loaders(predictor, data.table, data.selection.train):
            batch = load()
            sums += contribution_sums(predictor, explainer, batch, np.ones(len(batch.places)))
            for counts, place in zip(levels, categories, strict=True):
                counts += np.bincount(batch.inputs.codes[:, place] + 1, None, 1 + len(counts))[1:]
            if len(chosen := np.flatnonzero(sampled[batch.places])):
                for piece in batch.take(chosen).split(predictor.cells):
                    values.append(watched_numbers(predictor, piece, numbers))
                    codes.append(piece.inputs.codes)
        sample = np.hstack(values), np.concatenate(codes)
        edges = np.array([edges_of(column) for column in sample[0]])
        means = with_total(sums, contributions) / rows
    slots = [
        level_slots(counts, encoding.categories[place].levels[-1] is None)
        for counts, place in zip(levels, categories, strict=True)
    ]
    unset = np.empty(0)
    bins = Profile(numbers, categories, contributions, edges, slots, unset, unset, unset, means)
    return _with_histograms(bins, *sample, levels)


def _watched(
    predictor: Predictor, fitted: Fitted, explainer: Explainer
) -> tuple[Indices, Indices, Indices]:
    """Chooses the numbers, categories and contributions. Of too many, it takes the weightiest."""
    encoding = predictor.encoding
    most = int(np.clip(_MOST_SHIFTS // len(predictor.base), _FEWEST_FEATURES, _MOST_FEATURES))
    kept = set(encoding.features)
    if len(kept) > most:
        deviations = np.nan_to_num(fitted.fit.summary.deviations[: encoding.width])
        sizes, weights = abs(predictor.coefficients).sum(axis=0) * deviations, Counter[str]()
        for features, size in zip(encoding.term_features, sizes.tolist(), strict=True):
            weights.update(dict.fromkeys(features, size))
        kept = {name for name, _ in weights.most_common(most)}

    def places(names: list[str]) -> Indices:
        return np.flatnonzero([name in kept for name in names])

    others = np.arange(len(encoding.features), len(explainer.names))  # products, then any offset
    contributions = np.append(places(encoding.features), others[-most:])
    return (
        places(encoding.numeric),
        places([category.column for category in encoding.categories]),
        contributions,
    )


def _with_histograms(
    bins: Profile, values: Floats, codes: Indices, levels: list[Indices]
) -> Profile:
    """Adds the histograms, with those that new rows can be expected to give.

    A level with one row would be unseen without that row (Good, 1953). A level with two rows is
    nearly so, and adds to the variance of its own slot and of the unseen one.
    """
    held_out, doubles = codes.copy(), np.zeros((len(values) + len(levels), SLOTS))
    for column, (counts, place) in enumerate(zip(levels, bins.categories, strict=True)):
        rows_of_level = counts[codes[:, place]]
        held_out[rows_of_level == 1, place] = -1
        slots = bins.level_slots[column][codes[rows_of_level == 2, place]]
        doubles[len(values) + column] = np.bincount(slots, None, SLOTS)
    doubles[:, UNSEEN_SLOT] = doubles.sum(axis=1)
    histograms = histograms_of(bins, values, codes)
    expected = histograms_of(bins, values, held_out) if levels else histograms
    inflation = 1 + doubles / (expected + 1)
    return replace(bins, histograms=histograms, held_out_histograms=expected, inflation=inflation)
