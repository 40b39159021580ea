"""Finds the keys that some JSON objects leave out or misspell."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from api_schemas.notices import Notice
from service.errors import Invalid
from service.tables.reading.content import occurrences
from service.tables.reading.names import fold, near_names, tidy
from service.tables.reading.raw import MOST_NOTICES, count_rows
from service.tables.reading.types.scalars import encodable, quote

_ROWS_AT_ONCE = 1000
_KEY_END = re.compile(rb'"\s*:')

Row = Mapping[str, Any]
Rows = Callable[[], Iterable[Row]]  # can be read again


class Keys(NamedTuple):
    renames: dict[str, str]  # another spelling: the column's name
    notices: list[Notice]


def reconcile(rows: Rows, keys: Collection[str], wanted: Sequence[str]) -> Keys:
    """Settles the keys of rows that lack some of `keys`. `wanted` are a model's columns."""
    renames = _respellings(rows, keys, wanted)
    names = dict.fromkeys(renames.get(key, key) for key in keys)

    def renamed_rows() -> Iterable[Row]:
        return (renamed(row, renames) for row in rows()) if renames else rows()

    if not wanted:
        notices = chain(map(_merged, renames.items()), _similar(renamed_rows, names))
        return Keys(renames, list(islice(notices, MOST_NOTICES)))
    # A column that no row has is for the caller to refuse, since it may be optional.
    omitted = _omissions(renamed_rows, [name for name in wanted if name in names])
    known = set(wanted)
    near = near_names((name for name in names if name not in known), omitted)
    for key, name, row in _misspellings(renamed_rows, near):
        detail = (
            f"Row {row} has the key {_shown(key)} and lacks {quote(name)}. Correct the spelling, "
            f"or give {quote(name)} as null if it is unknown."
        )
        raise Invalid("misspelt_key", detail, name, row)
    return Keys(renames, [_omitted(name, *omitted[name]) for name in islice(omitted, MOST_NOTICES)])


def renamed(row: Row, renames: Mapping[str, str]) -> Row:
    if renames.keys().isdisjoint(row.keys()):
        return row
    return {renames.get(key, key): value for key, value in row.items()}


def _respellings(rows: Rows, keys: Collection[str], wanted: Sequence[str]) -> dict[str, str]:
    """Keys that differ by case or spaces alone are one column, unless a row holds two of them."""
    claims = defaultdict(list)
    for name in wanted or keys:
        claims[fold(name)].append(name)
    # A model that knows two such names is given each exactly.
    name_of = {folded: same[0] for folded, same in claims.items() if len(same) == 1 or not wanted}
    columns = {key: name_of[folded] for key in keys if (folded := fold(key)) in name_of}
    sizes = Counter(columns.values())
    twins = {key for key, name in columns.items() if sizes[name] > 1}
    distinct: set[str] = set()
    for row in rows() if twins else ():
        if len(held := twins.intersection(row)) > 1:
            times = Counter(columns[key] for key in held)
            distinct.update(name for name in times if times[name] > 1)
    return {key: name for key, name in columns.items() if key != name and name not in distinct}


def _omissions(rows: Rows, names: list[str]) -> dict[str, tuple[int, int]]:
    """For each name that some row lacks: the first such row, and how many there are."""
    everywhere, first, held, total = set(names), dict[str, int](), Counter[str](), 0
    rest = iter(rows())
    while run := list(islice(rest, _ROWS_AT_ONCE)):
        in_run = Counter(chain.from_iterable(run))
        for name in [name for name in everywhere if in_run[name] < len(run)]:
            first[name] = next(i for i, row in enumerate(run, total + 1) if name not in row)
            everywhere.remove(name)
        held.update(in_run)
        total += len(run)
    return {name: (first[name], total - held[name]) for name in names if name in first}


def _misspellings(rows: Rows, near: dict[str, list[str]]) -> list[tuple[str, str, int]]:
    """Lists each misspelt key, the name that it stands in for, and its first row.

    A key that shares any row with its near name is a column of its own, as `wage` beside `age`.
    """
    first: dict[str, int] = {}
    for number, row in enumerate(rows() if near else (), 1):
        for key in filter(near.__contains__, row):
            first.setdefault(key, number)
            near[key] = [name for name in near[key] if name not in row]
    return [(key, near[key][0], number) for key, number in first.items() if near[key]]


def _similar(rows: Rows, names: Collection[str]) -> Iterator[Notice]:
    """Warns of near keys. With no model to say which is right, both may be meant."""
    place = {name: place for place, name in enumerate(names)}
    near = near_names(names, names)
    earlier = {key: [name for name in near[key] if place[name] < place[key]] for key in near}
    for key, name, row in _misspellings(
        rows, {key: found for key, found in earlier.items() if found}
    ):
        message = (
            f"Row {row} has the key {_shown(key)} where others have {_shown(name)}. They were "
            "read as two columns; if they mean the same, spell them alike."
        )
        yield Notice(code="similar_keys", column=encodable(key), message=message)


def _merged(rename: tuple[str, str]) -> Notice:
    key, name = rename
    message = f"The key {_shown(key)} was read as {_shown(name)}, since no row has both."
    return Notice(code="keys_merged", column=tidy(encodable(name)), message=message)


def _omitted(name: str, first: int, count: int) -> Notice:
    message = (
        f"The key {quote(name)} is left out in {count_rows(first, count)}, and counts as a "
        "missing value. Give it as null where that is meant."
    )
    return Notice(code="omitted_key", column=name, message=message)


def _shown(key: str) -> str:
    return quote(encodable(key))


def has_keys(text: bytes, count: int) -> bool:
    """Whether JSON is sure to hold no more than `count` keys, repeats included."""
    return occurrences(text, ":") == count or len(_KEY_END.findall(text)) == count
