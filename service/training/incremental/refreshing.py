"""Prepares a grown table as `prepare` would, but from kept statistics and the new rows alone."""

from dataclasses import replace

import numpy as np

from api_schemas.models import RowCounts
from api_schemas.notices import Notice
from api_schemas.specs import AnySpec
from service.errors import Invalid
from service.limits import Limits
from service.tables.table import Table
from service.terms import screening, survey
from service.terms.learning import check_size, extend_encoding, imputation_notices
from service.training.data import TrainingData, target_of
from service.training.incremental.statistics import SufficientStatistics, after
from service.training.selection import (
    Selection,
    holdout_rows,
    marked_for_testing,
    narrowed,
    select_rows,
)
from service.training.term_choices import choices_of
from solvers import Mask


def prepare_from(
    statistics: SufficientStatistics, table: Table, spec: AnySpec, limits: Limits
) -> TrainingData | None:
    """Returns None if the new rows may change what the old terms mean, or which columns count."""
    start = len(statistics.selection.train)
    try:
        selection = _selection(statistics.selection, table, spec)
    except Invalid:  # The whole table may yet do; if not, its refusal names the right row.
        return None
    fresh = after(selection.train, start)
    target = target_of(table, spec, fresh)
    table.require([*statistics.training.encoding.features, *statistics.highest])
    weight = sum(moments.weight for moments in statistics.training.groups.values())
    rows = survey.TrainingRows(table, fresh, spec.weight)
    choices = choices_of(spec, table)
    encoding = extend_encoding(statistics.training.encoding, rows, weight, choices, limits)
    if encoding is None:
        return None
    named = choices.named
    if any(
        screening.may_be_identifier(table.by_name[each.column], each.levels, selection.counts.train)
        for each in encoding.categories
        if each.column not in named
    ):
        return None
    notices = []
    for old in statistics.notices:
        if not (notice := _still_left_out(old, statistics, table, selection.train, limits)):
            return None
        notices.append(notice)
    check_size(encoding, selection.counts.train, limits)
    notices += imputation_notices(encoding)
    return TrainingData(table, spec, selection, encoding, target, notices)


def _from_row(table: Table, start: int) -> Table:
    ends = np.cumsum([part.rows for part in table.parts])
    return replace(table, parts=table.parts[np.searchsorted(ends, start, "right") :])


def _selection(old: Selection, table: Table, spec: AnySpec) -> Selection:
    tail = _from_row(table, len(old.train))
    new = select_rows(tail, spec.model_copy(update={"holdout": None}))
    if old.holdout is None or spec.holdout is None:
        train, holdout = np.concatenate([old.train, new.train]), None
    else:
        usable = np.concatenate([old.train | old.holdout, new.train])
        if name := spec.holdout.train_column:
            marked = narrowed(new.train, marked_for_testing(tail, name, new.train))
            holdout = np.concatenate([old.holdout, marked])
        else:
            holdout = holdout_rows(table, spec.holdout, usable)
        train = usable & ~holdout
    counts = RowCounts(
        train=int(np.count_nonzero(train)),
        holdout=0 if holdout is None else int(np.count_nonzero(holdout)),
        no_target=old.counts.no_target + new.counts.no_target,
        zero_weight=old.counts.zero_weight + new.counts.zero_weight,
    )
    return Selection(train, holdout, counts)


def _still_left_out(
    notice: Notice, statistics: SufficientStatistics, table: Table, train: Mask, limits: Limits
) -> Notice | None:
    column = table.by_name[notice.column or ""]
    name, highest = column.name, statistics.highest[column.name]
    fresh = after(train, len(statistics.selection.train))
    if not fresh.any():
        return notice
    if notice.code == "empty_column":
        return (
            notice if next(survey.count_values(table, [name], fresh, 1)).keys() == {None} else None
        )
    if column.type != "number":
        counts = next(survey.count_values(table, [name], train, limits.max_terms))
        return screening.screen_levels(column, counts)
    if not column.integer:
        return None
    # Numbers that carry on upwards cannot repeat an old one.
    new = next(survey.count_values(table, [name], fresh, table.rows))
    rising = highest is not None and all(n is None or (n > highest and new[n] == 1) for n in new)
    return notice if rising else screening.screen_number(table, column, train)
