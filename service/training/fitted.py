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
from service.serving.calibration import Calibration
from service.serving.predictor import Predictor
from service.serving.scoring import score_table
from service.storage.model_state import FIT
from service.tables.encoding import survey
from service.tables.table import Table
from service.training.budget import check_budget
from service.training.decisions import decision_rule
from service.training.problem import Problem
from service.training.remembering import remembering
from service.training.selection import select_rows
from solvers import Fit, Floats, Groups, Mask, Path, Progress, fit

# A longer path would slow the saving and loading of every model, so it is refitted on request.
_STORED_PATH_VALUES = 100_000

State = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Fitted:
    problem: Problem
    fit: Fit
    # A classifier has these once it is calibrated.
    calibration: Calibration | None = field(default=None, kw_only=True)
    cv: CvMetrics | None = field(default=None, kw_only=True)

    @cached_property
    def predictor(self) -> Predictor:
        problem = self.problem
        predictor = Predictor.from_fit(
            problem.encoding, problem.target, self.fit, problem.rows, problem.spec.fit_intercept
        )
        seen = self.target_range(problem.selection.train)
        return replace(predictor, decision=decision_rule(problem), target_range=seen)

    def target_range(self, rows: Mask) -> Floats | None:
        table, target = self.problem.table, self.problem.target
        return None if target.classes else np.array(survey.ranges(table, target.fields, rows))

    def score(self, mask: Mask) -> Metrics:
        return score_table(self.predictor, self.problem.table, mask, self.calibration)

    def to_state(self) -> State:
        state = {"predictor": self.predictor.to_state(), "fit": FIT.dump(self.fit)}
        return state | ({"uncertainty": self.calibration} if self.calibration else {})


def solve(
    problem: Problem,
    limits: Limits,
    progress: Progress | None = None,
    path_limit: float = _STORED_PATH_VALUES,
    known: Groups | None = None,
) -> Fitted:
    require_affordable(problem, limits)
    with problem.solving():
        found = fit(problem.rows, problem.config, problem.validation, progress, path_limit, known)
    if problem.encoding.centred and found.rank not in (None, problem.rows.terms):
        # Among many solutions the basis decides which has the least norm.
        return solve(problem.uncentred(), limits, progress, path_limit)
    require_finite(found.coefficients, found.intercepts)
    return Fitted(problem, found)


def require_affordable(problem: Problem, limits: Limits) -> None:
    # Very many folds are slow even to make, so a count in the spec is checked before they are.
    asked = getattr(getattr(problem.spec, "cv", None), "folds", None)
    folds = asked if isinstance(asked, int) and asked <= problem.rows.count else problem.validation
    check_budget(problem.rows, problem.config, folds, limits)


def recall(table: Table, description: dict[str, Any], state: State) -> Fitted:
    """A stored model on its dataset. No rows are encoded until something asks for them."""
    spec = SpecDocument.model_validate(description["spec"]).root
    predictor = Predictor.from_state(state["predictor"])
    encoding = remembering(predictor.encoding, table)
    problem = Problem(table, spec, select_rows(table, spec), encoding, predictor.target)
    return Fitted(problem, FIT.load(state["fit"]), calibration=state.get("uncertainty"))


def walked_path(fitted: Fitted, limits: Limits) -> Path:
    """The path along which a tuned or stepwise fit chose, refitted if it was too long to store."""
    path = fitted.fit.path or solve(fitted.problem, limits, path_limit=np.inf).fit.path
    assert path is not None
    return path


def require_finite(*arrays: np.ndarray) -> None:
    if not all(np.isfinite(array).all() for array in arrays):
        detail = "A coefficient is too large to represent. Rescale the target or the features."
        raise Invalid("overflow", detail)
