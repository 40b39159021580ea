"""From a format's raw batches to a table.

Each batch is converted by what the rows so far suggest, and set aside as a part. If later rows
change a decision, or the last rows prove to be totals, the file is read again. So memory holds one
batch, and the result is as if the whole file had been seen first.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from api_schemas.datasets import ReadOptions
from api_schemas.notices import Notice
from service.errors import Invalid
from service.tables.reading.columns import describe_column, has_short_years, is_text
from service.tables.reading.layout.data_rows import RowFilter, RowList
from service.tables.reading.layout.fields import make_fields
from service.tables.reading.layout.footer import Footer, Tail, find_footer, labelled_totals
from service.tables.reading.part_store import PartStore
from service.tables.reading.profiles import LevelCounter, Profile
from service.tables.reading.raw import Batch, RawTable, Request
from service.tables.reading.sidecars import offset_name, utc_offsets, worth_keeping, written_name
from service.tables.reading.types.cell_statistics import (
    Evidence,
    clean,
    stack,
    survey,
    survey_digits,
    survey_doubtful,
    unstack,
)
from service.tables.reading.types.conversion import convert
from service.tables.reading.types.revisions import holds_digit_dates, respellings
from service.tables.reading.types.type_inference import Field, Plan, make_plans
from service.tables.reading.warnings import column_notices
from service.tables.table import Table


@dataclass
class _Settled:
    """What earlier passes over the file have found out."""

    as_text: set[int]
    left_out: set[int]
    stop: int | None = None
    gaps: int = 0  # empty rows at the end
    footer: Footer | None = None
    plans: list[Plan] | None = None
    keep_written: set[int] | None = None


class _Pass:
    """One reading of all the rows."""

    def __init__(
        self,
        raw: RawTable,
        fields: list[Field],
        request: Request,
        known: _Settled,
        store: PartStore,
    ) -> None:
        self.raw, self.fields, self.request, self.known = raw, fields, request, known
        self.profiles = [Profile() for _ in fields]
        self.levels = LevelCounter(self.profiles)
        self.filter, self.tail = RowFilter(raw, request), Tail()
        self.plans = known.plans or []
        self.typed: set[int] = set()  # positions that did not always come as text
        self.subtotals = RowList()
        self.stale = False
        for batch in self.filter.apply(raw.batches(known.as_text), known.stop):
            request.check_shape(self.filter.kept, len(fields), in_memory=store.scratch is None)
            written, columns = self._convert(batch)
            if not self.stale:
                kept = (j for j in range(len(fields)) if j not in known.left_out)
                values = [columns[j].alias(fields[j].name) for j in kept]
                store.add(pl.DataFrame([*values, *self._sidecars(written)]))
        self.levels.settle()
        if not self.plans:
            self._plan()

    def _plan(self) -> None:
        plans = make_plans(self.fields, self.raw, self.request.options)
        self.stale = self.stale or (self.tail.rows > 0 and plans != self.plans)
        self.plans = plans

    def _sidecars(self, written: list[pl.Series]) -> Iterator[pl.Series]:
        for j in sorted(self.known.keep_written or ()):
            if written[j].dtype == pl.String:
                yield written[j].alias(written_name(self.fields[j].name))
        for field, plan, cells in zip(self.fields, self.plans, written, strict=True):
            seen = field.evidence.calendar
            if seen and seen.has_offsets and plan.type == "date" and cells.dtype == pl.String:
                yield utc_offsets(cells, plan).alias(offset_name(field.name))

    def _convert(self, batch: Batch) -> tuple[list[pl.Series], list[pl.Series]]:
        """The batch's columns as written, and as values."""
        first_row, learning = self.tail.rows + 1, self.known.plans is None
        written = list(batch.columns)
        texts = []
        for j, column in enumerate(written):
            if column.dtype == pl.String:
                texts.append(j)
            else:
                self.typed.add(j)
                if learning:
                    self.fields[j].evidence.count_typed(column)
        if texts:
            cells = clean(stack([written[j] for j in texts]))
            for j, column in zip(texts, unstack(cells, len(texts)), strict=True):
                written[j] = column
            if learning:
                listed = self.request.options.na_values or []
                survey(cells, [self.fields[j].evidence for j in texts], listed, first_row)
        if learning:
            models = ((j, self.fields[j].model) for j in texts)
            if numbers := [j for j, model in models if model and model.type == "number"]:
                evidence = [self.fields[j].evidence for j in numbers]
                survey_doubtful(stack([written[j] for j in numbers]), evidence, first_row)
            self._plan()
        columns = convert(written, self.plans, self.profiles, first_row)
        if whole := [j for j in texts if self._is_whole(j)]:
            evidence = [self.fields[j].evidence for j in whole]
            survey_digits(stack([written[j] for j in whole]), evidence)
        misjudged = False
        for j in texts:
            if self.plans[j].type == "boolean" and self.profiles[j].strays.count:
                self.fields[j].evidence.not_boolean = misjudged = True
        if words := [j for j, plan in enumerate(self.plans) if plan.type == "category"]:
            cells = stack([columns[j] for j in words])
            self.levels.add(cells, words)
            self.subtotals.add(labelled_totals(cells, batch.rows) + first_row)
        self.tail.add(written, columns)
        if misjudged:
            self._plan()
        return written, columns

    def _is_whole(self, position: int) -> bool:
        return self.plans[position].type == "number" and self.profiles[position].integer

    def needs_text(self) -> set[int]:
        """Positions that were parsed as floats, though their spelling turns out to matter."""
        if self.raw.read["format"] != "csv":
            return set()
        commas = not self.raw.marks and any(plan.decimal == "," for plan in self.plans)
        lows = {j: self.profiles[j].low for j in self.typed if self._is_whole(j)}
        # A model has its own spelling of them.
        search = self.raw.may_be_padded if self.request.expected is None else None
        return (search(lows) if search else set()) | {
            j
            for j in self.typed
            if commas
            or self.fields[j].evidence.padded
            or self.plans[j].type != "number"
            or self.plans[j].dash_is_zero
            or self._trained_on_other_mark(j)
            or (self.profiles[j].integer and 2**53 <= self.profiles[j].high < 1e40)
        }

    def _trained_on_other_mark(self, position: int) -> bool:
        model, parsed_with = self.fields[position].model, "," if "," in self.raw.marks else "."
        trained = model.decimal if model and not self.request.options.decimal else None
        return trained not in (None, parsed_with)

    def revise(self) -> set[int]:
        """Change the fields that the whole file shows to be misread, and give their positions."""
        twins = self.levels.case_twins() if self.request.expected is None else {}
        revised, rows = set(), self.tail.rows
        for j, (field, plan) in enumerate(zip(self.fields, self.plans, strict=True)):
            profile = self.profiles[j]
            if plan.type == "number" and self.raw.laid_out and holds_digit_dates(field, profile):
                field.given = "date"
                revised.add(j)
            elif plan.type == "category" and not (field.respellings or is_text(profile, rows)):
                field.respellings = respellings(field, twins.get(j, ()))
                revised.update([j] if field.respellings else ())
        return revised

    def footer(self) -> Footer:
        given, rows = self.request.options.skip_footer, self.tail.rows
        if given is not None and self.raw.laid_out:
            return Footer(min(given, rows), [])
        if self.filter.first_short:
            self.tail.short_from = self.filter.first_short[0]
        return find_footer(self.tail, self.plans, self.profiles, self.raw.laid_out)


