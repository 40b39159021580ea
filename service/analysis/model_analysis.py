"""Holds what plots and reports need of a stored model, and computes each part only once."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from api_schemas.metrics import ClassifierMetrics
from api_schemas.models import CvMetrics, Description
from api_schemas.plots import RowChoice
from service.analysis.held_out import Predicted, predicted_rows
from service.analysis.path_analysis import PathAnalysis
from service.analysis.points import why_no_path
from service.analysis.sample import Sample, draw_sample
from service.errors import Invalid
from service.limits import Limits
from service.model.calibration import Calibration, probabilities_of
from service.terms.categorical import label
from service.training.classification import calibrated, calibration_of, cv_metrics, held_out
from service.training.data import TrainingData
from service.training.family_cv import family_cv
from service.training.fitted import Fitted
from service.wording import listed, quoted, shortened
from solvers import Family, FitConfig, Floats, Indices, make_problems


@dataclass(frozen=True, eq=False)
class ModelAnalysis:
    fitted: Fitted
    limits: Limits

    @property
    def data(self) -> TrainingData:
        return self.fitted.data

    @property
    def is_classifier(self) -> bool:
        return self.data.target.classes is not None

    @property
    def family(self) -> Family | None:
        """This is the model's family, or None for squared error."""
        return self.data.target.family

    @property
    def loss_name(self) -> str:
        return "deviance" if self.family else "squared error"

    @property
    def has_path(self) -> bool:
        return why_no_path(self.data.spec) is None

    @cached_property
    def path(self) -> PathAnalysis:
        return PathAnalysis(self.fitted, self.limits)

    @cached_property
    def sample(self) -> Sample:
        return draw_sample(self.data.uncentred())

    @cached_property
    def cross_validated(self) -> Predicted:
        return predicted_rows(self.fitted, "cv")

    @cached_property
    def holdout(self) -> Predicted:
        return predicted_rows(self.fitted, "holdout")

    def rows(self, choice: RowChoice | None) -> Predicted:
        """Gives the chosen rows: by default the holdout's, or else the cross-validated ones."""
        if choice == "train":
            return predicted_rows(self.fitted, choice)
        if choice == "cv" or (choice is None and self.data.selection.holdout is None):
            return self.cross_validated
        return self.holdout

    @cached_property
    def calibration(self) -> Calibration:
        return calibration_of(self.fitted)

    @cached_property
    def classifier_cv(self) -> CvMetrics:
        if self.family:
            return family_cv(self.fitted)
        return cv_metrics(self.fitted, held_out(self.fitted), self.calibration)

    def fall_in_log_loss(self, alpha: float) -> float:
        """Gives the fraction of the cross-validated log loss that another alpha would remove."""
        other = calibrated(replace(self.fitted, fit=replace(self.fitted.fit, alpha=alpha))).cv
        before, after = self.classifier_cv.log_loss, other and other.log_loss
        return 1 - after / before if before and after else 0.0

    def with_log_loss(self, model: Description) -> Description:
        """A classifier in format 1 has no log loss in its metrics, so its rows are scored again."""
        train, rows = model.metrics.train, self.data.selection
        if not isinstance(train, ClassifierMetrics) or train.log_loss is not None:
            return model
        score = replace(self.fitted, calibration=self.calibration).score
        holdout = None if rows.holdout is None else score(rows.holdout)
        metrics = model.metrics.model_copy(update={"train": score(rows.train), "holdout": holdout})
        return model.model_copy(update={"metrics": metrics})

    def actual_and_expected(self, rows: Predicted) -> tuple[Floats, Floats]:
        """Gives the targets and predictions or, for Cox, the events and cumulative hazards."""
        if rows.events is None:
            return rows.actual[:, 0], rows.predicted[:, 0]
        baseline = self.fitted.predictor.baseline_hazard
        assert baseline is not None
        # An event before training's first is set against the hazard of that first one.
        passed = np.maximum(baseline[0].searchsorted(rows.actual[:, 0], "right"), 1)
        return rows.events, baseline[1][passed - 1] * rows.predicted[:, 0]

    @cached_property
    def class_names(self) -> list[str]:
        return [label(name) for name in self.data.target.classes or []]

    def class_index(self, name: str | None) -> int:
        """Finds a class by name. By default it is the positive one."""
        decision = self.fitted.predictor.decision
        assert decision is not None
        return decision.positive if name is None else _index_of(name, self.class_names)

    def probabilities(self, scores: Floats) -> Floats:
        return probabilities_of(self.calibration, scores)

    def predicted_classes(self, scores: Floats) -> Indices:
        decision = self.fitted.predictor.decision
        assert decision is not None
        return decision.choose(scores, self.probabilities(scores))

    @cached_property
    def deviations(self) -> Floats:
        """These are the standard deviations of the reported terms, not of OLS's centred powers."""
        terms = len(self.data.encoding.terms)
        if not self.data.encoding.centred:
            return self.fitted.fit.summary.deviations[:terms]
        plain = make_problems(self.data.uncentred().rows, FitConfig("ols")).whole
        return plain.scaling.moments.deviation[:terms]

    @cached_property
    def scaled_coefficients(self) -> Floats:
        """Each output changes by this much for one standard deviation of each term."""
        return self.fitted.predictor.reported()[1] * np.nan_to_num(self.deviations)

    def output(self, name: str | None) -> int:
        return 0 if name is None else _index_of(name, self.data.target.outputs)

    def fitted_name(self, output: int) -> str:
        """Names the quantity that an output's linear predictor estimates."""
        target = self.data.target
        if self.is_classifier:
            quantity = "log-odds of" if target.link == "logit" else "score for"
            return f"the {quantity} {quoted(target.outputs[output])}"
        if target.is_survival:
            return "the log hazard"
        name = shortened(target.outputs[output], 28)
        if target.link == "log":
            return (
                f"log({name} / {shortened(target.exposure, 20)})"
                if target.exposure
                else f"log({name})"
            )
        return f"{target.transform}({name})" if target.transform else name

    def output_notes(self, output: int) -> list[str]:
        outputs = self.data.target.outputs
        kind = "classes" if self.is_classifier else "targets"
        note = f"This is for {quoted(outputs[output])}, one of {len(outputs)} {kind}."
        return [note] if len(outputs) > 1 else []


def _index_of(name: str, outputs: list[str]) -> int:
    if name not in outputs:
        detail = f'This model has no output "{name[:80]}". Choose among {listed(outputs)}.'
        raise Invalid("unknown_output", detail)
    return outputs.index(name)


def not_applicable(reason: str) -> Invalid:
    return Invalid("plot_not_applicable", reason)
