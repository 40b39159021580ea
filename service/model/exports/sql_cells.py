"""SQL that reads one cell as `/predict` does, or else gives NULL.

A database would make something of any text: SQLite casts `$5` to 0, and `1-2` to 1.
"""

import string
import sys
from dataclasses import dataclass

from api_schemas.datasets import Column
from api_schemas.exports import ExportQuery
from service.model.exports import sql_dates
from service.model.exports.formula import Lookup, Number
from service.model.exports.levels import Levels
from service.model.exports.spellings import DIGITS, Spelling
from service.model.exports.sql_syntax import (
    among,
    case,
    double,
    identifier,
    let,
    literal,
    only,
    switch,
)
from service.tables.reading.types.scalars import PADDING, spell
from service.terms.axes import Clock

_PADDING = literal(PADDING.replace("\0", ""))
_IS_TYPED_NUMBER = {
    "postgresql": "CAST(PG_TYPEOF({}) AS TEXT) ~ '^(smallint|integer|bigint|numeric|real|double)'",
    "sqlite": "TYPEOF({}) IN ('integer', 'real')",
}
# The two databases share no regular expressions. This tests for a sign, digits and an exponent.
_IS_PLAIN = (
    "LTRIM(RTRIM(LOWER(SUBSTR(c.v, 2)), '0123456789'), '.0123456789') IN ('', 'e', 'e+', 'e-')"
    " AND LTRIM(SUBSTR(LTRIM(c.v, '+-.') || '?', 1, 1), '0123456789') = ''"
    " AND c.v NOT LIKE '%.%.%' AND RTRIM(c.v, 'eE+-') = c.v"
)


@dataclass(frozen=True)
class Cells:
    """Writes the expressions that read the table `t`. In them, `c.v` is the cell's trimmed text."""

    query: ExportQuery

    def number(self, number: Number) -> str:
        value = self._read(number.column, number.spelling, literal(number.fill), "{}")
        return f"({value} - {literal(number.shift)})" if number.shift else value

    def clock_seconds(self, date: Number, clock: Clock) -> str:
        """A date's whole seconds since 1970, on the clock that its parts follow."""
        return self._read(date.column, date.spelling, literal(date.fill), "{}", clock)

    def effect(self, lookup: Lookup, output: int) -> str:
        effects = lookup.effects[:, output].tolist()
        missing = literal(effects[lookup.missing_row])
        if lookup.levels:
            return self._level_effect(lookup.column, lookup.levels, effects, missing)
        by_value = {value: effects[row] for value, row in lookup.rows.items()}
        effect = switch("{}", by_value, literal(effects[0]))
        return self._read(lookup.column, lookup.spelling, missing, effect)

    def _cell(self, column: Column) -> str:
        header = column.header if self.query.names == "headers" else None
        # Qualified by the table, or SQLite would take a misspelt name for a string.
        return f"t.{identifier(header or column.name)}"

    def _read(
        self,
        column: Column,
        spelling: Spelling,
        missing: str,
        result: str,
        clock: Clock | None = None,
    ) -> str:
        """`result` is a template for the cell's value, and `missing` stands in for all of it."""
        cell, dialect = self._cell(column), self.query.dialect
        text = f"CAST({cell} AS TEXT)"
        if column.type == "boolean":
            value = switch("LOWER(c.v)", spelling.truths).replace("\n     ", "")
        elif column.type == "date":
            text = sql_dates.DATE_TEXT[dialect].format(cell)
            if clock:
                value = sql_dates.clock_seconds(cell, spelling, dialect, clock)
            else:
                value = sql_dates.days(f"TRIM({text})", spelling, dialect)
        else:
            value = self._amount(cell, spelling)
        is_missing = f"c.v IS NULL OR {among('c.v', spelling.missing_words)}"
        if spelling.missing_numbers:
            is_missing += f" OR {among('c.x', spelling.missing_numbers)}"
        finite = f"ABS(c.x) <= {sys.float_info.max!r}"
        outcome = case((is_missing, missing), (finite, result.format("c.x")))
        return let(outcome, {"v": f"TRIM({text})"}, {"x": double(value)})

    def _amount(self, cell: str, spelling: Spelling) -> str:
        # The cell itself is cast, since SQLite's text for a float has only 15 digits.
        plain = case((_IS_PLAIN, double(cell)))
        readings = [plain]
        if spelling.decimal == ",":  # as text, 1.250 is then over a thousand
            typed = _IS_TYPED_NUMBER[self.query.dialect].format(cell)
            readings = [case((typed, double(cell))), _formatted(cell, spelling), plain]
        elif spelling.templates:
            readings.append(_formatted(cell, spelling))
        if spelling.zeros:
            readings.append(case((among("c.v", spelling.zeros), "0")))
        return f"COALESCE({', '.join(readings)})" if readings[1:] else plain

    def _level_effect(
        self, column: Column, levels: Levels, effects: list[float], missing: str
    ) -> str:
        cell = self._cell(column)
        steps = [{"v": f"TRIM(CAST({cell} AS TEXT), {_PADDING})"}]
        branches, key = [("c.v IS NULL", missing)], "c.v"
        if levels.numbers:  # to `/predict`, the number 20.0 is the level "20"
            typed, key = _IS_TYPED_NUMBER[self.query.dialect].format(cell), "c.k"
            padded = f"{typed} AND c.v LIKE '%.%' AND c.v NOT LIKE '%e%'"
            steps.append({"k": case((padded, "RTRIM(RTRIM(c.v, '0'), '.')"), otherwise="c.v")})
            if levels.respelt_numbers:
                branches.append(
                    (f"{typed} AND {among(key, map(spell, levels.respelt_numbers))}", "NULL")
                )
        is_unseen = (
            f"NOT {only(levels.possible_characters, key)}"
            f" OR {only(levels.folded_characters, f'LOWER({key})')} AND {key} NOT LIKE '%  %'"
        )
        effect = case((is_unseen, literal(effects[0])))
        for expression, rows in ((f"LOWER({key})", levels.lowered), (key, levels.exact)):
            effect = switch(expression, {text: effects[row] for text, row in rows.items()}, effect)
        return let(case(*branches, otherwise=effect), *steps)


