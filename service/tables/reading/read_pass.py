"""One pass over a file converts all its rows, and finds whether they must be read again."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from service.tables.reading.columns import is_text
from service.tables.reading.layout.data_rows import RowFilter, RowList
from service.tables.reading.layout.footer import Footer, Tail, find_footer
from service.tables.reading.layout.subtotals import labelled_totals
from service.tables.reading.part_store import PartStore
from service.tables.reading.profiles import LevelCounter, Profile
from service.tables.reading.raw import Batch, RawTable, Request
from service.tables.reading.sidecars import names_a_zone, offset_name, utc_offsets, written_name
from service.tables.reading.stacking import clean, stack, unstack
from service.tables.reading.types.cell_statistics import (
    collect_ambiguous,
    collect_padding,
    collect_statistics,
)
from service.tables.reading.types.conversion import convert
from service.tables.reading.types.revisions import holds_digit_dates, respellings
from service.tables.reading.types.type_inference import Field, Plan, infer_plans


@dataclass
class Findings:
    """This is what the earlier passes over the file have found."""

    as_text: set[int]
    left_out: set[int]
    stop: int | None = None
    gaps: int = 0  # empty rows at the end
    footer: Footer | None = None
    plans: list[Plan] | None = None
    keep_written: set[int] | None = None


class ReadPass:
    def __init__(
        self,
        raw: RawTable,
        fields: list[Field],
        request: Request,
        known: Findings,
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
        plans = infer_plans(self.fields, self.raw, self.request.options)
        self.stale = self.stale or (self.tail.rows > 0 and plans != self.plans)
        self.plans = plans

    def _sidecars(self, written: list[pl.Series]) -> Iterator[pl.Series]:
        for j in sorted(self.known.keep_written or ()):
            if written[j].dtype == pl.String:
                yield written[j].alias(written_name(self.fields[j].name))
        for j, (field, plan) in enumerate(zip(self.fields, self.plans, strict=True)):
            if plan.type != "date":
                continue
            cells, seen, name = written[j], field.stats.date_stats, offset_name(field.name)
            if cells.dtype != pl.String:
                if cells.dtype == pl.Datetime and j in self.raw.zones:
                    yield self.raw.zones[j](cells).alias(name)
            # The statistics come from a sample, which can miss a few such cells.
            elif (seen and seen.has_offsets) or names_a_zone(cells):
                yield utc_offsets(cells, plan.date_order, plan.century_start).alias(name)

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
                    self.fields[j].stats.count_typed(column)
        if texts:
            cells = clean(stack([written[j] for j in texts]))
            for j, column in zip(texts, unstack(cells, len(texts)), strict=True):
                written[j] = column
            if learning:
                listed = self.request.options.na_values or []
                collect_statistics(cells, [self.fields[j].stats for j in texts], listed, first_row)
        if learning:
            models = ((j, self.fields[j].trained) for j in texts)
            if numbers := [j for j, model in models if model and model.type == "number"]:
                stats = [self.fields[j].stats for j in numbers]
                collect_ambiguous(stack([written[j] for j in numbers]), stats, first_row)
            self._plan()
        columns = convert(written, self.plans, self.profiles, first_row)
        if whole := [j for j in texts if self._is_whole(j)]:
            stats = [self.fields[j].stats for j in whole]
            collect_padding(stack([written[j] for j in whole]), stats)
        misjudged = False
        for j in texts:
            if self.plans[j].type == "boolean" and self.profiles[j].strays.count:
                self.fields[j].stats.not_boolean = misjudged = True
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
            or self.fields[j].stats.padded
            or self.plans[j].type != "number"
            or self.plans[j].dash_is_zero
            or self._trained_on_other_mark(j)
            or (self.profiles[j].integer and 2**53 <= self.profiles[j].high < 1e40)
        }

    def _trained_on_other_mark(self, position: int) -> bool:
        model, parsed_with = self.fields[position].trained, "," if "," in self.raw.marks else "."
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
