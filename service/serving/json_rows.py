"""JSON rows straight to a model's inputs, with no data frame between.

This reads rows that are in good order. For the rest it gives None, and the general table reader
then matches loose names, reads numbers from text, or says what is wrong.
"""

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, cycle, repeat, starmap
from operator import itemgetter
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
import numpy as np
import scipy.sparse as sp
from msgspec.structs import astuple

from api_schemas.datasets import Column
from api_schemas.notices import Notice
from service.json_text import Runs
from service.model.batches import Batch
from service.model.predictor import Predictor
from service.tables.reading.formats.json_keys import has_keys, reconcile
from service.tables.reading.types.dates import POSIX_CENTURY, utc_offset
from service.tables.reading.types.scalars import PADDING, parse_cell, sentinels
from service.terms.categorical import UNSEEN
from service.terms.inputs import Inputs
from solvers import Floats, Indices

Row = Sequence[Any]
Rows = tuple[Batch, Sequence[Notice]]  # the rows, and the warnings from reading them

_STRUCT_FIELDS = 256  # msgspec looks through a struct's fields one by one
_ROWS_WORTH_A_DECODER = 100
_NUMBER = float | None
_CELL = str | int | float | bool | None
_EPOCH, _DAY = datetime(1970, 1, 1), timedelta(days=1)


class NotPlain(Exception):
    """The rows need the general table reader."""