def _formatted(cell: str, spelling: Spelling) -> str:
    """Reads a number with its column's unit, decimal mark and thousands mark."""
    text, mark, group = f"TRIM(CAST({cell} AS TEXT))", spelling.decimal, spelling.thousands
    affixes = "".join(sorted(set("".join(spelling.templates)) - {*string.digits, ".", ","}))
    valid = f"LTRIM(c.whole, '0123456789') = '{mark}' AND LTRIM(c.digits, '{mark}') <> ''"
    digits = "c.digits"
    if group:
        shape = group.join(["___"] * 6) + mark
        valid += (
            f" OR LTRIM(c.whole, '0123456789{group}') = '{mark}' AND c.whole NOT LIKE '0%'"
            f" AND c.whole LIKE SUBSTR('{shape}', {len(shape) + 1} - LENGTH(c.whole))"
            f" AND LENGTH(c.whole) - LENGTH(REPLACE(c.whole, '{group}', ''))"
            " = (LENGTH(c.whole) - 2) / 4"
        )
        digits = f"REPLACE(REPLACE(c.digits, '{group}', ''), '{mark}', '.')"
    form = switch(f"REPLACE({text}, c.digits, '{DIGITS}')", spelling.templates).replace(
        "\n     ", ""
    )
    marked = f"CASE WHEN c.digits LIKE '%{mark}%' THEN c.digits ELSE c.digits || '{mark}' END"
    return let(
        case((valid, double(f"REPLACE({form}, '{DIGITS}', {digits})"))),
        {"digits": f"TRIM({text}, {literal(affixes)})"},
        {"whole": f"RTRIM({marked}, '0123456789')"},
    )
