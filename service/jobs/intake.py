"""Making a dataset from an upload or a URI, by itself or at the end of another."""

from collections.abc import Sequence
from dataclasses import replace

from api_schemas.datasets import Column
from service.errors import Invalid
from service.jobs.sources import Reference, Upload
from service.jobs.workbench import Workbench
from service.storage import locations, parts, references
from service.storage.artefacts import digest
from service.storage.datasets import DatasetRecord
from service.tables.reading.joining import join_tables, read_tables
from service.tables.reading.raw import Request
from service.tables.table import Table


def new_dataset(bench: Workbench, source: Upload | Reference) -> DatasetRecord:
    table, sha256 = _read(bench, source)
    record = parts.write_table(bench.store.artefacts, bench.folder, table, sha256)
    return replace(record, layout=record.layout | {"uri": getattr(source, "uri", None)})


def extended_dataset(bench: Workbench, source: Upload | Reference, parent: str) -> DatasetRecord:
    """The parent's parts, which are shared and not read, and then those of the new rows."""
    record, old = bench.open(parent)
    # A column that was empty or flawed says nothing sure about its type.
    known = [column for column in old.columns if column.missing < old.rows and not column.flaw]
    options = source.options.model_copy(update={"empty_rows": source.options.empty_rows or "drop"})
    new, sha256 = _read(bench, replace(source, options=options), None if old.sparse else known)
    if not new.rows:
        raise Invalid("no_rows", "There are no rows to append. Check the export, and skip_rows.")
    _require_same_columns(old, new)
    table = join_tables([old, new])
    table = replace(table, segments=(*(old.segments or [old.rows]), new.rows))
    Request(options, bench.limits).check_shape(0 if old.sparse else table.rows, len(table.columns))

    shared = dict(zip(old.parts, record.parts, strict=True))
    files = [
        shared.get(part)
        or bench.store.artefacts.put(f"{bench.folder}/part-{number}.arrow", part.to_ipc())
        for number, part in enumerate(table.parts)
    ]
    origin = {"uri": getattr(source, "uri", None), "parent": parent}
    origin["ancestors"] = [*record.layout.get("ancestors", ()), parent]
    return DatasetRecord(
        digest((record.sha256 + sha256).encode()), table.describe() | origin, files
    )


def _read(
    bench: Workbench, source: Upload | Reference, expected: Sequence[Column] | None = None
) -> tuple[Table, str]:
    if isinstance(source, Upload):
        return bench.read(source, expected), source.sha256
    copy = references.copy_in(source.uri, _roots(bench), bench.scratch, bench.limits)
    table = read_tables(copy.files, source.options, bench.limits, bench.scratch, expected)
    return replace(table, notices=(*copy.notices, *table.notices)), copy.sha256


def _roots(bench: Workbench) -> locations.Roots:
    settings, artefacts = bench.settings, bench.store.artefacts.location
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
        fault, mend = ("lack", "Add it, even if empty")
        if name in new.by_name:
            fault, mend = "have", "The dataset does not, so leave it out"
        raise Invalid("columns_differ", f'The new rows {fault} the column "{name}". {mend}.', name)
