"""The kinds of file that are computed for a model on first request, and the keys they are under.

The HTTP process imports this module too, so each kind imports its code only as it runs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic_core import to_json

from api_schemas.effects import EffectsQuery
from api_schemas.inference import InferenceQuery
from api_schemas.paths import PathQuery
from api_schemas.plots import PictureFormat, PlotName, PlotOptions
from service.analysis.plots.coefficients import ScaledCoefficients
from service.jobs.context import TaskContext
from service.jobs.registry import Task, task
from service.model.state import State
from service.storage import format_1
from service.storage.artefacts import digest
from service.storage.models import ModelRecord

Params = TypeVar("Params")
T = TypeVar("T")


@dataclass(frozen=True)
class Derivation(Generic[Params, T]):
    kind: str  # part of the stored keys
    revision: int  # a higher one retires the files that are stored
    # If so, it is finished though its caller hangs up, or an impatient one could never predict.
    for_predictions: bool
    compute: Callable[[ModelRecord, Params], Task[T]]

    def stored_keys(self, params: Params) -> list[str]:
        """Gives the keys that the file may have, with the present one first."""
        key = f"{self.kind}/{self.revision}/{digest(to_json(params))}"
        former = format_1.DERIVED_KEYS.get(self.kind)
        return [key, former] if former else [key]


def _derivation(
    kind: str, revision: int = 1, for_predictions: bool = False
) -> Callable[[Callable[[TaskContext, ModelRecord, Params], T]], Derivation[Params, T]]:
    return lambda compute: Derivation(kind, revision, for_predictions, task()(compute))


@_derivation("calibration", for_predictions=True)
def calibration(context: TaskContext, record: ModelRecord, _: None) -> State:
    from service.training.classification import calibration_of
    from service.training.fitted import load_fitted

    return calibration_of(load_fitted(*context.training_inputs(record)))


@_derivation("intervals", revision=2, for_predictions=True)
def intervals(context: TaskContext, record: ModelRecord, _: None) -> State:
    from service.training.intervals import derive_intervals

    return derive_intervals(*context.training_inputs(record))


@_derivation("profile", for_predictions=True)
def profile(context: TaskContext, record: ModelRecord, _: None) -> dict[str, Any]:
    from service.training.profiling import derive_profile

    return derive_profile(*context.training_inputs(record))


@_derivation("path")
def path(context: TaskContext, record: ModelRecord, query: PathQuery) -> bytes:
    from service.analysis.paths import derive_path

    return derive_path(*context.training_inputs(record), query, context.limits)


@_derivation("inference")
def inference(context: TaskContext, record: ModelRecord, query: InferenceQuery) -> bytes:
    from service.analysis.inference import derive_inference

    return derive_inference(*context.training_inputs(record), query, context.limits)


@_derivation("effects")
def effects(context: TaskContext, record: ModelRecord, query: EffectsQuery) -> bytes:
    from service.analysis.effects.tables import derive_effects

    return derive_effects(*context.training_inputs(record), query, context.limits)


@_derivation("plot")
def plot(context: TaskContext, record: ModelRecord, asked: tuple[PlotName, PlotOptions]) -> str:
    from service.analysis.plots.catalogue import derive_plot

    return derive_plot(*context.training_inputs(record), asked, context.limits)


@_derivation("coefficients")
def coefficients(
    context: TaskContext, record: ModelRecord, output: str | None
) -> ScaledCoefficients:
    from service.analysis.plots.catalogue import derive_coefficients

    return derive_coefficients(*context.training_inputs(record), output, context.limits)


@_derivation("picture")
def picture(context: TaskContext, record: ModelRecord, asked: tuple[str, PictureFormat]) -> bytes:
    from service.analysis.plots.drawing import draw_picture

    return draw_picture(*asked)


@_derivation("report")
def report(context: TaskContext, record: ModelRecord, identity: dict[str, Any]) -> dict[str, str]:
    from service.analysis.reports.model_page import derive_page

    return derive_page(*context.training_inputs(record), identity, context.limits)
