"""Finds reasons not to call a model sound, however small its errors are."""

from typing import NamedTuple

from api_schemas.comparisons import Entry
from api_schemas.models import Description
from service.wording import named


class Objection(NamedTuple):
    headline: str
    reason: str


def objections(model: Description | Entry) -> list[Objection]:
    """The gravest objection comes first."""
    codes, found = {notice.code for notice in model.warnings}, []
    if "target_leak" in codes:
        leaks = [n.column for n in model.warnings if n.code == "target_leak" and n.column]
        reason = (
            f"The target follows almost exactly from {named(list(dict.fromkeys(leaks)))}. Unless "
            "those values are known when you predict, the model will do far worse in use than it "
            "does here."
        )
        found.append(Objection("A feature may give the target away", reason))
    if not model.nonzero:
        reason = "Every coefficient is zero, so no feature has any part in a prediction."
        found.append(Objection("It uses no terms", reason))
    if "not_converged" in codes:
        reason = "The solver stopped short, so the coefficients are not yet the best for the spec."
        found.append(Objection("Its fit is unfinished", reason))
    return found
