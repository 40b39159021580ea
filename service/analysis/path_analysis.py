"""The models that another penalty, or another number of steps, would have given."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from api_schemas.plots import Axis, Mark
from api_schemas.specs import Stepwise
from service.analysis.paths import exact_config
from service.analysis.wording import figure
from service.limits import Limits
from service.training.budget import check_budget
from service.training.data import TrainingData
from service.training.fitted import Fitted, walked_path
from service.training.uncertainty import validation_for
from solvers import FitConfig, Floats, Folds, Indices, Path, ValidationCurve, fit, fit_path

_ALPHAS = 50


@dataclass(frozen=True, eq=False)
class PathAnalysis:
    """Training's own path and curve where it had them, so that the plots show what it saw."""

    fitted: Fitted
    limits: Limits

    @cached_property
    def data(self) -> TrainingData:
        return self.fitted.data.uncentred()

    @property
    def by_steps(self) -> bool:
        return isinstance(self.data.spec, Stepwise)

    @cached_property
    def config(self) -> FitConfig:
        own = self.data.config
        if self.by_steps:
            return own
        method = "ridge" if own.method == "ols" else own.method
        return replace(exact_config(own, self.fitted.fit, _ALPHAS), method=method)

    @cached_property
    def path(self) -> Path:
        if self.by_steps or self._was_tuned:
            return walked_path(self.fitted, self.limits)
        check_budget(self.data.rows, self.config, 1, self.limits)
        return fit_path(self.data.rows, self.config, self.fitted.fit.alpha or 0.0)

    @cached_property
    def curve(self) -> ValidationCurve:
        curve = self.fitted.fit.curve
        if not self._was_tuned:
            config, validation = self.config, validation_for(self.data)
            if not self.by_steps:
                config = replace(config, alphas=tuple(self.path.alphas))
            folds = validation.count if isinstance(validation, Folds) else 1
            check_budget(self.data.rows, config, folds, self.limits)
            curve = fit(self.data.rows, config, validation).curve
        assert curve is not None
        return curve

    @cached_property
    def own(self) -> int:
        """The model's place on the path."""
        chosen = self.fitted.fit
        if self.by_steps or self._was_tuned:
            return chosen.selected or 0
        return int(np.abs(self.path.alphas - (chosen.alpha or 0.0)).argmin())

    @cached_property
    def best(self) -> int:
        return int(np.nan_to_num(self.curve.mean, nan=np.inf).argmin())

    @cached_property
    def positions(self) -> Floats:
        return np.arange(len(self.path.alphas), dtype=float) if self.by_steps else self.path.alphas

    @cached_property
    def validation_name(self) -> str:
        folds = validation_for(self.data)
        if not isinstance(folds, Folds) or folds.count == self.data.rows.count:
            return "leave-one-out cross-validation"
        return f"{folds.count}-fold cross-validation" + " in time order" * folds.forward

    @property
    def axis(self) -> Axis:
        if self.by_steps:
            return Axis(label="step (more terms →)", scale="count")
        return Axis(label=f"{'ridge ' * self._is_ols}alpha (stronger penalty →)", scale="log")

    @property
    def notes(self) -> list[str]:
        if self.is_drawn(self.own):
            return []
        stand_in = "Least squares has no penalty, so this shows ridge. " * self._is_ols
        return [f"{stand_in}The model itself lies off the left edge, at alpha 0."]

    @property
    def was_cut_short(self) -> bool:
        """Whether the spec stopped the steps while they were still cutting the error."""
        config, curve, own = self.config, self.curve, self.own
        capped = config.max_features or config.max_iter or not isinstance(config.alphas, int)
        if not (self.by_steps and capped and 0 < own == len(curve.mean) - 1):
            return False
        unused = not self.fitted.fit.coefficients.any(axis=0).all()
        return unused and bool(curve.mean[own * 3 // 4] - curve.mean[own] > curve.se[own])

    def is_drawn(self, point: int) -> bool:
        """A logarithmic axis has no place for alpha 0."""
        return self.by_steps or bool(self.positions[point] > 0)

    def points(self, most: int) -> Indices:
        """Evenly spaced places on the path, with the model's own among them."""
        count = len(self.positions)
        spaced = np.linspace(0, count - 1, min(most, count)).round().astype(int)
        return np.array([at for at in np.union1d(spaced, self.own) if self.is_drawn(at)], int)

    def place(self, point: int) -> str:
        return f"step {point:,}" if self.by_steps else f"alpha {figure(self.positions[point])}"

    def marks(self, name: str, point: int) -> list[Mark]:
        mark = Mark(name=f"{name} ({self.place(point)})", x=self.positions[point])
        return [mark] if self.is_drawn(point) else []

    @property
    def _is_ols(self) -> bool:
        return self.data.spec.type == "ols"

    @property
    def _was_tuned(self) -> bool:
        """A search that was fenced in says nothing of what lies beyond, so it is done afresh."""
        chosen = self.fitted.fit
        if chosen.curve is None or self.by_steps:
            return chosen.curve is not None
        fenced = chosen.on_edge or self.data.config.max_features is not None
        return len(chosen.curve.mean) > 2 and not fenced
