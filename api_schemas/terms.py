"""The fields of a spec that add curves, date parts and pairs to its terms."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StrictBool

from api_schemas.options import WHOLE, ColumnName, Options, expecting, optional, refusal

DatePart = Literal["quarter", "month", "day", "weekday", "hour", "minute"]


class Curve(Options):
    knots: Annotated[int, Field(strict=True, ge=2, le=100), WHOLE] | None = optional(
        "The number of knots, counting both ends. The default rises from 4 to 16 with the number "
        "of rows."
    )


def _distinct_pairs(pairs: list[list[str]]) -> list[list[str]]:
    seen = set()
    for first, second in pairs:
        if first == second:
            raise refusal(f'"{first}" is paired with itself. For a curve, use `splines`.')
        if (pair := frozenset([first, second])) in seen:
            raise refusal(f'The pair of "{first}" and "{second}" is given twice. Remove one.')
        seen.add(pair)
    return pairs


Pairs = Annotated[
    list[Annotated[list[ColumnName], Field(min_length=2, max_length=2)]],
    Field(max_length=1000),
    expecting('a list of up to 1,000 pairs of columns, such as [["variant", "device"]]'),
    AfterValidator(_distinct_pairs),
]
ChosenPairs = Annotated[
    Literal["auto"] | Pairs,
    expecting('`auto`, or a list of distinct pairs of columns, such as [["variant", "device"]]'),
]
Splines = Annotated[
    StrictBool | list[ColumnName] | dict[ColumnName, Curve],
    expecting(
        'true, a list of columns, or an object such as {"area": {"knots": 8}}, with 2 to 100 knots'
    ),
]
DateParts = Annotated[
    StrictBool | dict[ColumnName, list[DatePart]],
    expecting(
        'true, or an object such as {"sold": ["month", "hour"]}. The parts are quarter, month, '
        "day, weekday, hour and minute"
    ),
]
