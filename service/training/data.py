"""Turns a table and a spec into what the solvers take: rows, a configuration and folds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from api_schemas.notices import Notice
from api_schemas.options import CrossValidation
from api_schemas.specs import AnySpec, Gam, Glm, Ols
from service.errors import Invalid
from service.limits import Limits
from service.memory import budget
from service.tables.table import Part, Table
from service.terms.design import design_rows
from service.terms.encoding import Encoding
from service.terms.learning import learn_encoding
from service.terms.survey import TrainingRows
from service.terms.target import Target, learn_target
from service.training.cached_inputs import with_cached_inputs
from service.training.class_weights import class_weights_of
from service.training.config import make_config
from service.training.families import family_of, missing_parameter
from service.training.folds import make_folds, most_folds, training_rows
from service.training.selection import Selection, select_rows
from service.training.term_choices import choices_of
from service.wording import listed
from solvers import (
    FAMILIES,
    FitConfig,
    Floats,
    Folds,
    Indices,
    Mask,
    Rows,
    Separation,
    Unsolvable,
    Validation,
    blas_for,
    can_leave_one_out,
    estimated_family,
    on_threads,
    plan_for,
)

_DEFAULT_FOLDS = 10
_GAM_FOLDS, _GAM_VALIDATED_ROWS = 5, 1500


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Holds all that a fit needs. Arrays by row cover the training rows, in the table's order."""

    table: Table
    spec: AnySpec
    selection: Selection
    encoding: Encoding
    target: Target
    notices: Sequence[Notice] = ()
    estimated: str | None = None  # the spec's field for a parameter that came from the rows

    @cached_property
    def rows(self) -> Rows:
        return self._rows(self.encoding)

    @cached_property
    def config(self) -> FitConfig:
        return make_config(self.spec, self.encoding, self.target.family)

    @cached_property
    def validation(self) -> Validation:
        """This is the validation that the spec asks for, or None if it has no `cv`."""
        return self.validation_by(self.spec.cv) if self.spec.cv else None

    @cached_property
    def validation_or_default(self) -> Validation:
        """This is the spec's validation, or else the best that is cheap."""
        if self.validation is not None:
            return self.validation
        if self.rows.count < 2:
            raise Invalid("too_few_rows", "One row cannot be validated. Train on more rows.")
        rows = self.rows.count if self.classes is None else np.bincount(self.classes).max()
        folds = _GAM_FOLDS if isinstance(self.spec, Gam) else _DEFAULT_FOLDS
        if (cv := self.spec.default_cv).group or cv.time:
            most = min(folds, int(rows), most_folds(self.table, self.selection.train, cv))
            return self.validation_by(cv.model_copy(update={"folds": max(most, 2)}))
        loo = self.has_exact_loo or rows <= folds
        return self.validation_by(CrossValidation(folds="loo" if loo else folds))

    @property
    def enough_validated(self) -> float:
        """With no `cv`, a gam validates its folds only until they have held out this many rows."""
        return _GAM_VALIDATED_ROWS if isinstance(self.spec, Gam) and not self.spec.cv else np.inf

    def fold_count(self, validation: Validation) -> int:
        if not isinstance(validation, Folds):
            return self.rows.count
        return validation.count_to_hold(self.enough_validated)

    def column(self, name: str, rows: Mask) -> Floats:
        return self.table.column(name).to_numpy()[rows].astype(float, copy=False)

    def offsets(self, rows: Mask) -> Floats | None:
        """Returns, as a column, what the offset and the exposure add to these rows' scores."""
        columns = [self.column(name, rows) for name in self.target.offset_columns]
        return self.target.offsets_from(np.column_stack(columns)) if columns else None

    @cached_property
    def classes(self) -> Indices | None:
        if self.target.classes is None:
            return None
        calls = [partial(_class_indices, self.target, part) for part in self.table.parts]
        indices = np.concatenate(list((self.table.mapper or on_threads)(calls)))
        return indices[self.selection.train]

    @cached_property
    def weights(self) -> Floats | None:
        """These come from the weight column, without the class weights."""
        return self.column(self.spec.weight, self.selection.train) if self.spec.weight else None

    @property
    def has_exact_loo(self) -> bool:
        if isinstance(self.spec, Gam):
            return False
        config = self.config
        is_plain_ridge = config.method == "ridge" and config.lower is None and not config.family
        return is_plain_ridge and config.metric == "deviance"

    def validation_by(self, cv: CrossValidation) -> Validation:
        if cv.folds == "loo" and cv.group is None and self.has_exact_loo and self.rows.count > 1:
            if can_leave_one_out(self.rows):
                return "loo"
            cv = cv.model_copy(update={"folds": 5})
        folds = make_folds(self.table, self.selection.train, cv, self.classes)
        if isinstance(self.spec, Gam) or not self.encoding.imputes:
            return folds
        return replace(folds, encoded=[self._encoded_for(folds, k) for k in range(folds.count)])

    def uncentred(self) -> "TrainingData":
        """Returns the data with plain powers, which a penalty or a minimum norm must see."""
        return replace(self, encoding=self.encoding.uncentred()) if self.encoding.centred else self

    @contextmanager
    def solving(self) -> Iterator[None]:
        """Wraps a call of the solvers: reserves their memory, and names what they refuse."""
        cv = self.spec.cv
        folds = cv.folds if cv and isinstance(cv.folds, int) else 5 if cv else 1
        size = plan_for(self.rows, self.config, folds).peak_bytes
        try:
            with budget.reserved(size, "Use fewer features, levels or alphas"), blas_for(self.rows):
                yield
        except Separation as error:
            columns = list(dict.fromkeys(map(self.encoding.column_of, error.terms)))
            detail = (
                f"The fit has no finite optimum: some values of {listed(columns)} always have the "
                "same extreme outcome, so the coefficients would grow without end. Use `ridge-cv` "
                "or `lasso-cv` with a penalty on them, merge rare levels, or exclude them."
            )
            raise Invalid("separation", detail, next(iter(columns), None)) from error
        except Unsolvable as error:
            column = None if error.term is None else self.encoding.column_of(error.term)
            detail = str(error) if column is None else f'Column "{column}": {error}'
            raise Invalid("unsolvable", detail, column) from error

    @cached_property
    def class_weights(self) -> Floats | None:
        """These are the spec's weights for the classes, if it has any."""
        wanted = getattr(self.spec, "class_weight", None)
        names, levels = self.target.classes, self.target.levels
        if not wanted or self.classes is None or names is None or levels is None:
            return None
        return class_weights_of(wanted, names, levels.levels, self.classes, self.weights)

    @cached_property
    def _row_class_weights(self) -> Floats | None:
        """A family is fitted without them, so that its probabilities keep the base rates."""
        if self.target.family or self.class_weights is None:
            return None
        return self.class_weights[self.classes]

    def _rows(self, encoding: Encoding, keep: bool = True) -> Rows:
        train = self.selection.train
        return design_rows(self.table, encoding, self.target, train, self._row_class_weights, keep)

    def _encoded_for(self, folds: Folds, fold: int) -> Rows:
        mask = training_rows(self.selection.train, folds, fold)
        rows = TrainingRows(self.table, mask, self.spec.weight)
        return self._rows(self.encoding.with_fills_from(rows), False)


