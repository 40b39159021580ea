"""Specs say what to train. Each model type is a class, built from the groups of its fields."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, RootModel, StrictBool, model_validator

from api_schemas.options import (
    ClassLabel,
    ClassWeights,
    ColumnName,
    Count,
    CrossValidation,
    FamilyName,
    Grid,
    Groups,
    Holdout,
    Interval,
    ModelName,
    NotNegative,
    Options,
    Polynomial,
    Positive,
    Seed,
    Share,
    Shares,
    Targets,
    omitted_if_none,
    optional,
    refusal,
)
from api_schemas.terms import ChosenPairs, DateParts, Pairs, Splines

# The field that holds a family's parameter, and its default. One with no default is estimated.
FAMILY_PARAMETERS: dict[str, tuple[str, float | None]] = {
    "tweedie": ("power", 1.5),
    "negative-binomial": ("theta", None),
    "quantile": ("quantile", 0.5),
    "huber": ("delta", None),
}


class BaseSpec(Options):
    type: str
    target: Targets
    name: ModelName | None = optional("Save the model as this name's next version.")
    features: list[ColumnName] | None = optional(
        "The columns to predict from. By default they are all the usable ones."
    )
    exclude: list[ColumnName] = Field(default=[], description="Columns to leave out.")
    categorical: list[ColumnName] = Field(
        default=[], description="Number columns to take as categories."
    )
    polynomial: Polynomial | None = None
    splines: Splines = Field(
        default=False,
        description="The columns that get a curve: a list, `true` for all, or an object such as "
        '`{"area": {"knots": 8}}`.',
    )
    date_parts: DateParts = Field(
        default=False,
        description='The date parts to add, such as `{"sold": ["month", "hour"]}`, or `true` for '
        "those that recur.",
    )
    interactions: Pairs = Field(
        default=[],
        description="The pairs whose products to add. Each is of columns of any type, or of date "
        "parts such as `sold.hour`.",
    )
    missing_indicators: StrictBool = Field(
        default=False,
        description="Add a term such as `area=(missing)` for each number with missing values.",
    )
    standardize: StrictBool = Field(default=True, description="Penalise terms on a common scale.")
    fit_intercept: StrictBool = True
    weight: ColumnName | None = optional("A column of row weights.")
    holdout: Holdout | None = None
    cv: CrossValidation | None = optional("These folds measure the model, and do not change it.")

    @property
    def targets(self) -> list[str]:
        return [self.target] if isinstance(self.target, str) else self.target

    @property
    def family_name(self) -> FamilyName:
        return getattr(self, "family", None) or "gaussian"

    @property
    def classifies(self) -> bool:
        return isinstance(self, Classification) or self.family_name in ("binomial", "multinomial")

    @property
    def default_cv(self) -> CrossValidation:
        """Default folds keep apart the groups or times that the holdout does."""
        holdout = self.holdout or Holdout()
        return CrossValidation(group=holdout.group, time=holdout.time)

    @model_validator(mode="after")
    def _folds_follow_holdout(self) -> Self:
        """Random folds would leak the groups or times that the holdout keeps apart."""
        cv, holdout = self.cv, self.holdout
        if self.type == "gam" and "cv" not in self.model_fields_set:  # It always has folds.
            cv = CrossValidation()
        is_open = cv and cv.folds != "loo" and not cv.model_fields_set & {"group", "time"}
        if cv and is_open and holdout and (holdout.group or holdout.time):
            self.cv = CrossValidation(**dict(cv) | {"group": holdout.group, "time": holdout.time})
        return self

    @model_validator(mode="after")
    def _fill_folds(self) -> Self:
        exact = self.type.startswith("ridge") and isinstance(self, Bounded) and not self.constrained
        # Only squared error has an exact leave-one-out, so ridge's folds wait for its family.
        if self.cv and not (exact and getattr(self, "family", "gaussian") is None):
            self.cv = self.cv.with_default_folds(exact and self.family_name == "gaussian")
        return self

    @model_validator(mode="before")
    @classmethod
    def _fields_apply(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        kind = given.get("type")
        for field in given:
            if field not in cls.model_fields and (takers := _types_that_take(field)):
                raise refusal(
                    f"`{field}` does not apply to the type `{kind}`. Remove it, or choose a type "
                    f"that takes it: {', '.join(takers)}."
                )
        if kind in ("lasso", "elastic-net") and given.get("alpha") is None:
            raise refusal(
                f"`{kind}` needs `alpha`, since no value suits all data. Give one, or use the "
                f"type `{kind}-cv`, which chooses it by cross-validation."
            )
        return given


class Regression(BaseSpec):
    target_transform: Literal["log", "log1p"] | None = None
    offset: ColumnName | None = optional(
        "A column added to the prediction, before the transform is undone."
    )


class Labelling(BaseSpec):
    class_weight: ClassWeights | None = optional(
        "A weight for each label, which is 1 if left out, or `balanced` for equal totals. A row "
        "then gets the class with the largest probability × weight."
    )
    positive_class: ClassLabel | None = optional(
        "With two classes, the one that precision, recall, F1 and `threshold` refer to. By "
        "default it is true, yes or the greater number, or else the rarer word."
    )
    threshold: Share | None = optional(
        "A row gets the positive class if its probability is at least this."
    )


class Generalised(Regression, Labelling):
    family: FamilyName | None = optional(
        "The loss to minimise. By default it is `gaussian` for numbers, `binomial` for two "
        "labels and `multinomial` for more."
    )
    power: Annotated[float, Field(strict=True, gt=1, lt=2)] | None = omitted_if_none(
        "The variance of `tweedie` is the mean to this power, which is 1.5 by default."
    )
    theta: Positive | None = omitted_if_none(
        "The variance of `negative-binomial` is μ + μ²/theta. Theta is estimated if it is left out."
    )
    quantile: Annotated[float, Field(strict=True, gt=0, lt=1)] | None = omitted_if_none(
        "For `quantile`, the share of targets that lie below the prediction. The default is 0.5."
    )
    delta: Positive | None = omitted_if_none(
        "For `huber`, the loss grows linearly beyond a residual of this size. The default is a "
        "robust estimate of the scale."
    )
    exposure: ColumnName | None = omitted_if_none(
        "Under the log link, the mean is proportional to this column, such as years insured."
    )
    event: ColumnName | None = omitted_if_none(
        "For `cox`, a column that is 1 where the target is the time of an event, and 0 where the "
        "row is censored."
    )

    @model_validator(mode="after")
    def _parameters_apply(self) -> Self:
        for family, (field, default) in FAMILY_PARAMETERS.items():
            if family == self.family:
                setattr(self, field, getattr(self, field) or default)
            elif getattr(self, field) is not None:
                raise refusal(f"`{field}` needs `family: {family}`. Add that, or remove `{field}`.")
        if (self.family == "cox") != (self.event is not None):
            raise refusal(
                "`family: cox` and `event` go together. `event` names the column that is 1 where "
                "the target is the time of an event, and 0 where the row is censored."
            )
        if self.event is not None and self.cv and self.cv.folds == "loo" and not self.cv.group:
            raise refusal("`cox` judges a fold by the order of its rows. Give `cv.folds` a number.")
        if self.exposure is not None and self.exposure == self.offset:
            raise refusal("`exposure` and `offset` name the same column. Keep one of them.")
        return self


class Classification(Labelling):
    decision: Literal["probability", "scores"] = Field(
        default="probability",
        description="Whether a label is the most probable class, or that of the highest ±1 output "
        "as in scikit-learn.",
    )

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if len(self.targets) > 1:
            raise refusal("A classifier takes one `target`. Train a model for each.")
        return self

    @model_validator(mode="after")
    def _one_way_to_decide(self) -> Self:
        if self.threshold is not None and self.decision == "scores":
            raise refusal("`threshold` is a probability. Remove it, or `decision: scores`.")
        return self


class Bounded(BaseSpec):
    positive: StrictBool = Field(default=False, description="No coefficient may be negative.")
    bounds: dict[ColumnName, Interval] = Field(
        default={}, description="`[low, high]` for a column or a term; null leaves a side open."
    )

    @property
    def constrained(self) -> bool:
        return self.positive or bool(self.bounds)


class Penalised(Bounded):
    penalty_factors: dict[ColumnName, NotNegative] = Field(
        default={},
        description="Each factor multiplies the penalty of a column or a term. A factor of 0 "
        "leaves it unpenalised.",
    )


class Tuned(Penalised):
    """A type lists this base first, since pydantic takes the default of `cv` from the first."""

    alphas: Grid = Field(
        default=100, description="The alphas to try, or how many to place automatically."
    )
    cv: CrossValidation = CrossValidation()


class Capped(Regression):
    max_features: Count | None = optional("The largest number of terms that may be non-zero.")
    max_iter: Count | None = optional(
        "The largest number of sweeps or steps that the solver may take."
    )


class Sparse(Capped, Generalised, Penalised):
    groups: Groups | None = omitted_if_none(
        "Under the group lasso, each group's terms enter or leave together. Name the columns of "
        "each group, or give `columns` to make each column a group."
    )
    solver: Literal["auto", "coordinate-descent", "lars"] = "auto"
    selection: Literal["cyclic", "random"] | None = optional("The order of coordinate descent.")
    seed: Seed = Field(default=0, description="The seed of the `random` selection.")
    tol: NotNegative | None = optional(
        "The relative KKT residual at which coordinate descent may stop."
    )

    @model_validator(mode="after")
    def _groups_have_one_solver(self) -> Self:
        if self.groups and (self.solver, self.tol, self.max_iter) != ("auto", None, None):
            raise refusal("`groups` are solved exactly. Remove `solver`, `tol` and `max_iter`.")
        return self

    @model_validator(mode="after")
    def _fill_selection(self) -> Self:
        if self.solver == "coordinate-descent":
            self.selection = self.selection or "cyclic"
        elif self.selection:
            raise refusal(
                "`selection` needs `solver: coordinate-descent`. Add that, or remove `selection`."
            )
        return self


class Stepwise(Capped):
    cv: CrossValidation | None = optional("Stop at the step whose cross-validated error is least.")
    criterion: Literal["aic", "bic"] | None = optional(
        "Stop at the step where this criterion is least."
    )

    @model_validator(mode="after")
    def _one_way_to_stop(self) -> Self:
        ways = [way for way in ("alpha", "cv", "criterion") if getattr(self, way, None) is not None]
        if len(ways) > 1:
            raise refusal(f"`{ways[0]}` and `{ways[1]}` each say where to stop. Keep one of them.")
        return self


_RELAX = "The penalised fit's share in a blend with least squares on the terms that it kept."


class Unpenalised(Bounded):
    reference_levels: dict[ColumnName, ClassLabel] = Field(
        default={},
        description="For each column, the level that has no term. By default it is the first.",
    )


class Ols(Regression, Unpenalised):
    type: Literal["ols"]


class Glm(Generalised, Unpenalised):
    type: Literal["glm"]


class Gam(Generalised):
    """A penalised additive model that chooses its own curves, date parts, pairs and smoothness."""

    type: Literal["gam"]
    splines: Splines = Field(
        default=True,
        description="By default any number or date may bend. With a list, the others are straight.",
    )
    date_parts: DateParts = Field(
        default=True,
        description="By default the model takes the months, weekdays and hours that help it.",
    )
    interactions: ChosenPairs = Field(  # type: ignore[assignment]
        default="auto", description="`auto` chooses the pairs, and a list fixes them."
    )
    missing_indicators: StrictBool | None = optional(  # type: ignore[assignment]
        "By default the model takes the indicators that help it."
    )
    monotone: dict[ColumnName, Literal["increasing", "decreasing"]] = Field(
        default={},
        description="The columns whose curves may only rise, or only fall. They enter no pair.",
    )
    cv: CrossValidation | None = optional(
        "These folds decide the number of pairs, and measure the model."
    )

    @model_validator(mode="after")
    def _can_be_honoured(self) -> Self:
        if self.family in ("quantile", "huber", "cox"):
            raise refusal(
                f"`gam` does not take the family `{self.family}`. Use `ridge-cv` with `splines`."
            )
        if len(self.targets) > 1:
            raise refusal("`gam` takes one `target`. Train a model for each.")
        if self.cv and self.cv.metric != "deviance":
            raise refusal("`gam` makes its choices by the deviance. Remove `cv.metric`.")
        if self.polynomial or not self.fit_intercept:
            field = "polynomial" if self.polynomial else "fit_intercept"
            raise refusal(f"`gam` makes its own curves, and needs an intercept. Remove `{field}`.")
        return self


class Ridge(Generalised, Penalised):
    type: Literal["ridge"]
    alpha: NotNegative = 1.0


class RidgeCv(Tuned, Generalised):
    type: Literal["ridge-cv"]


class RidgeClassifier(Classification, Penalised):
    type: Literal["ridge-classifier"]
    alpha: NotNegative = 1.0


class RidgeClassifierCv(Tuned, Classification):
    type: Literal["ridge-classifier-cv"]


class Lasso(Sparse):
    type: Literal["lasso"]
    alpha: NotNegative
    relax: Share = Field(default=1.0, description=_RELAX)


class LassoCv(Tuned, Sparse):
    type: Literal["lasso-cv"]
    relax: Shares = Field(default=1.0, description=_RELAX)


class ElasticNet(Sparse):
    type: Literal["elastic-net"]
    alpha: NotNegative
    l1_ratio: Share = 0.5
    relax: Share = Field(default=1.0, description=_RELAX)


class ElasticNetCv(Tuned, Sparse):
    type: Literal["elastic-net-cv"]
    l1_ratio: Shares = 0.5
    relax: Shares = Field(default=1.0, description=_RELAX)


class Lars(Stepwise):
    type: Literal["lars"]
    alpha: NotNegative | None = optional(
        "The alpha at which to stop. By default it is the end of the path."
    )
    lasso_modification: StrictBool = Field(
        default=True, description="Drop a term as it crosses zero."
    )


class ForwardSelection(Stepwise):
    type: Literal["forward-selection"]


class ForwardStagewise(Stepwise):
    type: Literal["forward-stagewise"]
    step: Positive = Field(
        0.01, description="The size of a step, in standard deviations of the target and the term."
    )


AnySpec = (
    Ols
    | Glm
    | Gam
    | Ridge
    | RidgeCv
    | RidgeClassifier
    | RidgeClassifierCv
    | Lasso
    | LassoCv
    | ElasticNet
    | ElasticNetCv
    | Lars
    | ForwardSelection
    | ForwardStagewise
)
Spec = Annotated[AnySpec, Field(discriminator="type")]
SPEC_TYPES: dict[str, type[AnySpec]] = {
    get_args(spec.model_fields["type"].annotation)[0]: spec for spec in get_args(AnySpec)
}


class SpecDocument(RootModel[Spec]):
    """A spec on its own, as in a form field."""


def _types_that_take(field: str) -> list[str]:
    return [kind for kind, spec in SPEC_TYPES.items() if field in spec.model_fields]