class RowReader:
    """Reads the rows of one model, with decoders that are made for its columns."""

    def __init__(self, predictor: Predictor) -> None:
        encoding, self._columns = predictor.encoding, predictor.required
        self.names = names = [column.name for column in self._columns]
        place_of = {name: place for place, name in enumerate(names)}
        self._needed = [name for name in names if name not in predictor.unused]
        self._target, self._sparse = predictor.target, encoding.sparse
        self.categories = encoding.categories
        self._levels = [category.code_of for category in encoding.categories]
        self._level_places = [place_of[category.column] for category in encoding.categories]
        self._number_places = sorted(set(range(len(names))).difference(self._level_places))
        self._pick_numbers = _picker(self._number_places, len(names))
        self._pick_levels = _picker(self._level_places, len(names))

        numbers = [self._columns[place] for place in self._number_places]
        self.parsed_columns = [
            (i, column) for i, column in enumerate(numbers) if column.type != "number"
        ]
        self._clocks = [
            (i, each) for i, each in self.parsed_columns if each.name in encoding.clock_dates
        ]
        self.number_names = [column.name for column in numbers]
        self._pack = struct.Struct(f"{len(numbers)}d").pack
        self.takes_matrix = not self.parsed_columns and not self._levels
        blanks = [(i, sentinels(column.na_values or [])) for i, column in enumerate(numbers)]
        self._blanks = [(i, values) for i, values in blanks if values]

        kinds = [_NUMBER if column.type == "number" else _CELL for column in self._columns]
        array: Any = tuple[*kinds]  # type: ignore[valid-type]
        self._kinds, self._arrays = dict(zip(names, kinds, strict=True)), list[array]
        record = _record(self._kinds)
        self._decoder = _decoder(list[array | record] if record else list[array])  # type: ignore[valid-type]
        # A caller who has sent keys that the model does not know will probably send them again.
        self._wider_decoder: msgspec.json.Decoder[Any] | None = None

    def read(self, body: bytes) -> Rows | None:
        try:
            rows, notices = self._decode(body)
        except _UNREADABLE:
            return None
        return (batch, notices) if (batch := self._batch(rows)) else None

    def read_runs(self, body: bytes) -> Iterator[Batch]:
        """Reads a long body, a run of rows at a time."""
        try:
            rows, start = _UNPARSED.decode(body).rows, 0
        except _UNREADABLE:
            raise NotPlain from None
        if memoryview(rows)[:1] != b"[":
            raise NotPlain
        for run in Runs(rows):
            batch, notices = self.read(b'{"rows":%b}' % run) or (None, ())
            if batch is None or notices:  # A notice counts its rows in the whole body.
                raise NotPlain
            yield batch.starting_at(start)
            start += len(batch.places)

    def from_arrays(self, rows: Sequence[Row]) -> Batch | None:
        try:
            return self._batch(msgspec.convert(rows, self._arrays))
        except msgspec.ValidationError:
            return None

    def from_matrix(self, numbers: Floats, codes: Indices | None = None) -> Batch | None:
        """`numbers` has the features that are not categories, and then any offset columns."""
        if self._blanks:
            numbers = numbers.copy()
            for place, values in self._blanks:
                numbers[np.isin(numbers[:, place], values), place] = np.nan
        offsets = None
        if count := len(self._target.offset_columns):
            numbers, offsets = numbers[:, :-count], self._target.offsets_from(numbers[:, -count:])
            if np.isnan(offsets).any():
                return None
        codes = np.empty((len(numbers), 0), np.int32) if codes is None else codes
        inputs = Inputs(numbers, codes)
        if self._sparse:
            inputs = Inputs(numbers[:, :0], codes, sp.csr_array(numbers))
        return Batch(inputs, range(len(numbers)), offsets)

    def code_of(self, category: int, cell: Any, row: int | None = None) -> int:
        """Finds a cell's level, despite its case or a stray space, or a number for its digits."""
        if (code := self._levels[category].get(cell)) is not None:
            return code
        column = self._columns[self._level_places[category]]
        return self.categories[category].find(parse_cell(cell, column, row))

    def _decode(self, body: bytes) -> tuple[Sequence[Row], Sequence[Notice]]:
        """Gives no rows if a key may be given twice, since msgspec would keep the last silently."""
        try:
            rows = self._decoder.decode(body).rows
        except msgspec.ValidationError:
            return self._decode_wider(body) or self._decode_objects(body)
        if tuple in (kinds := set(map(type, rows))):
            return rows if len(kinds) == 1 else [], ()
        sound = has_keys(body, 1 + len(rows) * len(self._columns))
        return list(map(astuple, rows)) if sound else [], ()

    def _decode_wider(self, body: bytes) -> tuple[Sequence[Row], Sequence[Notice]] | None:
        """Reads objects that have the same extra keys as those of an earlier body."""
        with suppress(msgspec.ValidationError):
            rows = self._wider_decoder.decode(body).rows if self._wider_decoder else ()
            if rows and has_keys(body, 1 + len(rows) * len(astuple(rows[0]))):
                return list(map(itemgetter(slice(len(self.names))), map(astuple, rows))), ()
        return None

    def _decode_objects(self, body: bytes) -> tuple[Sequence[Row], Sequence[Notice]]:
        """Reads objects that leave out some keys, or have others too, or have very many."""
        rows = _OBJECTS.decode(body).rows
        # Rows that are mostly gaps would outgrow their body, so the limits must judge them.
        most = len(body) + len(self.names) - len(self._needed)
        if len(rows) * len(self._needed) > len(body) or len(rows) * len(self.names) > 8 * most:
            return [], ()
        if not has_keys(body, 1 + sum(map(len, rows))):
            return [], ()
        notices: Sequence[Notice] = ()
        try:
            cells = list(_picker(self.names, None)(rows))
            if len(rows) >= _ROWS_WORTH_A_DECODER:
                record = _record(self._kinds | {key: self._kinds.get(key, Any) for key in rows[0]})
                self._wider_decoder = record and _decoder(list[record])  # type: ignore[valid-type]
        except KeyError:
            keys = dict.fromkeys(chain.from_iterable(rows))
            respelt, notices = reconcile(lambda: rows, keys, self.names)
            if respelt or not all(name in keys for name in self._needed):
                return [], ()
            cells = [tuple(map(row.get, self.names)) for row in rows]
        return msgspec.convert(cells, self._arrays), notices

    def _batch(self, rows: Sequence[Row]) -> Batch | None:
        if not rows:
            return None
        numbers = self._numbers(rows).reshape(len(rows), len(self._number_places))
        batch = self.from_matrix(numbers, self._codes(rows) if self._levels else None)
        if batch and self._clocks:
            inputs = batch.inputs._replace(
                utc_offsets=self._utc_offsets(rows, batch.inputs.numbers)
            )
            return batch._replace(inputs=inputs)
        return batch

    def _utc_offsets(self, rows: Sequence[Row], numbers: Floats) -> Indices:
        offsets = np.zeros(numbers.shape, np.int16)
        for place, column in self._clocks:
            cells = list(map(itemgetter(self._number_places[place]), rows))
            order, century = column.date_order, column.century_start or POSIX_CENTURY
            minutes = {
                cell: utc_offset(str(cell).strip(PADDING), order, century) or 0
                for cell in set(cells)
            }
            offsets[:, place] = [minutes[cell] for cell in cells]
        return offsets

    def _numbers(self, rows: Sequence[Row]) -> Floats:
        if not self.parsed_columns:
            try:
                return np.frombuffer(b"".join(starmap(self._pack, self._pick_numbers(rows))))
            except struct.error:  # Twice as quick as what follows, but it takes no null.
                pass
        cells, width = list(chain.from_iterable(self._pick_numbers(rows))), len(self.number_names)
        for place, column in self.parsed_columns:
            cells[place::width] = _parsed(cells[place::width], column)
        return np.fromiter(cells, float, len(cells))

    def _codes(self, rows: Sequence[Row]) -> Indices:
        cells = list(chain.from_iterable(self._pick_levels(rows)))
        codes = list(map(dict.get, cycle(self._levels), cells, repeat(UNSEEN)))
        if UNSEEN in codes:
            for index in [index for index, code in enumerate(codes) if code == UNSEEN]:
                row, place = divmod(index, len(self._levels))
                codes[index] = self.code_of(place, cells[index], row + 1)
        return np.array(codes, np.int32).reshape(len(rows), -1)


