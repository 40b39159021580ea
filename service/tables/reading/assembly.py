"""A format's raw batches are assembled into a table here.

Each batch is converted by what the rows so far suggest, and set aside as a part. If later rows
change a decision, or the last rows prove to be totals, the file is read again. So memory holds one
batch, and the result is as if the whole file had been seen first.
"""

from pathlib import Path

from api_schemas.datasets import ReadOptions
from api_schemas.notices import Notice
from service.errors import Invalid
from service.tables.reading.columns import describe_column, has_short_years
from service.tables.reading.layout.fields import make_fields
from service.tables.reading.layout.footer import Footer
from service.tables.reading.part_store import PartStore
from service.tables.reading.raw import RawTable, Request
from service.tables.reading.read_pass import Findings, ReadPass
from service.tables.reading.sidecars import worth_keeping
from service.tables.reading.types.cell_statistics import (
    CellStatistics,
)
from service.tables.reading.warnings import column_notices
from service.tables.table import Table


def assemble(raw: RawTable, request: Request, scratch: Path | None) -> Table:
    request.check_shape(0, len(raw.names))
    fields, left_out, notices = make_fields(raw, request)
    spelled = {j for j, field in enumerate(fields) if field.given not in (None, "number")}
    known, store = Findings(spelled, left_out), PartStore(scratch)
    while True:
        done = ReadPass(raw, fields, request, known, store)
        if not _learn(done, known):
            break
        store.discard()
    done.filter.refuse_short(done.tail.rows)
    return _table(done, known, store, [*raw.notices, *notices])


def _learn(done: ReadPass, known: Findings) -> bool:
    """Adds what a pass found to `known`, and says whether another pass is needed."""
    restart = bool(respell := done.needs_text() - known.as_text)
    known.as_text |= respell
    last = done.filter.last_filled
    if done.filter.keeps_gaps and known.stop is None and 0 < last < done.tail.rows:
        known.stop, known.gaps, restart = last, done.tail.rows - last, True
    if known.footer is None and not restart:
        known.footer = done.footer()
        if known.footer.rows:
            known.stop, restart = done.tail.rows - known.footer.rows, True
    if not restart and not done.stale and (revised := done.revise()):
        known.as_text, restart = known.as_text | revised, True
    again = restart or done.stale
    if done.request.keeps_text and not again and known.keep_written is None:
        known.keep_written = worth_keeping(
            done.fields, done.plans, done.profiles, done.raw, done.request.options, done.tail.rows
        )
        if done.raw.read["format"] != "csv":
            known.keep_written -= done.typed  # These were never text.
        known.as_text |= known.keep_written
        again = bool(known.keep_written)
        # The plan of a column that came as floats knows nothing of its decimal commas.
        restart = again and "," in done.raw.marks
    if restart:
        for field in done.fields:
            field.stats = CellStatistics()
    known.plans = None if restart else done.plans
    return again


def _file_decimal(done: ReadPass) -> str | None:
    """The mark for columns that show none. Whole numbers among semicolons leave it open."""
    marks = done.raw.marks
    if marks == {","} or any(plan.decimal == "," for plan in done.plans):
        return ","
    proven = marks or any(field.stats.marks for field in done.fields)
    return "." if proven or done.raw.read.get("delimiter") != ";" else None


def _table(done: ReadPass, known: Findings, store: PartStore, notices: list[Notice]) -> Table:
    raw, request, rows = done.raw, done.request, done.tail.rows
    if not rows and request.expected is None:
        raise Invalid("no_rows", "The table has no rows of data. Check the export, and skip_rows.")
    fields, columns, decimal = [], [], _file_decimal(done)
    for j, field in enumerate(done.fields):
        plan, profile = done.plans[j], done.profiles[j]
        column = describe_column(field, plan, profile, rows, raw.nested.get(j), decimal)
        # What a delimiter at the end of each line leaves. Parts hold it, but nobody asks for it.
        vacant = (field.unnamed or raw.read.get("header") is False) and column.missing == rows
        if j in known.left_out or (vacant and not field.trained and raw.laid_out):
            continue
        if field.ambiguity and field.needed:
            raise field.ambiguity
        fields.append(field)
        columns.append(column)
    footer = known.footer or Footer(0, [])
    notices += [*done.filter.notices(), *footer.notices, *column_notices(fields, columns)]
    if done.subtotals.count and done.subtotals.first != [rows]:
        message = (
            f'A label such as "Total" stands in {done.subtotals}, which the table kept as data. '
            "Remove any such row that is a total."
        )
        notices.append(Notice(code="totals_row", message=message))
    if known.gaps and len(fields) > 1:
        message = (
            f"The table leaves out {known.gaps} empty rows at its end. Set empty_rows to `keep` "
            "if they are data."
        )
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
    markers = (f.stats.markers for f, c in zip(fields, columns, strict=True) if c.type == "number")
    everywhere = raw.markers.union(*markers)
    for missing in set(spread):
        everywhere &= missing
    read["na_values"] = sorted(everywhere.union(request.options.na_values or ()))
    given = request.options.model_dump(exclude_none=True)
    table = Table(tuple(columns), store.finish(), ReadOptions(**given | read), tuple(notices))
    table.require(field.name for field in fields if field.trained)
    return table
