"""Making a dataset from an upload or a URI, by itself or at the end of another."""

from collections.abc import Sequence
from dataclasses import replace

from api_schemas.datasets import Column
from service import locations
from service.errors import Conflict, Invalid
from service.jobs.context import TaskContext
from service.jobs.sources import DatasetUri, Upload
from service.storage import parts, references
from service.storage.artefacts import digest
from service.storage.datasets import DatasetRecord, file_key
from service.tables.reading.joining import join_tables, read_tables
from service.tables.reading.raw import Request
from service.tables.repeats import find_repeat
from service.tables.table import Table
from service.training.diagnosis import new_rows


def new_dataset(context: TaskContext, source: Upload | DatasetUri) -> DatasetRecord:
    table, sha256, files = _read(context, source)
    record = parts.write_table(context.store.artefacts, context.folder, table, sha256)
    origin = {"uri": getattr(source, "uri", None), "files": files}
    return replace(record, layout=record.layout | origin)


def extended_dataset(
    context: TaskContext, source: Upload | DatasetUri, parent: str, repeat: bool
) -> DatasetRecord:
    """Makes a dataset of the parent's parts, which are shared, and then the new rows.

    Rows that the parent holds already are refused, unless the caller asks to `repeat` them.
    """
    record, old = context.open(parent)
    # A column that was empty or flawed says nothing sure about its type.
    known = [column for column in old.columns if column.missing < old.rows and not column.flaw]
    options = source.options.model_copy(update={"empty_rows": source.options.empty_rows or "drop"})
    new, sha256, files = _read(
        context, replace(source, options=options), None if old.sparse else known
    )
    if not new.rows:
        raise Invalid("no_rows", "There are no rows to append. Check the export, and skip_rows.")
    _require_same_columns(old, new)
    table = join_tables([old, new])
    segments = (*(old.segments or [old.rows]), new.rows)
    notices = (*table.notices, *new_rows.out_of_range(old, new))
    table = replace(table, segments=segments, notices=notices)
    Request(options, context.limits).check_shape(
        0 if old.sparse else table.rows, len(table.columns)
    )
    repeated, fingerprints = find_repeat(table, record.layout.get("fingerprints", {}))
    if not repeat and (repeated or set(files) & set(record.files)):
        raise _already_appended(repeated, len(files))

    shared = dict(zip(old.parts, record.parts, strict=True))
    stored = [
        shared.get(part)
        or context.store.artefacts.put(f"{context.folder}/part-{number}.arrow", part.to_ipc())
        for number, part in enumerate(table.parts)
    ]
    origin: dict[str, object] = {"uri": getattr(source, "uri", None), "parent": parent}
    origin["ancestors"] = record.ancestry
    origin |= {"files": [*record.files, *files], "fingerprints": fingerprints}
    return DatasetRecord(
        digest((record.sha256 + sha256).encode()),
        table.describe() | origin,
        stored,
        name=record.name,
    )


def _read(
    context: TaskContext, source: Upload | DatasetUri, expected: Sequence[Column] | None = None
) -> tuple[Table, str, list[str]]:
    """Gives the table, the hash of its source, and the key of each file."""
    if isinstance(source, Upload):
        table = context.read(source, expected, keeps_text=expected is None)
        sha256, hashes = source.sha256, [source.sha256]
    else:
        copy = references.copy_in(source.uri, _roots(context), context.scratch, context.limits)
        table = read_tables(copy.files, source.options, context.limits, context.scratch, expected)
        table = replace(table, notices=(*copy.notices, *table.notices))
        sha256, hashes = copy.sha256, copy.hashes
    return table, sha256, [file_key(each, table.read.sheet) for each in hashes]


def _already_appended(rows: range | None, files: int) -> Conflict:
    fault = f"The dataset holds {'this file' if files == 1 else 'some of these files'} already"
    if rows:
        fault = f"The new rows repeat rows {rows.start + 1:,} to {rows.stop:,} of the dataset"
    detail = f"{fault}. Send only rows that are new, or add ?repeat=true to count them twice."
    return Conflict("already_appended", detail)


def _roots(context: TaskContext) -> locations.Roots:
    settings, artefacts = context.settings, context.store.artefacts.location
    private = [locations.local(settings.data_dir)]
    if settings.admin_key_file:
        private.append(locations.local(settings.admin_key_file.absolute()))
    if artefacts.startswith(("/", "s3://")):
        private.append(locations.parse(artefacts))
    return locations.Roots(settings.dataset_roots, private)


def _require_same_columns(old: Table, new: Table) -> None:
    if old.sparse or new.sparse:
        return
    for name in sorted(old.by_name.keys() ^ new.by_name.keys()):
        fault, advice = ("lack", "Add it, even if it is empty")
        if name in new.by_name:
            fault, advice = "have", "The dataset has no such column, so leave it out"
        raise Invalid(
            "columns_differ", f'The new rows {fault} the column "{name}". {advice}.', name
        )