_READERS: WeakKeyDictionary[Predictor, RowReader] = WeakKeyDictionary()


def reader_of(predictor: Predictor) -> RowReader:
    if (reader := _READERS.get(predictor)) is None:
        reader = _READERS[predictor] = RowReader(predictor)
    return reader


def _record(kinds: dict[str, Any]) -> Any:
    """Makes the type of an object with exactly these keys, or gives None if msgspec cannot."""
    if len(kinds) <= _STRUCT_FIELDS:
        keys = {f"f{place}": key for place, key in enumerate(kinds)}
        fields = zip(keys, kinds.values(), strict=True)
        with suppress(ValueError):  # No field's name may hold a quote or a backslash.
            return msgspec.defstruct(
                "Row", fields, rename=keys, forbid_unknown_fields=True, gc=False
            )
    return None


def _decoder(rows: Any) -> msgspec.json.Decoder[Any]:
    body = msgspec.defstruct("Body", [("rows", rows)], forbid_unknown_fields=True)
    return msgspec.json.Decoder(body)


_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_UNPARSED = _decoder(msgspec.Raw)
_OBJECTS = _decoder(list[dict[str, Any]])


def _picker(places: list[Any], width: int | None) -> Callable[[Sequence[Any]], Iterable[Row]]:
    """Gives each row's items at `places` as a sequence, which `itemgetter` does for two or more."""
    if len(places) == width:
        return iter
    return partial(map, itemgetter(*places) if len(places) > 1 else partial(_items, places))


def _items(places: list[Any], row: Any) -> Row:
    return [row[place] for place in places]


def _parsed(cells: list[Any], column: Column) -> list[float | None]:
    """Reads booleans or dates as numbers. Each distinct cell is parsed once."""
    numbers: dict[Any, Any] = {}
    for row, cell in enumerate(cells, 1):
        if cell not in numbers:
            value = parse_cell(cell, column, row)
            numbers[cell] = (value - _EPOCH) / _DAY if isinstance(value, datetime) else value
    return list(map(numbers.get, cells))