def prepare(
    table: Table, spec: AnySpec, limits: Limits, rows: Selection | None = None
) -> TrainingData:
    """Learns the encoding from the training rows: those of the spec, unless `rows` are given."""
    selection = rows or select_rows(table, spec)
    target = target_of(table, spec, selection.train)
    encoding, notices = learn_encoding(table, choices_of(spec, table), selection.train, limits)
    encoding = with_cached_inputs(encoding, table)
    return _with_parameter(TrainingData(table, spec, selection, encoding, target, notices))


def _with_parameter(data: TrainingData) -> TrainingData:
    """Estimates the family's parameter where the spec leaves it out."""
    if (field := missing_parameter(data.spec)) is None:
        return data
    if isinstance(data.spec, Gam):  # It estimates theta along with its curves, from this start.
        family = FAMILIES[data.spec.family_name](1.0)
    else:
        with data.solving():
            family = estimated_family(data.rows, data.config)
    spec = data.spec.model_copy(update={field: family.parameter})
    return replace(data, spec=spec, target=replace(data.target, family=family), estimated=field)


def target_of(table: Table, spec: AnySpec, rows: Mask) -> Target:
    return learn_target(
        table,
        spec.targets,
        rows,
        classify=spec.classifies,
        transform=getattr(spec, "target_transform", None),
        offset=getattr(spec, "offset", None),
        weight=spec.weight,
        family=family_of(spec),
        exposure=getattr(spec, "exposure", None),
        event=getattr(spec, "event", None),
    )


def is_unpenalised(spec: AnySpec) -> bool:
    """Says whether the fit maximises a likelihood, with no penalty, bound or selection."""
    return isinstance(spec, Ols | Glm) and not spec.constrained


def is_plain_ols(spec: AnySpec) -> bool:
    """Says whether the textbook sampling theory of least squares holds."""
    return is_unpenalised(spec) and spec.family_name == "gaussian"


def _class_indices(target: Target, part: Part) -> Indices:
    return target.class_indices(part.load(target.names))
