"""JSON rows straight to a model's inputs, with no data frame between.

This reads rows that are in good order. For the rest it gives None, and the general table reader
then matches loose names, reads numbers from text, or says what is wrong.
"""

import re
import struct
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, cycle, repeat, starmap
from operator import itemgetter
from typing import Annotated, Any
from weakref import WeakKeyDictionary

import msgspec
import numpy as np
import scipy.sparse as sp
from msgspec.structs import astuple

from service.serving.batches import Batch
from service.serving.json_numbers import WORTHWHILE_BYTES, number_array
from service.serving.predictor import Predictor
from service.tables.encoding.categories import UNSEEN
from service.tables.encoding.encoding import Inputs
from service.tables.reading.content import occurrences
from service.tables.reading.keys import has_keys, reconcile
from service.tables.reading.names import fold
from service.tables.reading.scalars import parse_cell, sentinels
from solvers.arrays import Floats, Indices

Row = Sequence[Any]

# msgspec looks through a struct's fields one by one, and cannot name a field with these.
_STRUCT_FIELDS = 256
_UNFIT_FOR_A_FIELD = re.compile(r'["\\\x00-\x1f]')
_NUMBER = float | None
_CELL = str | int | float | bool | None
_ARRAYS = re.compile(rb'\s*(\{\s*"rows"\s*:\s*)?\[\s*\[')
_OPENING, _CLOSING = re.compile(rb'\s*\{\s*"rows"\s*:'), re.compile(rb"\]\s*\}\s*")
_EPOCH, _DAY = datetime(1970, 1, 1), timedelta(days=1)


class RowReader:
    def __init__(self, predictor: Predictor) -> None:
        encoding, self._columns = predictor.encoding, predictor.required
        names = [column.name for column in self._columns]
        place_of = {name: place for place, name in enumerate(names)}
        self._offset, self._sparse = predictor.target.offset is not None, encoding.sparse
        self._factors = encoding.factors
        self._levels = [category.code_of for category in encoding.factors]
        self._level_places = [place_of[category.column] for category in encoding.factors]
        self._number_places = sorted(set(range(len(names))).difference(self._level_places))
        self._pick_numbers = _picker(self._number_places, len(names))
        self._pick_levels = _picker(self._level_places, len(names))
        self._names, self._folded = names, set(map(fold, names))

        numbers = [self._columns[place] for place in self._number_places]
        self._parsed = [(i, column) for i, column in enumerate(numbers) if column.type != "number"]
        self.number_names = [column.name for column in numbers]
        self._pack = struct.Struct(f"{len(numbers)}d").pack
        self.takes_numbers = not self._parsed  # there is no boolean or date to parse
        self.takes_matrix = self.takes_numbers and not self._levels
        blanks = [(i, sentinels(column.na_values or [])) for i, column in enumerate(numbers)]
        self._blanks = [(i, values) for i, values in blanks if values]

        kinds = [_NUMBER if column.type == "number" else _CELL for column in self._columns]
        array: Any = Annotated[
            list[_NUMBER], msgspec.Meta(min_length=len(names), max_length=len(names))
        ]
        self._arrays: Any = list[array if self.takes_matrix else tuple[*kinds]]  # type: ignore[misc,valid-type]
        self._array_decoder, self._record_decoder = _decoder(self._arrays), None
        if len(names) <= _STRUCT_FIELDS and not _UNFIT_FOR_A_FIELD.search("".join(names)):
            rename = {f"f{place}": name for place, name in enumerate(names)}
            record = msgspec.defstruct(
                "Row", zip(rename, kinds, strict=True), rename=rename, gc=False
            )
            self._record_decoder = _decoder(list[record])  # type: ignore[valid-type]

    def read(self, body: bytes) -> Batch | None:
        try:
            if holds_arrays(body):
                return self._read_matrix(body) or self._batch(self._array_decoder.decode(body).rows)
            return self._read_records(body) or self._read_objects(body)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return None

    def from_arrays(self, rows: Sequence[Row]) -> Batch | None:
        try:
            return self._batch(msgspec.convert(rows, self._arrays))
        except msgspec.ValidationError:
            return None

    def from_matrix(self, numbers: Floats, codes: Indices | None = None) -> Batch | None:
        """`numbers` has the features that are not categories, and then the offset."""
        if self._blanks:
            numbers = numbers.copy()
            for place, values in self._blanks:
                numbers[np.isin(numbers[:, place], values), place] = np.nan
        offsets = None
        if self._offset:
            numbers, offsets = numbers[:, :-1], numbers[:, -1:]
            if np.isnan(offsets).any():
                return None
        codes = np.empty((len(numbers), 0), np.int32) if codes is None else codes
        inputs = Inputs(numbers, codes)
        if self._sparse:
            inputs = Inputs(numbers[:, :0], codes, sp.csr_array(numbers))
        return Batch(inputs, range(len(numbers)), offsets)

    def _read_matrix(self, body: bytes) -> Batch | None:
        """Many arrays that hold nothing but numbers."""
        if not self.takes_matrix or len(body) < WORTHWHILE_BYTES:
            return None
        opening, last = _OPENING.match(body), body.rfind(b"]")
        if not opening or not _CLOSING.fullmatch(body, last):
            return None
        numbers = number_array(body[opening.end() : last + 1], len(self._names))
        return None if numbers is None else self.from_matrix(numbers)

    def _read_records(self, body: bytes) -> Batch | None:
        """Objects that each have every key."""
        if self._record_decoder is None:
            return None
        try:
            rows = self._record_decoder.decode(body).rows
        except msgspec.ValidationError:
            return None
        if _may_repeat_a_key(body, len(rows), len(self._names)):
            return None
        return self._batch(list(map(astuple, rows)))

    def _read_objects(self, body: bytes) -> Batch | None:
        """Objects with any number of keys, some of which only other rows may have."""
        rows = _OBJECTS.decode(body).rows
        if len(rows) * len(self._names) > len(body):  # mostly gaps, so subject to the limits
            return None
        keys = set().union(*rows)
        others = keys.difference(self._names)
        if len(keys) - len(others) < len(self._names) or self._folded & set(map(fold, others)):
            return None
        if not has_keys(body, 1 + (filled := sum(map(len, rows)))):
            return None
        cells = [list(map(row.get, self._names)) for row in rows]
        notices = []
        if filled < len(rows) * len(keys):
            in_order = dict.fromkeys(chain.from_iterable(rows)) if others else self._names
            notices = reconcile(lambda: rows, in_order, self._names).notices
        batch = self.from_arrays(cells)
        return batch and batch._replace(notices=notices)

    def _batch(self, rows: Sequence[Row]) -> Batch | None:
        if not rows:
            return None
        numbers = self._numbers(rows).reshape(len(rows), len(self._number_places))
        return self.from_matrix(numbers, self._codes(rows) if self._levels else None)

    def _numbers(self, rows: Sequence[Row]) -> Floats:
        if not self._parsed:
            try:
                return np.frombuffer(b"".join(starmap(self._pack, self._pick_numbers(rows))))
            except struct.error:  # Twice as quick as what follows, but it takes no null.
                pass
        cells, width = list(chain.from_iterable(self._pick_numbers(rows))), len(self.number_names)
        for place, column in self._parsed:
            own = enumerate(cells[place::width], 1)
            cells[place::width] = [_number(parse_cell(cell, column, row)) for row, cell in own]
        return np.fromiter(cells, float, len(cells))

    def _codes(self, rows: Sequence[Row]) -> Indices:
        cells = list(chain.from_iterable(self._pick_levels(rows)))
        codes = list(map(dict.get, cycle(self._levels), cells, repeat(UNSEEN)))
        if UNSEEN in codes:  # Perhaps only by case or a stray space, or as a number for its digits.
            for index in [index for index, code in enumerate(codes) if code == UNSEEN]:
                row, place = divmod(index, len(self._levels))
                column = self._columns[self._level_places[place]]
                level = parse_cell(cells[index], column, row + 1)
                codes[index] = self._factors[place].find(level)
        return np.array(codes, np.int32).reshape(len(rows), -1)