def assemble(raw: RawTable, request: Request, scratch: Path | None) -> Table:
    request.check_shape(0, len(raw.names))
    fields, left_out, notices = make_fields(raw, request)
    spelled = {j for j, field in enumerate(fields) if field.given not in (None, "number")}
    known, store = _Settled(spelled, left_out), PartStore(scratch)
    while True:
        done = _Pass(raw, fields, request, known, store)
        if not _learn(done, known):
            break
        store.discard()
    done.filter.refuse_short(done.tail.rows)
    return _table(done, known, store, [*raw.notices, *notices])


def _learn(done: _Pass, known: _Settled) -> bool:
    """Take in what a pass found; say whether another is needed."""
    afresh = bool(respell := done.needs_text() - known.as_text)
    known.as_text |= respell
    last = done.filter.last_filled
    if done.filter.keeps_gaps and known.stop is None and 0 < last < done.tail.rows:
        known.stop, known.gaps, afresh = last, done.tail.rows - last, True
    if known.footer is None and not afresh:
        known.footer = done.footer()
        if known.footer.rows:
            known.stop, afresh = done.tail.rows - known.footer.rows, True
    if not afresh and not done.stale and (revised := done.revise()):
        known.as_text, afresh = known.as_text | revised, True
    again = afresh or done.stale
    if done.request.keeps_text and not again and known.keep_written is None:
        known.keep_written = worth_keeping(
            done.fields, done.plans, done.profiles, done.raw, done.request.options, done.tail.rows
        )
        if done.raw.read["format"] != "csv":
            known.keep_written -= done.typed  # These were never text.
        known.as_text |= known.keep_written
        again = bool(known.keep_written)
        # The plan of a column that came as floats knows nothing of its decimal commas.
        afresh = again and "," in done.raw.marks
    if afresh:
        for field in done.fields:
            field.evidence = Evidence()
    known.plans = None if afresh else done.plans
    return again


