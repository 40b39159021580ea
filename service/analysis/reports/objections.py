"""Reasons not to call a model sound, however small its errors are."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from api_schemas.notices import Notice
from service.analysis.wording import named


class Described(Protocol):
    @property
    def warnings(self) -> Sequence[Notice]: ...

    @property
    def nonzero(self) -> int: ...


class Objection(NamedTuple):
    headline: str
    reason: str


def objections(model: Described) -> list[Objection]:
    """The gravest comes first."""
    codes, found = {notice.code for notice in model.warnings}, []
    if "target_leak" in codes:
        leaks = [n.column for n in model.warnings if n.code == "target_leak" and n.column]
        reason = (
            f"The target follows almost exactly from {named(list(dict.fromkeys(leaks)))}. Unless "
            "that is known when you predict, the errors here say nothing of errors in use."
        )
        found.append(Objection("A feature may give the target away", reason))
    if not model.nonzero:
        reason = "Every coefficient is zero, so no feature has any part in a prediction."
        found.append(Objection("It uses no terms", reason))
    if "not_converged" in codes:
        reason = "The solver stopped short, so the coefficients are not yet those of the spec."
        found.append(Objection("Its fit is unfinished", reason))
    return found
