"""Keeps the moments of a large model's rows, so that a refresh need not read them again."""

from collections.abc import Sequence
from dataclasses import dataclass

from api_schemas.notices import Notice
from service.terms.design import design_rows
from service.terms.encoding import Encoding
from service.terms.survey import TrainingRows
from service.training.data import TrainingData
from service.training.selection import Selection
from solvers import (
    Folds,
    Groups,
    Indices,
    Mask,
    Progress,
    Rows,
    group_moments,
    layout_of,
    merge_groups,
    widened,
)

# With fewer values, reading them all again takes milliseconds, and gives every metric.
FEWEST_CELLS = 2**20
_MOST_FOLDS = 100
_MOST_MOMENTS = 2**24


@dataclass(frozen=True)
class EncodedMoments:
    """Holds the moments of some rows, by fold, in the terms of an encoding."""

    encoding: Encoding
    groups: Groups

    def in_terms_of(self, encoding: Encoding) -> "EncodedMoments":
        """`encoding` may have further levels, but not another reference level."""
        old_terms, terms = self.encoding.positions_in(encoding), encoding.width
        groups = {
            label: widened(moments, old_terms, terms) for label, moments in self.groups.items()
        }
        return EncodedMoments(encoding, groups)


@dataclass(frozen=True)
class SufficientStatistics:
    selection: Selection
    training: EncodedMoments
    # Has a term for every level in the holdout, since one that training lacks may come later.
    holdout: EncodedMoments | None
    notices: Sequence[Notice]  # of the columns that were left out
    highest: dict[str, float | None]  # value of each such column


def keeps_statistics(data: TrainingData) -> bool:
    """Says whether moments are all that the fit needs, and are far smaller than the rows."""
    rows, encoding, cv = data.rows, data.encoding, data.spec.cv
    # Only squared error on fixed terms can be minimised from moments.
    if data.target.family or data.spec.type == "gam":
        return False
    cells = rows.count * encoding.row_values
    if cells < FEWEST_CELLS or data.table.sparse or data.target.levels or encoding.imputes:
        return False
    if not all(block.extendable for block in encoding.blocks):
        return False
    if data.spec.holdout and data.spec.holdout.time:  # New rows move the old ones out of it.
        return False
    folds = cv.folds if cv else 1
    if (cv and cv.time) or not isinstance(folds, int) or folds > _MOST_FOLDS:
        return False
    if folds * rows.terms**2 > min(cells // 2, _MOST_MOMENTS):
        return False
    return layout_of(rows) == "gram"


def update_statistics(
    data: TrainingData, earlier: SufficientStatistics | None, progress: Progress | None
) -> SufficientStatistics | None:
    """Returns the statistics of all the rows. Only those after the `earlier` ones are read."""
    table, selection, encoding = data.table, data.selection, data.encoding
    start = len(earlier.selection.train) if earlier else 0
    holdout = None
    # Moments cannot score a pair with a level that training lacks, so such a holdout is read.
    if selection.holdout is not None and not encoding.further_blocks:
        fresh, old = after(selection.holdout, start), earlier.holdout if earlier else None
        every = encoding.with_every_level(old.encoding if old else None, TrainingRows(table, fresh))
        if every.width**2 > _MOST_MOMENTS:
            return None
        holdout = _accumulated(old, every, design_rows(table, every, data.target, fresh))

    rows = data.rows
    if earlier:
        rows = design_rows(table, encoding, data.target, after(selection.train, start))
    folds = _folds(data)
    labels = folds.labels[len(folds.labels) - rows.count :] if folds else None
    training = _accumulated(earlier.training if earlier else None, encoding, rows, labels, progress)
    left_out = [notice for notice in data.notices if notice.code.endswith("_column")]
    highest = {name: table.by_name[name].max for n in left_out if (name := n.column)}
    return SufficientStatistics(selection, training, holdout, left_out, highest)


def after(mask: Mask, start: int) -> Mask:
    """Drops the rows before `start`, so that their parts are never opened."""
    later = mask.copy()
    later[:start] = False
    return later


def _accumulated(
    old: EncodedMoments | None,
    encoding: Encoding,
    rows: Rows,
    labels: Indices | None = None,
    progress: Progress | None = None,
) -> EncodedMoments:
    groups = [old.in_terms_of(encoding).groups] if old else []
    groups += [group_moments(rows, labels, True, progress)] if rows.count else []
    return EncodedMoments(encoding, merge_groups(groups))


def _folds(data: TrainingData) -> Folds | None:
    return data.validation if isinstance(data.validation, Folds) else None