def _file_decimal(done: _Pass) -> str | None:
    """The mark for columns that show none. Whole numbers among semicolons leave it open."""
    marks = done.raw.marks
    if marks == {","} or any(plan.decimal == "," for plan in done.plans):
        return ","
    proven = marks or any(field.evidence.marks for field in done.fields)
    return "." if proven or done.raw.read.get("delimiter") != ";" else None


def _table(done: _Pass, known: _Settled, store: PartStore, notices: list[Notice]) -> Table:
    raw, request, rows = done.raw, done.request, done.tail.rows
    if not rows and request.expected is None:
        raise Invalid("no_rows", "The table has no rows of data. Check the export, and skip_rows.")
    fields, columns, decimal = [], [], _file_decimal(done)
    for j, field in enumerate(done.fields):
        plan, profile = done.plans[j], done.profiles[j]
        column = describe_column(field, plan, profile, rows, raw.nested.get(j), decimal)
        # What a delimiter at the end of each line leaves. Parts hold it, but nobody asks for it.
        vacant = (field.unnamed or raw.read.get("header") is False) and column.missing == rows
        if j in known.left_out or (vacant and not field.model and raw.laid_out):
            continue
        if field.doubt and field.needed:
            raise field.doubt
        fields.append(field)
        columns.append(column)
    footer = known.footer or Footer(0, [])
    notices += [*done.filter.notices(), *footer.notices, *column_notices(fields, columns)]
    if done.subtotals.count and done.subtotals.first != [rows]:
        message = f"Kept {done.subtotals}, labelled as a total. Remove any that is one."
        notices.append(Notice(code="totals_row", message=message))
    if known.gaps and len(fields) > 1:
        message = f"Left out {known.gaps} empty rows at the end. Set empty_rows to keep them."
        notices.append(Notice(code="empty_rows", message=message))
    read = dict(raw.read)
    if raw.laid_out:
        read |= {"decimal": decimal or ".", "skip_footer": footer.rows}
    orders = {column.date_order for column in columns} - {None}
    read["date_order"] = orders.pop() if len(orders) == 1 else None
    centuries = {
        c.century_start for f, c in zip(fields, columns, strict=True) if has_short_years(f)
    }
    read["century_start"] = centuries.pop() if len(centuries) == 1 else None
    spread = (plan.na_values for plan in done.plans if plan.type == "category")
    markers = (
        f.evidence.markers for f, c in zip(fields, columns, strict=True) if c.type == "number"
    )
    everywhere = raw.markers.union(*markers)
    for missing in set(spread):
        everywhere &= missing
    read["na_values"] = sorted(everywhere.union(request.options.na_values or ()))
    given = request.options.model_dump(exclude_none=True)
    table = Table(tuple(columns), store.finish(), ReadOptions(**given | read), tuple(notices))
    table.require(field.name for field in fields if field.model)
    return table
