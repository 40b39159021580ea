"""Pieces of SQL that SQLite and PostgreSQL both understand."""

from collections.abc import Iterable
from typing import Any

from service.errors import Invalid


def identifier(name: str) -> str:
    return _quoted(name, '"')


def literal(value: str | float | bool | None) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, str):
        return _quoted(value, "'")
    if isinstance(value, bool):
        return str(value).upper()
    return f"({value!r})" if repr(value).startswith("-") else repr(value)


def double(expression: str) -> str:
    return f"CAST({expression} AS DOUBLE PRECISION)"


def among(expression: str, values: Iterable[Any]) -> str:
    return f"{expression} IN ({', '.join(map(literal, values))})"


def only(characters: str, expression: str) -> str:
    """Tests that the text holds no other characters."""
    return f"LTRIM({expression}, {literal(characters)}) = ''"


def case(*branches: tuple[str, str], otherwise: str = "NULL") -> str:
    whens = "".join(f"\n      WHEN {test} THEN {value}" for test, value in branches)
    return f"CASE{whens} ELSE {otherwise} END"


def switch(expression: str, values: dict[Any, Any], otherwise: str = "NULL") -> str:
    # No database value equals a key that holds a NUL.
    pairs = [(key, value) for key, value in values.items() if "\0" not in str(key)]
    whens = "".join(f"\n      WHEN {literal(key)} THEN {literal(value)}" for key, value in pairs)
    return f"CASE {expression}{whens} ELSE {otherwise} END" if pairs else otherwise


def let(result: str, *steps: dict[str, str], once: bool = False) -> str:
    """An expression with named parts. Later steps and the result see each as `c.name`.

    With `once`, a limit keeps the planner from copying a part to each place that uses it.
    """
    source, limit = "", " LIMIT 1 OFFSET 0" * once
    for step in steps:
        named = [f"{expression} AS {name}" for name, expression in step.items()]
        source = f" FROM (SELECT {', '.join(['c.*'] * bool(source) + named)}{source}{limit}) AS c"
    return f"(SELECT {result}{source})"


def total(parts: list[str]) -> str:
    """The sum is bracketed in runs, because SQLite refuses an expression over 1,000 deep."""
    while len(parts) > 100:
        parts = [total(parts[start : start + 100]) for start in range(0, len(parts), 100)]
    return "(" + "\n    + ".join(parts) + ")"


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        detail = f"SQL cannot spell {text!r}, which holds a NUL. Rename it, or use another format."
        raise Invalid("not_exportable", detail)
    return mark + text.replace(mark, mark * 2) + mark
