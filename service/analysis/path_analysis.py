"""Finds the models that another penalty, or another number of steps, would have given."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from api_schemas.plots import Axis, Mark
from api_schemas.specs import Stepwise
from service.analysis.paths import exact_config
from service.limits import Limits
from service.training.budget import check_budget
from service.training.data import TrainingData
from service.training.fitted import Fitted, walked_path
from service.wording import figure
from solvers import FitConfig, Floats, Folds, Indices, Path, ValidationCurve, fit, fit_path

_ALPHAS = 50
_METRIC_NAMES = {"auc": "1 − AUC", "error": "error rate", "mae": "mean absolute error"}


@dataclass(frozen=True, eq=False)
class PathAnalysis:
    """A model's path and validation curve. Those from training are reused where they exist."""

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
        config = self.data.config
        if self.by_steps:
            return config
        method = "ridge" if config.method == "ols" else config.method
        return replace(exact_config(config, self.fitted.fit, _ALPHAS), method=method)

    @cached_property
    def solutions(self) -> Path:
        if self.by_steps or self._was_tuned:
            return walked_path(self.fitted, self.limits)
        check_budget(self.data.rows, self.config, 1, self.limits)
        return fit_path(self.data.rows, self.config, self.fitted.fit.alpha or 0.0)

    @cached_property
    def curve(self) -> ValidationCurve:
        """This is the validation curve in the spec's `cv.metric`."""
        curve = self.fitted.fit.curve
        return curve if curve and self._was_tuned else self._validated(self.config)

    @cached_property
    def loss_curve(self) -> ValidationCurve:
        """This is the validation curve in the model's own loss, as the training errors are."""
        if self.config.metric == "deviance":
            return self.curve
        return self._validated(replace(self.config, metric="deviance"))

    @property
    def metric_name(self) -> str | None:
        """Names what `curve` measures, unless that is the loss."""
        return _METRIC_NAMES.get(self.config.metric)

    @cached_property
    def selected(self) -> int:
        """Finds the point of the path at which the model itself lies."""
        chosen = self.fitted.fit
        if self.by_steps or self._was_tuned:
            return chosen.selected or 0
        return int(np.abs(self.solutions.alphas - (chosen.alpha or 0.0)).argmin())

    @cached_property
    def best(self) -> int:
        return int(np.nan_to_num(self.curve.mean, nan=np.inf).argmin())

    @cached_property
    def positions(self) -> Floats:
        return (
            np.arange(len(self.solutions.alphas), dtype=float)
            if self.by_steps
            else self.solutions.alphas
        )

    @cached_property
    def validation_name(self) -> str:
        folds = self.data.validation_or_default
        if not isinstance(folds, Folds) or folds.count == self.data.rows.count:
            return "leave-one-out cross-validation"
        return f"{folds.count}-fold cross-validation" + " in time order" * folds.forward

    @property
    def axis(self) -> Axis:
        if self.by_steps:
            return Axis(label="step (more terms →)", scale="count")
        return Axis(
            label=f"{'ridge ' * self.is_unpenalised}alpha (stronger penalty →)", scale="log"
        )

    @property
    def notes(self) -> list[str]:
        if self.is_drawn(self.selected):
            return []
        stand_in = "The model has no penalty, so this shows ridge. " * self.is_unpenalised
        return [f"{stand_in}The model itself lies off the left edge, at alpha 0."]

    @property
    def was_cut_short(self) -> bool:
        """Says whether the spec stopped the steps while they were still cutting the error."""
        config, curve, last = self.config, self.curve, self.selected
        capped = config.max_features or config.max_iter or not isinstance(config.alphas, int)
        if not (self.by_steps and capped and 0 < last == len(curve.mean) - 1):
            return False
        unused = not self.fitted.fit.coefficients.any(axis=0).all()
        return unused and bool(curve.mean[last * 3 // 4] - curve.mean[last] > curve.se[last])

    def is_drawn(self, point: int) -> bool:
        """A logarithmic axis has no place for alpha 0."""
        return self.by_steps or bool(self.positions[point] > 0)

    def points(self, most: int) -> Indices:
        """Chooses evenly spaced points of the path, and the model's own."""
        count = len(self.positions)
        spaced = np.linspace(0, count - 1, min(most, count)).round().astype(int)
        return np.array([at for at in np.union1d(spaced, self.selected) if self.is_drawn(at)], int)

    def place(self, point: int) -> str:
        return f"step {point:,}" if self.by_steps else f"alpha {figure(self.positions[point])}"

    def marks(self, name: str, point: int) -> list[Mark]:
        mark = Mark(name=f"{name} ({self.place(point)})", x=self.positions[point])
        return [mark] if self.is_drawn(point) else []

    def _validated(self, config: FitConfig) -> ValidationCurve:
        validation = self.data.validation_or_default
        if not self.by_steps:
            config = replace(config, alphas=tuple(self.solutions.alphas))
        folds = validation.count if isinstance(validation, Folds) else 1
        check_budget(self.data.rows, config, folds, self.limits)
        curve = fit(self.data.rows, config, validation, path_limit=0).curve
        assert curve is not None
        return curve

    @property
    def is_unpenalised(self) -> bool:
        return self.data.config.method == "ols"

    @property
    def _was_tuned(self) -> bool:
        """Says whether training searched the path, and did so without ending at a limit."""
        chosen = self.fitted.fit
        if chosen.curve is None or self.by_steps:
            return chosen.curve is not None
        limited = chosen.on_edge or self.data.config.max_features is not None
        return len(chosen.curve.mean) > 2 and not limited
