"""Pipeline steps that read a pandas frame's cells as `/predict` does, or else raise.

A pickle names its functions by module, so every step comes from scikit-learn, numpy or
the standard library, and none from here.
"""

import calendar
import re
import unicodedata
from collections import defaultdict
from functools import partial
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from service.model.exports.formula import Lookup
from service.model.exports.levels import Levels, invisible_characters
from service.model.exports.spellings import DIGITS, DateLayout, Spelling
from service.tables.reading.types.scalars import PADDING, spell

Steps = list[FunctionTransformer]

_PLAIN = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_TIME = (
    r"[T ](?:(?:0?[1-9]|1[0-2])(?::[0-5][0-9]){1,2} ?[AP]M"
    r"|(?:[01]?[0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)?)"
)
_ZONE = r" ?(?:Z|UTC|GMT|[+-][0-9]{2}(?::?[0-9]{2})?)"
_MONTH = "(0?[1-9]|1[0-2])"
_DATE_ENDS = "(?=$|[T ])"
_MARK = "\x1a"  # marks a cell for a later step. It is padding, so no trimmed cell ends in it


def call(method: str, *arguments: Any, **keywords: Any) -> FunctionTransformer:
    return FunctionTransformer(methodcaller(method, *arguments, **keywords))


def select(columns: list[str]) -> FunctionTransformer:
    return FunctionTransformer(itemgetter(columns))


def union(pipelines: list[Pipeline]) -> FeatureUnion:
    return FeatureUnion([(f"terms{place}", each) for place, each in enumerate(pipelines)])


def level_indicators(lookup: Lookup) -> tuple[Pipeline, list[int]]:
    """From a frame to one indicator for each known value, with each one's row among the effects."""
    rows: dict[Any, int]
    if lookup.levels:
        steps, rows = _to_levels(lookup.levels)
    else:
        steps, rows = to_floats(lookup.spelling), dict(sorted(lookup.rows.items()))
        rows[np.nan] = lookup.missing_row
    keys = np.array(list(rows), object if lookup.levels else float)
    encoder = OneHotEncoder(categories=[keys], handle_unknown="ignore").fit(keys[:1, None])
    return make_pipeline(*steps, encoder), list(rows.values())


def to_floats(spelling: Spelling, on_clock: bool = False) -> Steps:
    """From a frame to an array, with NaN where a value is missing.

    With `on_clock`, a date is read as its clock shows it, and any offset is ignored.
    """
    kind = spelling.column.type
    steps = [] if kind == "number" else [call("astype", "string")]
    steps += [_trim(), _rewrite(_any_of(spelling.missing_words), np.nan)]
    if kind == "date":
        return steps + _dates(spelling, on_clock)
    steps += _booleans(spelling) if kind == "boolean" else _numbers(spelling)
    if spelling.missing_numbers:
        steps += [call("astype", float), call("replace", spelling.missing_numbers, np.nan)]
    return [*steps, call("to_numpy", dtype=float, na_value=np.nan)]


def _to_levels(levels: Levels) -> tuple[Steps, dict[str, int]]:
    """From a frame to an array of keys, and each key's row among the effects."""
    steps = [
        *_typed_as_text(),
        _trim(),
        call("map", partial(unicodedata.normalize, "NFC")),
        call("replace", {text: f"{_MARK}{row}" for text, row in levels.exact.items()}),
        _rewrite(f"[{invisible_characters()}]", ""),
        _rewrite(r"\s+", " "),
        _rewrite("^ | $", ""),
        call("map", str.casefold),
        call("to_numpy", dtype=object),
    ]
    return steps, levels.folded | {f"{_MARK}{row}": row for row in levels.exact.values()}


def refusing_respelt_numbers(levels: Levels) -> Steps:
    """From a frame to zeros, unless a cell is a number such as 20 that was the level "020"."""
    lost = _any_of([str(spell(value)) for value in levels.respelt_numbers])
    return [
        *_typed_as_text(),
        _rewrite(f"(?s)^(?!{lost}).*", "0.0"),
        _rewrite(lost, r"\g<0> may have lost its zeros, so read this column with dtype=str"),
        call("to_numpy", dtype=float),
    ]


def _typed_as_text() -> Steps:
    """Spells the number 20.0 as "20", as `/predict` does. Cells that were text get a mark."""
    return [
        call("astype", object),
        _rewrite("^", _MARK),
        call("astype", "string"),
        call("fillna", ""),
        _rewrite(r"^(-?[0-9]+)\.0$", r"\1"),
        call("astype", object),
    ]