_READERS: WeakKeyDictionary[Predictor, RowReader] = WeakKeyDictionary()


def reader_of(predictor: Predictor) -> RowReader:
    if (reader := _READERS.get(predictor)) is None:
        reader = _READERS[predictor] = RowReader(predictor)
    return reader


def holds_arrays(body: bytes) -> bool:
    return bool(_ARRAYS.match(body))


def _may_repeat_a_key(body: bytes, rows: int, width: int) -> bool:
    """msgspec keeps the last of two values in silence. Each key has a colon, so count those."""
    colons = occurrences(body, ":") - 1
    if colons == rows * width:
        return False
    with suppress(msgspec.DecodeError):
        first = body[body.find(b"{", body.find(b"[")) : body.find(b"}") + 1]
        if colons == rows * len(_KEYS.decode(first)):
            return False
    return not has_keys(body, 1 + sum(map(len, _ALL_KEYS.decode(body).rows)))


def _decoder(rows: Any) -> msgspec.json.Decoder[Any]:
    body = msgspec.defstruct("Body", [("rows", rows)], forbid_unknown_fields=True)
    return msgspec.json.Decoder(body)


_KEYS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ALL_KEYS = _decoder(list[dict[str, msgspec.Raw]])
_OBJECTS = _decoder(list[dict[str, Any]])


def _picker(places: list[int], width: int) -> Callable[[Sequence[Row]], Iterable[Row]]:
    """Gives each row's items at `places` as a sequence, which `itemgetter` does for two or more."""
    if len(places) == width:
        return iter
    return partial(map, itemgetter(*places) if len(places) > 1 else partial(_items, places))


def _items(places: list[int], row: Row) -> Row:
    return [row[place] for place in places]


def _number(value: Any) -> float | None:
    return (value - _EPOCH) / _DAY if isinstance(value, datetime) else value
