"""What to fit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from solvers.arrays import Floats, Indices
from solvers.families import Family

Method = Literal["ols", "ridge", "elastic-net", "lars", "forward-selection", "forward-stagewise"]

# Told the fraction done, from any thread. Whatever it raises stops the fit.
Progress = Callable[[float], None]


@dataclass(frozen=True)
class FitConfig:
    """A model and how to choose among its candidates. The lasso is an elastic net of ratio 1."""

    method: Method  # with a family, `ols` stands for its unpenalised fit
    # One value fixes alpha. Several, or a count for an automatic grid, need folds to choose.
    # `lars` takes one value, or a count to run to the end. The other methods ignore it.
    alphas: tuple[float, ...] | int = 100
    l1_ratios: tuple[float, ...] = (1.0,)
    # The relaxed lasso: this share of the penalised fit, the rest least squares on its terms.
    relax: tuple[float, ...] = (1.0,)
    standardize: bool = True
    intercept: bool = True
    lower: Floats | None = None  # one bound a term, in the data's units; not for stepwise methods
    upper: Floats | None = None
    penalty_factors: Floats | None = None  # one multiplier of the penalty a term, used as given
    # The group lasso: one group number a term. A term that is penalised alone has its own number.
    groups: Indices | None = None
    max_features: int | None = None
    rule: Literal["min", "1se"] = "min"
    metric: Literal["deviance", "auc", "error", "mae"] = "deviance"  # by which folds choose
    criterion: Literal["aic", "bic"] | None = None  # stepwise methods without folds
    solver: Literal["auto", "coordinate-descent", "lars"] = "auto"
    shuffle_seed: int | None = None  # coordinate descent in a seeded random order
    max_iter: int | None = None  # sweeps of coordinate descent, or steps of the other solvers
    tol: float | None = None  # the relative KKT residual at which coordinate descent may stop
    lasso_modification: bool = True
    step: float = 0.01  # forward stagewise, in standard deviations of the target and the term
    family: Family | None = None  # None is squared error
    memory: float = float("inf")  # bytes; within them a fit takes its fastest route

    @property
    def is_stepwise(self) -> bool:
        return self.method in ("lars", "forward-selection", "forward-stagewise")

    @property
    def has_alpha(self) -> bool:
        return self.method in ("ridge", "elastic-net", "lars")

    def is_smooth(self, l1_ratio: float) -> bool:
        """Whether the penalty has no l1 part."""
        return self.method in ("ols", "ridge") or l1_ratio == 0
