"""A model's profile holds the bins of its features and scores, and its training rows' counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from service.drift.bins import SLOTS, number_slots
from service.drift.counts import Counts
from service.model.batches import Batch
from service.model.explanation import Explainer
from service.model.predictor import Predictor
from service.storage.records import Record
from solvers import Floats, Indices, Mask

MOST_OUTPUTS = 20  # The scores of further outputs have no histogram.


@dataclass(frozen=True, eq=False)
class Profile:
    """The columns are the watched numbers, any offset, the scores, and the watched categories."""

    numbers: Indices  # places among the encoding's numbers
    categories: Indices  # places among its categories
    contributions: Indices  # places among the explainer's names
    edges: Floats  # (columns but the categories, edges)
    level_slots: Sequence[Indices]
    histograms: Floats  # (columns, slots), of the training rows or a sample of them
    # New rows meet unseen levels. These histograms count a level of one row as unseen, too.
    held_out_histograms: Floats
    inflation: Floats  # (columns, slots): how much more than a binomial count each of those varies
    mean_contributions: Floats  # (outputs, contributions + 1), where the last is the total


PROFILE = Record(
    Profile,
    numbers="numbers",
    categories="categories",
    contributions="contributions",
    edges="edges",
    level_slots="level_slots",
    histograms="histograms",
    held_out_histograms="held_out_histograms",
    inflation="inflation",
    mean_contributions="mean_contributions",
)


class RowCounter:
    """Counts rows into the bins of one model's profile."""

    def __init__(self, predictor: Predictor, profile: Profile) -> None:
        self.predictor, self.profile = predictor, profile
        self.explainer = Explainer(predictor)

    @cached_property
    def nothing(self) -> Counts:
        profile = self.profile
        return Counts(
            0.0, 0.0, *map(np.zeros_like, (profile.histograms, profile.mean_contributions))
        )

    @cached_property
    def unused(self) -> Mask:
        """Marks the columns of the features on which no prediction depends."""
        profile, (numbers, categories) = self.profile, self.predictor.in_use
        others = np.ones(len(profile.edges) - len(profile.numbers), bool)
        return ~np.concatenate([numbers[profile.numbers], others, categories[profile.categories]])

    def count(self, whole: Batch) -> Counts:
        """Counts a batch, whose `weights` are None or those of a sample."""
        profile, total = self.profile, self.nothing
        for batch in whole.split(self.predictor.cells + len(profile.histograms)):
            weights = np.ones(len(batch.places)) if batch.weights is None else batch.weights
            with np.errstate(all="ignore"):
                values = watched_numbers(self.predictor, batch, profile.numbers)
                sums = contribution_sums(self.predictor, self.explainer, batch, weights)
            histograms = histograms_of(profile, values, batch.inputs.codes, batch.weights)
            sums = with_total(sums, profile.contributions)
            total += Counts(weights.sum(), float(weights @ weights), histograms, sums)
        return total


def watched_numbers(predictor: Predictor, batch: Batch, places: Indices) -> Floats:
    """Gives the (columns, rows) values of the numbers at `places`, any offset and the scores."""
    inputs = batch.inputs
    sparse = inputs.sparse
    numbers = inputs.numbers.T[places] if sparse is None else sparse[:, places].T.toarray()
    offsets = [] if batch.offsets is None else [batch.offsets.T]
    scores = predictor.scores(inputs, batch.offsets).T[:MOST_OUTPUTS]
    columns = [numbers, *offsets, scores]
    return np.ascontiguousarray(np.concatenate(columns), float)


def histograms_of(
    profile: Profile, values: Floats, codes: Indices, weights: Floats | None = None
) -> Floats:
    levels = zip(profile.level_slots, profile.categories, strict=True)
    # An unseen level has the code −1, which picks the last slot.
    slots = np.vstack(
        [number_slots(values, profile.edges), *(of[codes[:, at]] for of, at in levels)]
    )
    places = slots + SLOTS * np.arange(len(slots))[:, None]
    each = None if weights is None else np.tile(weights, len(slots))
    return np.bincount(places.ravel(), each, SLOTS * len(slots)).reshape(-1, SLOTS).astype(float)


def contribution_sums(
    predictor: Predictor, explainer: Explainer, batch: Batch, weights: Floats
) -> Floats:
    """Sums the rows' contributions, as (outputs, names)."""
    encoding, sparse = predictor.encoding, batch.inputs.sparse
    if sparse is None or len(encoding.blocks) > 2:
        pieces = batch._replace(weights=weights).split(explainer.cells)
        sums = (
            np.einsum(
                "r,ron->on",
                np.asarray(each.weights),
                explainer.contributions(each.inputs, each.offsets),
            )
            for each in pieces
        )
        return np.asarray(sum(sums))
    # Explaining each sparse row would make it dense. Its numbers enter linearly, so their mean row
    # gives their sums.
    total, linear = weights.sum(), predictor.linear
    mean_row = sp.csr_array((weights / total @ linear.imputed(sparse))[None])
    offset = None if batch.offsets is None else (weights / total @ batch.offsets)[None]
    mean = batch.inputs.take(slice(1))._replace(sparse=mean_row)
    sums = explainer.contributions(mean, offset)[0] * total
    for category, codes, effects in zip(
        encoding.categories, batch.inputs.codes.T, linear.level_effects, strict=True
    ):
        sums[:, encoding.features.index(category.column)] = weights @ (
            effects[codes + 1] - effects[0]
        )
    return sums


def with_total(sums: Floats, places: Indices) -> Floats:
    return np.column_stack([sums[:, places], sums.sum(axis=1)])