def _numbers(spelling: Spelling) -> Steps:
    steps = [_rewrite(_any_of(spelling.zeros), "0")] if spelling.zeros else []
    mark, group = re.escape(spelling.decimal), re.escape(spelling.thousands or "")
    grouped = f"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|" if group else ""
    digits = f"((?:{grouped}[0-9]+)(?:{mark}[0-9]*)?|{mark}[0-9]+)"
    by_form = defaultdict(list)
    for template, form in spelling.templates.items():
        before, _, after = map(re.escape, template.partition(DIGITS))
        by_form[form].append((before, after))
    for form, templates in by_form.items():
        # Only one of the groups takes part in a match, and the others are empty.
        pattern = "|".join(f"{before}{digits}{after}" for before, after in templates)
        groups = "".join(f"\\g<{group}>" for group in range(1, len(templates) + 1))
        steps.append(_rewrite(f"^(?:{pattern})$", form.replace(DIGITS, groups) + _MARK))
    if group:
        steps.append(_rewrite(f"{group}(?=.*{_MARK})", ""))
        steps.append(_rewrite(f"{mark}(?=.*{_MARK})", "."))
    if by_form:
        steps.append(_rewrite(f"{_MARK}$", ""))
    return [*steps, _refuse_all_but(_PLAIN, "a number")]


def _booleans(spelling: Spelling) -> Steps:
    steps = [_refuse_all_but(f"(?ai:{'|'.join(map(re.escape, spelling.truths))})", "a boolean")]
    for value in (0, 1):
        words = [word for word, truth in spelling.truths.items() if truth == value]
        steps.append(_rewrite(f"(?ai){_any_of(words)}", str(value)))
    return steps


def _dates(spelling: Spelling, on_clock: bool) -> Steps:
    """Each date is put year first, since pandas would guess the order and the century."""
    field = {"d": "(?P<d>[0-9]{1,2})", "m": "(?P<m>[0-9]{1,2})", "y": "(?P<y>[0-9]{4}|[0-9]{2})"}
    day, name = field["d"] + "(?:st|nd|rd|th)?", r"(?P<m>[A-Za-z]{3,9})\.?"
    layouts = [
        *map(_date_pattern, spelling.date_layouts),
        f"(?P<y>[0-9]{{4}})(?P<gap>[-/.]){field['m']}(?P=gap){field['d']}",
        "(?P<y>(?:19|20)[0-9]{2})(?P<m>[0-9]{2})(?P<d>[0-9]{2})",
        f"{day}[-/ ]?{name}[-/, ]*{field['y']}",
        f"{name}[-/ ]{day}[-/, ]+{field['y']}",
    ]
    # The mark and the colons keep a date that has been rewritten from matching again.
    steps = [_rewrite(f"^{each}{_DATE_ENDS}", r"\g<y>:\g<m>:\g<d>" + _MARK) for each in layouts]
    steps.append(_rewrite("^((?:19|20)[0-9]{2})[-/]([0-9]{2})$", r"\1:\2:1" + _MARK))
    for number, month in enumerate(calendar.month_name[1:], 1):
        steps.append(_rewrite(f"(?ai):(?:{month}|{month[:3]}|{month[:4]}):", f":{number}:"))
    years = range(spelling.century_start, spelling.century_start + 100)
    for century in sorted({year // 100 for year in years}):
        endings = "|".join(f"{year % 100:02}" for year in years if year // 100 == century)
        steps.append(_rewrite(f"^(?=(?:{endings}):)", f"{century:02}"))
    return [
        *steps,
        _rewrite(f"^([0-9]{{4}}):{_MONTH}:([0-9]{{1,2}}){_MARK}", r"\1-\2-\3"),
        _rewrite("(?<=-)(?=[0-9](?:$|[-T ]))", "0"),
        _refuse_all_but(f"[0-9]{{4}}-{_MONTH}-[0-9]{{2}}(?:{_TIME}(?:{_ZONE})?)?", "a date"),
        _rewrite(r"(?<=\.[0-9]{6})[0-9]+", ""),
        *[_rewrite(f"^([-0-9]{{10}}{_TIME}){_ZONE}$", r"\1")] * on_clock,
        call("astype", object),
        call("astype", "datetime64[us, UTC]"),
        call("to_numpy", dtype="datetime64[us]"),
        call("__sub__", np.datetime64(0, "us")),
        call("__truediv__", np.timedelta64(1, "D")),
    ]


def _date_pattern(layout: DateLayout) -> str:
    fields = zip(layout.order, layout.sizes, strict=True)
    first, second, third = (f"(?P<{name}>[0-9]{{{size}}})" for name, size in fields)
    space = " ?" * (layout.sizes[-1] == 4)
    return f"{first}(?P<gap>[{re.escape(layout.marks)}]){space}{second}(?P=gap){space}{third}"


def _trim() -> FunctionTransformer:
    return _rewrite(f"^[{PADDING}]+|[{PADDING}]+$", "")


def _any_of(words: list[str]) -> str:
    return f"^(?:{'|'.join(map(re.escape, words))})$"


def _refuse_all_but(pattern: str, kind: str) -> FunctionTransformer:
    """Spoils any other text, so that its conversion raises an error that explains it."""
    return _rewrite(f"^(?!(?:{pattern})$)", f"this export cannot read {kind} spelled ")


def _rewrite(pattern: str, replacement: str | float) -> FunctionTransformer:
    """Rewrites the cells that hold text, and leaves typed ones alone."""
    return call("replace", re.compile(pattern), replacement, regex=True)
