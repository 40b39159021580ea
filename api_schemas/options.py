"""The values and nested objects that specs are made of."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    StrictBool,
    StrictInt,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic_core import PydanticCustomError


def refusal(message: str) -> PydanticCustomError:
    """A validation error whose text is the message alone."""
    return PydanticCustomError("invalid_spec", "{message}", {"message": message})


def expecting(description: str) -> WrapValidator:
    """Gives one error for a union, in place of one for each member."""

    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise refusal(f"Input should be {description}") from None

    return WrapValidator(validate)


def _whole(value: Any) -> Any:
    """JSON has one kind of number, so `1e6` is an integer."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def optional(description: str, **constraints: Any) -> Any:
    """A field that is null by default."""
    return Field(default=None, description=description, **constraints)


def omitted_if_none(description: str | None = None) -> Any:
    """An optional field that is left out of the JSON where it does not apply."""
    return Field(default=None, description=description, exclude_if=lambda value: value is None)


WHOLE = BeforeValidator(_whole)
Count = Annotated[int, Field(strict=True, ge=1, le=10**12), WHOLE]
Several = Annotated[int, Field(strict=True, ge=2, le=10**12), WHOLE]
Seed = Annotated[int, Field(strict=True, ge=0, le=2**32 - 1), WHOLE]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Positive = Annotated[float, Field(strict=True, allow_inf_nan=False, gt=0)]
NotNegative = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=0)]
Share = Annotated[float, Field(strict=True, ge=0, le=1)]
Shares = Annotated[
    Share | Annotated[list[Share], Field(min_length=1)],
    expecting("a number from 0 to 1, or a list of them"),
]
Grid = Annotated[
    Several | Annotated[list[NotNegative], Field(min_length=1)],
    expecting("a list of alphas, none negative, or a count of at least 2"),
]
FoldCount = Annotated[Several | Literal["loo"], expecting("a count of at least 2, or `loo`")]
ColumnName = Annotated[str, Field(max_length=10_000)]
Targets = Annotated[
    ColumnName | Annotated[list[ColumnName], Field(min_length=1)],
    expecting("a column's name, or a list of them"),
]
ClassWeights = Annotated[
    Literal["balanced"] | dict[ColumnName, Positive],
    expecting("`balanced`, or an object with a positive weight for each label"),
]
ClassLabel = Annotated[
    StrictBool | StrictInt | Number | ColumnName, expecting("a label: text, a number or a boolean")
]
Interval = Annotated[list[Number | None], Field(min_length=2, max_length=2)]
FamilyName = Literal[
    "gaussian",
    "binomial",
    "multinomial",
    "poisson",
    "gamma",
    "tweedie",
    "negative-binomial",
    "quantile",
    "huber",
    "cox",
]
Groups = Annotated[
    Literal["columns"] | dict[ColumnName, Annotated[list[ColumnName], Field(min_length=1)]],
    expecting("`columns`, or an object with a list of columns for each group"),
]
ModelName = Annotated[str, Field(pattern=r"^\w[\w.-]*$", max_length=100)]


class Options(BaseModel, extra="forbid"):
    """A misspelt field is refused, since ignoring it would fit another model than was meant."""

    @model_validator(mode="before")
    @classmethod
    def _is_an_object(cls, given: Any) -> Any:
        if not isinstance(given, dict | cls):
            raise refusal(f"Input should be an object. It takes {', '.join(cls.model_fields)}.")
        return given


class Holdout(Options):
    """A holdout is random rows, whole groups, the latest rows, or those that a column marks.

    A number, such as 0.25, is short for `{"fraction": 0.25}`.
    """

    fraction: Annotated[float, Field(strict=True, gt=0, lt=1)] | None = omitted_if_none(
        "The share of rows held out, 0.25 by default."
    )
    seed: Seed | None = omitted_if_none("The seed of the random draw, 0 by default.")
    train_column: ColumnName | None = omitted_if_none(
        "A column that marks the training rows with true, 1 or `train`, and the holdout with "
        "false, 0 or `test`."
    )
    group: ColumnName | None = omitted_if_none(
        "A column whose groups are held out whole. By default it is `cv.group`."
    )
    time: ColumnName | None = omitted_if_none(
        "A column of times, whose latest rows are held out. By default it is `cv.time`."
    )
    by_row: StrictBool | None = omitted_if_none(
        "Draw the rows at random, even if the folds follow groups or times."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_fraction(cls, given: Any) -> Any:
        return {"fraction": given} if type(given) in (int, float) else given

    @property
    def ways(self) -> int:
        """How many ways of choosing the rows are named."""
        named = self.train_column, self.group, self.time, self.by_row or None
        return sum(way is not None for way in named)

    @model_validator(mode="after")
    def _one_way_to_split(self) -> Self:
        if self.ways > 1:
            raise refusal("Give just one of `train_column`, `group`, `time` and `by_row`.")
        if self.train_column is None:
            self.fraction, self.seed = self.fraction or 0.25, self.seed or 0
        elif self.fraction is not None or self.seed is not None:
            raise refusal("Give either `train_column`, or `fraction` and `seed`, not both.")
        return self


class CrossValidation(Options):
    folds: FoldCount | None = optional(
        "The number of folds. The default is 5, or `loo` (leave one out) for ridge where that is "
        "exact."
    )
    shuffle: StrictBool = True
    seed: Seed = 0
    rule: Literal["min", "1se"] = Field(
        default="min",
        description="`1se` takes the simplest model within a standard error of the best.",
    )
    metric: Literal["deviance", "auc", "error", "mae"] = Field(
        default="deviance",
        description="What chooses among the alphas or steps: the family's deviance, a classifier's "
        "AUC or error rate, or the mean absolute error.",
    )
    group: ColumnName | None = optional(
        "A column whose groups each stay in one fold. By default it is `holdout.group`, and null "
        "turns that off."
    )
    time: ColumnName | None = optional(
        "A column of times, so that each fold trains on earlier rows only. By default it is "
        "`holdout.time`, and null turns that off."
    )

    @model_validator(mode="after")
    def _one_way_to_split(self) -> Self:
        if self.time is not None:
            if self.group is not None:
                raise refusal("Folds follow either `group` or `time`. Remove one of them.")
            if self.folds == "loo":
                raise refusal("Folds by `time` need a number of `folds`, not `loo`.")
            self.shuffle = False
        if self.metric == "auc" and self.folds == "loo" and self.group is None:
            raise refusal("One row has no AUC. Give a number of `folds`, or another `metric`.")
        return self

    def with_default_folds(self, exact_loo: bool = False) -> "CrossValidation":
        if self.folds is not None:
            return self
        plain = self.group is None and self.time is None and self.metric == "deviance"
        return self.model_copy(update={"folds": "loo" if exact_loo and plain else 5})


class Polynomial(Options):
    degree: Annotated[int, Field(strict=True, ge=1, le=100), WHOLE] = 2
    interaction_only: StrictBool = False
