"""Finds the readings that only a whole column can suggest, for which the file is read again."""

import re
from collections.abc import Iterable, Sequence

from service.tables.reading.profiles import Profile
from service.tables.reading.types.type_inference import Field

_NAMES_A_DATE = re.compile(
    r"(?i:date|datum|fecha|ymd|yyyymmdd|(^|[\W_])(day|dt|dob|time|when|period)($|[\W_]))"
)


def holds_digit_dates(field: Field, profile: Profile) -> bool:
    """Says whether numbers such as 20240131 are dates, which would jump at each month's end."""
    numbers = profile.present and profile.integer and profile.digit_dates
    return bool(numbers and not field.given and _NAMES_A_DATE.search(field.name))


def respellings(field: Field, twins: Sequence[Sequence[str]]) -> frozenset[tuple[str, str]]:
    """Each word that another spells in a different case, with the spelling that both get.

    That is the commonest, or for appended rows the dataset's own. Rows to predict are left alone,
    since the model's levels match in any case.
    """
    if field.trained:
        known = [level.lower() for level in field.trained.top or ()]
        groups = [
            [level, *(word for word in field.stats.word_rows if word.lower() == level.lower())]
            for level in field.trained.top or ()
            if known.count(level.lower()) == 1
        ]
    else:
        groups = [] if field.given else [list(group) for group in twins]
    return frozenset(
        (level, usual)
        for usual, *others in groups
        if _is_one_word([usual, *others])
        for level in others
        if level != usual
    )


def _is_one_word(spellings: Iterable[str]) -> bool:
    """Says whether two words differ only in style. Case matters in codes such as Aa and mW."""
    return all(
        len(set(filter(str.isalpha, text.lower()))) > 2
        and text in (text.lower(), text.upper(), text.title(), text.capitalize())
        for text in spellings
    )
