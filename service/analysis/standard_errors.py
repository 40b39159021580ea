"""The tests and intervals of an unpenalised model, and its likelihood."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from api_schemas.inference import InferenceQuery
from api_schemas.metrics import finite
from api_schemas.notices import Notice
from service.errors import Invalid
from service.memory import budget
from service.tables.reading.names import match_names
from service.training.data import TrainingData
from service.training.fitted import Fitted
from service.training.roles import require_role
from service.training.selection import groups_of
from solvers import Floats, Indices, sampling_of

Columns = dict[str, Floats]  # one value for the intercept, and then one a term

TESTS = ("standard_error", "t", "p", "lower", "upper")
_FEW_CLUSTERS = 30


@dataclass(frozen=True)
class StandardErrors:
    errors: Floats  # (outputs, 1 + terms)
    degrees_of_freedom: float  # of Student's t, which is the normal distribution if they are ∞

    def tests(self, output: int, estimates: Floats, level: float) -> Columns:
        errors, freedom = self.errors[output], self.degrees_of_freedom
        t, reach = estimates / errors, -special.stdtrit(freedom, (1 - level) / 2) * errors
        p = 2 * special.stdtr(freedom, -np.abs(t))
        return dict(zip(TESTS, (errors, t, p, estimates - reach, estimates + reach), strict=True))


class UnpenalisedInference:
    """Holds a model's standard errors of each kind, in the data's units."""

    def __init__(self, fitted: Fitted, query: InferenceQuery) -> None:
        self._data = data = fitted.data
        self._family, basis = data.config.family, data.encoding.raw_units
        clusters = None if query.cluster is None else _clusters(data, query.cluster)
        self._sampling = sampling = sampling_of(data.rows, data.config, fitted.fit)
        self._likelihood, sandwich = sampling.likelihood(), sampling.sandwich(basis)
        self.whitening, estimable = sampling.whitening, sampling.whitening.estimable()
        estimable[0] &= self._has_intercept
        freedom = np.inf if self._family else sampling.residual_df

        def masked(errors: Floats, freedom: float) -> StandardErrors:
            return StandardErrors(np.where(estimable, errors, np.nan), freedom)

        self.classical = masked(sampling.errors(basis), freedom)
        self.robust: dict[str, StandardErrors] = {}
        if (hc3 := sandwich.hc3_errors()) is not None:
            self.robust["hc3"] = masked(hc3, freedom)
        self._clusters = None if clusters is None else int(clusters.max()) + 1
        if clusters is not None:
            errors = sampling.clustered_errors(sandwich, clusters)
            self.robust["clustered"] = masked(errors, int(clusters.max()))

    def output_figures(self, output: int) -> dict[str, float | None]:
        """Gives the figures of one output of least squares. Other families have none by output."""
        if self._family:
            return {}
        spare, slopes = np.float64(self._sampling.residual_df), self._slopes
        unexplained = self._likelihood.deviance[output] / self._likelihood.null_deviance[output]
        f = (1 - unexplained) / slopes * spare / unexplained if spare else np.nan
        return self._with_criteria(
            self._likelihood.log_likelihood[output] if spare else np.nan,
            r2=1 - unexplained,
            adjusted_r2=1 - unexplained * (spare + slopes) / spare,
            residual_standard_error=self._sampling.sigma[output],
            f=f,
            f_p=special.fdtrc(slopes, spare, f),
        )

    def model_figures(self) -> dict[str, float | None]:
        """Gives the figures that belong to all the outputs together."""
        figures: dict[str, float | None] = {"clusters": self._clusters} if self._clusters else {}
        if self._family is None:
            return figures
        [deviance], [null], [likelihood] = vars(self._likelihood).values()
        dispersion = self._sampling.sigma[0] ** 2 if np.isfinite(likelihood) else np.nan
        ratio = max(null - deviance, 0.0) / dispersion
        return figures | self._with_criteria(
            likelihood,
            deviance=deviance,
            null_deviance=null,
            dispersion=dispersion,
            likelihood_ratio=ratio,
            likelihood_ratio_p=special.chdtrc(self._slopes, ratio) if self._slopes else np.nan,
        )

    def caveats(self) -> Iterator[Notice]:
        if self._sampling.residual_df < 1:
            message = "There are as many coefficients as rows, so the noise cannot be estimated."
            yield Notice(code="no_residual_df", message=message)
        elif "hc3" not in self.robust:
            message = "A row is fitted exactly whatever its target, so HC3 errors are undefined."
            yield Notice(code="no_hc3", message=message)
        if self._clusters and self._clusters < _FEW_CLUSTERS:
            message = (
                f"There are only {self._clusters} clusters. With fewer than about {_FEW_CLUSTERS}, "
                "clustered errors tend to be too small, so treat a marginal p-value with doubt."
            )
            yield Notice(code="few_clusters", message=message)
        if (ratio := self._sampling.overdispersion()) is not None:
            message = (
                f"The target varies {ratio:.3g} times as much as its family allows, so "
                "`standard_error` and `p` overstate the evidence. Use the figures under `hc3`, "
                "or the family `negative-binomial`."
            )
            yield Notice(code="overdispersed", message=message)

    @property
    def _has_intercept(self) -> bool:
        return self._data.config.intercept and (not self._family or self._family.has_intercept)

    @property
    def _slopes(self) -> int:
        """The free coefficients that the model of intercepts alone lacks."""
        intercepts = max(self._data.rows.outputs - 1, 1) if self._family else 1
        return self._sampling.size - intercepts * self._has_intercept

    def _with_criteria(self, likelihood: float, **figures: float) -> dict[str, float | None]:
        """AIC and BIC count the coefficients and an estimated theta, as statsmodels does."""
        size = self._sampling.size + (self._data.estimated == "theta")
        figures["log_likelihood"] = likelihood
        figures["aic"] = 2 * size - 2 * likelihood
        figures["bic"] = np.log(self._data.rows.count) * size - 2 * likelihood
        return {name: finite(value) for name, value in figures.items()}


def _clusters(data: TrainingData, name: str) -> Indices:
    name = match_names(data.table.by_name, [name]).get(name, name)
    require_role(data.table, name, "cluster", set())
    clusters = groups_of(data.table, name, data.selection.train)
    if not clusters.max():
        detail = f'Every training row has the same "{name}". Choose a `cluster` column that varies.'
        raise Invalid("too_few_rows", detail, name)
    cells = (int(clusters.max()) + 1) * data.rows.outputs * (data.rows.terms + 1)
    budget.require(8 * cells, "Use larger clusters, or fewer features or levels")
    return clusters
