"""The kinds of file that are computed for a model on first request, and the keys they are under."""

from typing import Any, NamedTuple

from pydantic_core import to_json

from service.storage import format_1
from service.storage.artefacts import digest


class Derivation(NamedTuple):
    function: str  # "module:name", so that only a worker imports it
    revision: int = 1  # a higher one retires the files that are stored


# The names on the left are part of the stored keys.
DERIVATIONS = {
    "calibration": Derivation("service.training.uncertainty:derive_uncertainty"),
    "intervals": Derivation("service.training.intervals:derive_intervals", 2),
    "path": Derivation("service.training.paths:derive_path"),
    "inference": Derivation("service.training.inference:derive_inference"),
    "plot": Derivation("service.reports.plots.catalogue:derive_plot"),
    "effects": Derivation("service.reports.plots.catalogue:derive_effects"),
    "picture": Derivation("service.reports.drawing:derive_picture"),
    "report": Derivation("service.reports.model_page:derive_page"),
}


def derived_key(kind: str, params: Any) -> str:
    return f"{kind}/{DERIVATIONS[kind].revision}/{digest(to_json(params))}"


def stored_keys(kind: str, params: Any) -> list[str]:
    """The keys that the file may have, with the present one first."""
    former = format_1.DERIVED_KEYS.get(kind)
    return [derived_key(kind, params), *([former] if former else [])]
