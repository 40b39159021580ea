"""A model as one SELECT. Only dates are spelled differently in SQLite and PostgreSQL."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

import numpy as np

from service.errors import Invalid
from service.serving.exports.formula import Formula, Lookup, Number

Dialect = Literal["postgresql", "sqlite"]

_DOUBLE = "CAST({} AS DOUBLE PRECISION)"
_DAYS = {
    "postgresql": _DOUBLE.format("EXTRACT(EPOCH FROM CAST({} AS TIMESTAMP))") + " / 86400",
    # A Julian day has too few digits to spare, but SQLite keeps whole milliseconds.
    "sqlite": "ROUND((JULIANDAY({}) - 2440587.5) * 86400000) / 86400000",
}
_NOT_A_NUMBER = "LTRIM({}, '0123456789+-.eE') <> ''"
_NOT_A_DATE = {
    "postgresql": "{text} NOT LIKE '____-__-__%' AND CAST(PG_TYPEOF({cell}) AS TEXT) ~ 'text|char'",
    "sqlite": "({text} NOT LIKE '____-__-__%' OR JULIANDAY({cell}) IS NULL)",
}
# PostgreSQL fails the whole query if one row's EXP leaves the range of a double.
_EXP = (
    "(SELECT CASE WHEN s.score < -708 THEN 0 WHEN s.score > 709.78 THEN 1.7976931348623157e308"
    " ELSE EXP(s.score) END FROM (SELECT {} AS score) AS s)"
)
_BACKWARD = {None: "{}", "log": _EXP, "log1p": f"{_EXP} - 1"}


def as_sql(formula: Formula, table: str, dialect: Dialect) -> bytes:
    target = formula.predictor.target
    numbers = [_number(number, dialect) for number in formula.numbers]
    scores = [_score(formula, numbers, output) for output in range(len(target.outputs))]
    if target.classes is not None:
        results = {"prediction": _chosen_class(target.classes, scores)}
    else:
        names = [f"prediction_{name}" for name in target.outputs] if scores[1:] else ["prediction"]
        predictions = map(_BACKWARD[target.transform].format, scores)
        results = dict(zip(names, predictions, strict=True))
    guard = "".join(f"WHEN {test} THEN NULL\n    " for test in _misreadings(formula, dialect))
    if guard:
        results = {name: f"CASE {guard}ELSE {value} END" for name, value in results.items()}
    selected = "".join(f"  {value} AS {_name(name)},\n" for name, value in results.items())
    return f"SELECT\n{selected}  t.*\nFROM {_name(table)} AS t;\n".encode()


def _misreadings(formula: Formula, dialect: Dialect) -> Iterator[str]:
    """Tests for cells that a database would make something of, as SQLite makes 0 of `$5`."""
    used = zip(formula.terms, np.count_nonzero(formula.weights, axis=1), strict=True)
    for place in sorted({factor for term, counts in used if counts for factor in term}):
        number = formula.numbers[place]
        name, blanks = number.column.name, number.missing_words
        if number.column.type == "boolean":
            odd = f"LOWER({_text(name)}) NOT IN ({', '.join(map(_literal, _truths(number)))})"
        elif number.column.type == "date":
            odd = _NOT_A_DATE[dialect].format(text=_text(name), cell=f"t.{_name(name)}")
        else:
            odd = _NOT_A_NUMBER.format(_text(name))
        yield f"{_is_filled(name, blanks)} AND {odd}"
    plain = [lookup.column for lookup in formula.lookups if lookup.numeric and lookup.effects.any()]
    for name in filter(None, [*plain, formula.predictor.target.offset]):
        yield f"{_is_filled(name, [''])} AND {_NOT_A_NUMBER.format(_text(name))}"


def _score(formula: Formula, numbers: list[str], output: int) -> str:
    parts = [_DOUBLE.format(_literal(float(formula.base[output])))]
    weights = formula.weights[:, output].tolist()
    for term, centre, weight in zip(formula.terms, formula.centres.tolist(), weights, strict=True):
        if weight:
            product = " * ".join(numbers[factor] for factor in term)
            parts.append(f"{_literal(weight)} * ({product} - {_literal(centre)})")
    parts += [_lookup(item, output) for item in formula.lookups if item.effects[:, output].any()]
    if offset := formula.predictor.target.offset:
        parts.append(_value(offset, [""], _DOUBLE))
    return _sum(parts)


def _sum(parts: list[str]) -> str:
    """Bracketed in runs, because SQLite refuses an expression over 1,000 deep."""
    while len(parts) > 100:
        parts = [_sum(parts[start : start + 100]) for start in range(0, len(parts), 100)]
    return "(" + "\n    + ".join(parts) + ")"


def _number(number: Number, dialect: Dialect) -> str:
    column = number.column
    if column.type == "boolean":
        value = f"CASE LOWER({_text(column.name)}){_cases(_truths(number).items())} END"
    else:
        conversion = _DAYS[dialect] if column.type == "date" else _DOUBLE
        value = _value(column.name, number.missing_words, conversion)
    for blank in number.missing_numbers:
        value = f"NULLIF({value}, {_literal(blank)})"
    value = f"COALESCE({value}, {_literal(number.fill)})"
    return f"({value} - {_literal(number.shift)})" if number.shift else value


def _truths(number: Number) -> dict[str, float]:
    words = {"false": 0.0, "0": 0.0, "0.0": 0.0, "true": 1.0, "1": 1.0, "1.0": 1.0}
    return words | {word.lower(): value for word, value in number.spellings.items()}


def _value(column: str, blanks: list[str], conversion: str) -> str:
    converted = conversion.format(f"t.{_name(column)}")
    return f"CASE WHEN {_is_filled(column, blanks)} THEN {converted} END"


def _is_filled(column: str, blanks: list[str]) -> str:
    """SQLite would cast a blank to 0, and PostgreSQL would carry a NaN into the sum."""
    words = ", ".join(map(_literal, dict.fromkeys([*blanks, "NaN"])))
    return f"{_text(column)} NOT IN ({words})"


def _lookup(lookup: Lookup, output: int) -> str:
    effects = lookup.effects[:, output].tolist()
    # No database value equals a level that holds a NUL.
    cases = [(key, effects[row]) for key, row in lookup.rows.items() if "\0" not in str(key)]
    value = _value(lookup.column, [""], _DOUBLE) if lookup.numeric else _text(lookup.column)
    return (
        f"CASE WHEN {value} IS NULL THEN {_literal(effects[lookup.missing_row])}"
        f" ELSE CASE {value}{_cases(cases)} ELSE {_literal(effects[0])} END END"
    )


def _chosen_class(classes: list[Any], scores: list[str]) -> str:
    labels = [_literal(name) for name in classes]
    if len(scores) == 1:
        return f"CASE WHEN {scores[0]} > 0 THEN {labels[1]} ELSE {labels[0]} END"
    pairs = enumerate(zip(labels, scores, strict=True))
    rows = ",\n    ".join(f"({name}, {score}, {place})" for place, (name, score) in pairs)
    return (
        f"(SELECT s.column1 FROM (VALUES {rows}) AS s ORDER BY s.column2 DESC, s.column3 LIMIT 1)"
    )


def _cases(pairs: Iterable[tuple[Any, float]]) -> str:
    return "".join(f"\n      WHEN {_literal(key)} THEN {_literal(value)}" for key, value in pairs)


def _text(column: str) -> str:
    # Qualified by the table, or SQLite would take a misspelt name for a string.
    return f"TRIM(CAST(t.{_name(column)} AS TEXT))"


def _name(name: str) -> str:
    return _quoted(name, '"')


def _literal(value: str | float | bool) -> str:
    if isinstance(value, str):
        return _quoted(value, "'")
    if isinstance(value, bool):
        return str(value).upper()
    return f"({value!r})" if repr(value).startswith("-") else repr(value)


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        detail = f"SQL cannot spell {text!r}, which holds a NUL. Rename it, or use another format."
        raise Invalid("not_exportable", detail)
    return mark + text.replace(mark, mark * 2) + mark
