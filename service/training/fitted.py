"""A problem with its solution: made by the solvers, stored, and recalled for later questions."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from api_schemas.metrics import Metrics
from api_schemas.models import CvMetrics
from api_schemas.specs import SpecDocument
from service.errors import Invalid
from service.limits import Limits
from service.model.calibration import Calibration
from service.model.predictor import Predictor
from service.model.state import FIT
from service.serving.scoring import score_table
from service.tables.table import Table
from service.terms import survey
from service.training.budget import check_budget
from service.training.data import TrainingData
from service.training.decisions import decision_rule
from service.training.remembering import remembering
from service.training.selection import select_rows
from solvers import Fit, Floats, Groups, Mask, Path, Progress, fit

# A longer path would slow the saving and loading of every model, so it is refitted on request.
_STORED_PATH_VALUES = 100_000

State = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Fitted:
    data: TrainingData
    fit: Fit
    # A classifier has these once it is calibrated.
    calibration: Calibration | None = field(default=None, kw_only=True)
    cv: CvMetrics | None = field(default=None, kw_only=True)

    @cached_property
    def predictor(self) -> Predictor:
        data = self.data
        predictor = Predictor.from_fit(
            data.encoding, data.target, self.fit, data.rows, data.spec.fit_intercept
        )
        seen = self.target_range(data.selection.train)
        return replace(predictor, decision=decision_rule(data), target_range=seen)

    def target_range(self, rows: Mask) -> Floats | None:
        table, target = self.data.table, self.data.target
        return None if target.classes else np.array(survey.ranges(table, target.fields, rows))

    def score(self, mask: Mask) -> Metrics:
        return score_table(self.predictor, self.data.table, mask, self.calibration)

    def to_state(self) -> State:
        state = {"predictor": self.predictor.to_state(), "fit": FIT.dump(self.fit)}
        return state | ({"uncertainty": self.calibration} if self.calibration else {})


def solve(
    data: TrainingData,
    limits: Limits,
    progress: Progress | None = None,
    path_limit: float = _STORED_PATH_VALUES,
    known: Groups | None = None,
) -> Fitted:
    require_affordable(data, limits)
    with data.solving():
        found = fit(data.rows, data.config, data.validation, progress, path_limit, known)
    if data.encoding.centred and found.rank not in (None, data.rows.terms):
        # Among many solutions the basis decides which has the least norm.
        return solve(data.uncentred(), limits, progress, path_limit)
    require_finite(found.coefficients, found.intercepts)
    return Fitted(data, found)


def require_affordable(data: TrainingData, limits: Limits) -> None:
    # Very many folds are slow even to make, so a count in the spec is checked before they are.
    asked = getattr(getattr(data.spec, "cv", None), "folds", None)
    folds = asked if isinstance(asked, int) and asked <= data.rows.count else data.validation
    check_budget(data.rows, data.config, folds, limits)


def load_fitted(table: Table, description: dict[str, Any], state: State) -> Fitted:
    """A stored model on its dataset. No rows are encoded until something asks for them."""
    spec = SpecDocument.model_validate(description["spec"]).root
    predictor = Predictor.from_state(state["predictor"])
    encoding = remembering(predictor.encoding, table)
    data = TrainingData(table, spec, select_rows(table, spec), encoding, predictor.target)
    return Fitted(data, FIT.load(state["fit"]), calibration=state.get("uncertainty"))


def walked_path(fitted: Fitted, limits: Limits) -> Path:
    """The path along which a tuned or stepwise fit chose, refitted if it was too long to store."""
    path = fitted.fit.path or solve(fitted.data, limits, path_limit=np.inf).fit.path
    assert path is not None
    return path


def require_finite(*arrays: np.ndarray) -> None:
    if not all(np.isfinite(array).all() for array in arrays):
        detail = "A coefficient is too large to represent. Rescale the target or the features."
        raise Invalid("overflow", detail)
