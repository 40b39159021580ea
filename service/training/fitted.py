"""Holds the result of training, which is solved once, stored, and loaded for later analyses."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from api_schemas.metrics import Metrics
from api_schemas.models import CvMetrics
from api_schemas.specs import Gam, SpecDocument
from service.errors import Invalid
from service.limits import Limits
from service.model.calibration import Calibration, calibration_of_link
from service.model.predictor import Predictor
from service.model.state import FIT, State
from service.serving.scoring import score_table
from service.tables.table import Table
from service.terms import survey
from service.training.additive import solve_additive
from service.training.baseline_hazard import baseline_hazard
from service.training.budget import check_budget
from service.training.cached_inputs import with_cached_inputs
from service.training.data import TrainingData
from service.training.decisions import decision_rule
from service.training.families import as_stored, estimated_parameter
from service.training.incremental.from_moments import centred, metrics_from_moments
from service.training.incremental.statistics import SufficientStatistics
from service.training.selection import select_rows
from solvers import Fit, Groups, Mask, Path, Progress, fit, fit_path, pinned

# A longer path would slow the saving and loading of every model, so it is refitted on request.
_STORED_PATH_VALUES = 100_000


@dataclass(frozen=True, eq=False)
class Fitted:
    """A model is its training data and the solvers' fit. All else about it follows from those."""

    data: TrainingData
    fit: Fit
    calibration: Calibration | None = None  # Every classifier has one.
    cv: CvMetrics | None = None  # A ridge classifier's figures come with its calibration.
    statistics: SufficientStatistics | None = None  # A large model keeps them for its refresh.
    from_moments: bool = False  # If so, the statistics stand in for the rows, which stay unread.

    @cached_property
    def predictor(self) -> Predictor:
        data, target, intercept = self.data, self.data.target, self.data.spec.fit_intercept
        from_rows = intercept and not self.from_moments
        predictor = Predictor.from_fit(data.encoding, target, self.fit, data.rows, from_rows)
        if intercept and self.from_moments and self.statistics:
            predictor = centred(predictor, self.statistics.training)
        if target.is_survival:
            hazard = baseline_hazard(predictor, data.table, data.selection.train)
            return replace(predictor, baseline_hazard=hazard)
        if target.classes:
            return replace(predictor, decision=decision_rule(data))
        # The range of all the rows is on record, so none is read for it.
        rows = np.ones(data.table.rows, bool) if self.from_moments else data.selection.train
        seen = np.array(survey.ranges(data.table, target.fields, rows))
        return replace(predictor, target_range=seen)

    def score(self, mask: Mask) -> Metrics:
        """Returns the metrics of some rows: with `from_moments`, the training or holdout rows."""
        if self.from_moments and (kept := self.statistics):
            moments = kept.training if mask is self.data.selection.train else kept.holdout
            found = moments and metrics_from_moments(self.predictor, moments, int(mask.sum()))
            if found:
                return found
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
    if isinstance(data.spec, Gam):
        data, found = solve_additive(data, limits, progress)
    else:
        require_affordable(data, limits)
        with data.solving():
            found = fit(data.rows, data.config, data.validation, progress, path_limit, known)
    if data.encoding.centred and found.rank not in (None, data.rows.terms):
        # Among many solutions the basis decides which has the least norm.
        return solve(data.uncentred(), limits, progress, path_limit)
    require_finite(found.coefficients, found.intercepts)
    by_link = data.target.classes and data.target.family
    return Fitted(data, found, calibration_of_link(data.rows.outputs) if by_link else None)


def require_affordable(data: TrainingData, limits: Limits) -> None:
    # Very many folds are slow even to make, so a count in the spec is checked before they are.
    asked = data.spec.cv and data.spec.cv.folds
    folds = asked if isinstance(asked, int) and asked <= data.rows.count else data.validation
    check_budget(data.rows, data.config, folds, limits)


def load_fitted(table: Table, description: dict[str, Any], state: State) -> Fitted:
    """Loads a stored model onto its dataset. No rows are encoded until something asks for them."""
    spec = as_stored(SpecDocument.model_validate(description["spec"]).root)
    predictor = Predictor.from_state(state["predictor"])
    encoding = with_cached_inputs(predictor.encoding, table)
    data = TrainingData(table, spec, select_rows(table, spec), encoding, predictor.target)
    data = replace(data, estimated=estimated_parameter(description))
    return Fitted(data, FIT.load(state["fit"]), calibration=state.get("uncertainty"))


def walked_path(fitted: Fitted, limits: Limits) -> Path:
    """Returns the path of a tuned or stepwise fit, which is solved again if it was not stored."""
    data, chosen = fitted.data, fitted.fit
    if not chosen.path and chosen.path_alphas is not None and not data.config.is_stepwise:
        config = replace(pinned(data.config, chosen), alphas=tuple(chosen.path_alphas))
        with data.solving():
            return fit_path(data.rows, config).through(chosen, chosen.selected or 0)
    path = chosen.path or solve(data, limits, path_limit=np.inf).fit.path
    assert path is not None
    return path


def require_finite(*arrays: np.ndarray) -> None:
    if not all(np.isfinite(array).all() for array in arrays):
        detail = "A coefficient is too large to represent. Rescale the target or the features."
        raise Invalid("overflow", detail)
