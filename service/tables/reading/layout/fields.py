"""A header's names are filled in, told apart, and matched to a model's here."""

from collections import Counter
from collections.abc import Sequence
from typing import cast, get_args

from api_schemas.datasets import ColumnType
from api_schemas.notices import Notice
from service.errors import Invalid
from service.tables.reading.names import match_names, positional_name, tidy
from service.tables.reading.raw import RawTable, Request
from service.tables.reading.types.scalars import quote
from service.tables.reading.types.type_inference import Field


def make_fields(raw: RawTable, request: Request) -> tuple[list[Field], set[int], list[Notice]]:
    """Gives a field for each position, the positions to leave out, and the warnings."""
    written = [tidy(name) for name in raw.names]
    positions, notices = raw.positions or range(len(written)), []
    headed = raw.read.get("header", True)
    if not headed:
        written, notice = _positional_names(positions, request)
        notices.append(notice)
    taken = set(written)
    counts = Counter[str]()
    fields, left_out = [], set()
    for position, name in enumerate(written):
        counts[name] += 1
        if not name:
            name = _unused(positional_name(positions[position]), taken)
        elif counts[name] > 1:
            policy = request.options.duplicate_names or (
                "refuse" if request.needs(name) else "rename"
            )
            if policy == "refuse":
                detail = (
                    f"Columns {written.index(name) + 1} and {position + 1} are both named "
                    f"{quote(name)}. Rename one, or set duplicate_names to first or rename."
                )
                raise Invalid("duplicate_column", detail, name)
            if policy == "first":
                left_out.add(position)
            name = _unused(f"{name}_{counts[name]}", taken)
        fields.append(Field(name, not written[position]))
    for position in raw.categories:
        fields[position].given = "category"
    _give_types(fields, request)
    return fields, left_out, notices


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _positional_names(positions: Sequence[int], request: Request) -> tuple[list[str], Notice]:
    names, wanted = list(map(positional_name, positions)), request.expected_names
    width = len(names)
    if len(wanted) == width and not set(wanted) <= set(names):
        names = wanted
    order = ", ".join(map(quote, names[:3])) + (" and so on" if width > 3 else "")
    message = f"No row names the columns, so they are taken to be {order}."
    return names, Notice(code="no_header", message=message)


def _give_types(fields: list[Field], request: Request) -> None:
    by_name = {field.name: field for field in fields}
    for entry in request.options.types or ():
        name, _, kind = entry.rpartition(":")
        if kind not in get_args(ColumnType):
            kinds = ", ".join(get_args(ColumnType))
            detail = (
                f"Write each entry of types as column:type, not as {quote(entry)}. The types are "
                f"{kinds}."
            )
            raise Invalid("bad_option", detail)
        if not (found := match_names(by_name, [name])):
            detail = (
                f"The option types names {quote(name)}, which is not a column. Check its spelling."
            )
            raise Invalid("unknown_column", detail, name)
        by_name[found[name]].given = cast(ColumnType, kind)
    if request.expected is None:
        return
    for field in fields:
        field.needed = False
    matches = match_names(by_name, request.expected_names)
    for column in request.expected:
        if column.name in matches:
            field = by_name[matches[column.name]]
            field.name, field.given, field.trained = column.name, column.type, column
            field.needed = True
