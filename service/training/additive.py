"""Trains a `gam`, and states what it chose as term blocks with coefficients, like any model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from api_schemas.notices import Notice
from service.errors import Invalid
from service.limits import Limits
from service.memory import budget
from service.terms.basis import Basis
from service.terms.block import TermBlock
from service.terms.date_parts import DateParts, PartIndicators
from service.terms.encoding import Encoding
from service.terms.interactions import Interaction, LevelIndicators
from service.terms.learning import imputation_notices
from service.terms.missing import IsMissing, MissingIndicator
from service.terms.splines import Hats, Spline
from service.training.additive_features import AdditiveFeatures
from service.training.budget import check_fits
from service.training.data import TrainingData
from solvers import (
    AdditiveConfig,
    AdditiveFit,
    Fit,
    Floats,
    Folds,
    Progress,
    Sample,
    Summary,
    Unsolvable,
    Validation,
    additive_bytes,
    fit_additive,
    validate_additive,
)

_FITS_A_FOLD = 1000  # A fold costs about as much as ten lasso paths.
_CERTIFIED = 1e-8
_KINDS: dict[type, Callable[[list[Basis]], TermBlock]] = {
    Hats: Spline,
    IsMissing: MissingIndicator,
    PartIndicators: DateParts,
}


def solve_additive(
    data: TrainingData, limits: Limits, progress: Progress | None
) -> tuple[TrainingData, Fit]:
    """Returns the data under the encoding that the fit chose, and the fit on those terms."""
    asked = data.spec.cv and data.spec.cv.folds
    check_fits(_FITS_A_FOLD * min(asked if isinstance(asked, int) else 1, data.rows.count), limits)
    features, folds = AdditiveFeatures(data), data.validation_or_default
    assert isinstance(folds, Folds)
    check_fits(_FITS_A_FOLD * folds.count, limits)
    with _solving(features) as (sample, config):
        found = fit_additive(sample, config, folds, data.enough_validated, progress)
        encoding, fit = _as_terms(features, sample, found)
        notices = [notice for notice in data.notices if notice.code != "missing_imputed"]
        notices += [*imputation_notices(encoding), *_wild_targets(data, found)]
        if config.estimate_theta and found.family:
            spec = data.spec.model_copy(update={"theta": found.family.parameter})
            data = replace(data, spec=spec, target=replace(data.target, family=found.family))
        return replace(data, encoding=encoding, notices=notices), fit


def additive_out_of_fold(data: TrainingData, folds: Validation) -> Floats:
    """Scores the rows by models that made every choice without them. Offsets are left out."""
    assert isinstance(folds, Folds)
    enough = data.enough_validated if folds is data.validation_or_default else np.inf
    with _solving(AdditiveFeatures(data)) as (sample, config):
        return (validate_additive(sample, config, folds, enough)[1] - sample.offset).T


@contextmanager
def _solving(features: AdditiveFeatures) -> Iterator[tuple[Sample, AdditiveConfig]]:
    data = features.data
    size = additive_bytes(data.rows.count, len(features.sources), data.rows.outputs)
    config = AdditiveConfig(data.target.family, features.pairs, bool(data.estimated))
    try:
        with budget.reserved(size, "Use fewer rows or features, or a type such as `ridge-cv`"):
            yield features.sample(), config
    except Unsolvable as error:
        raise Invalid("unsolvable", str(error)) from error


def _as_terms(
    features: AdditiveFeatures, sample: Sample, found: AdditiveFit
) -> tuple[Encoding, Fit]:
    """Every level has a term. Those that the fit left out have the coefficient 0."""
    plain, weights, outputs = features.encoding, sample.weights, len(sample.targets)
    levels = plain.categorical_block
    spans, shares = levels.spans(), [np.zeros(0)]
    for category, feature in zip(
        plain.categories, sample.features[len(plain.numeric) :], strict=False
    ):
        totals = np.bincount(feature.values.astype(int), weights, len(category.levels))
        shares.append(totals / weights.sum())
    means = [np.concatenate(shares)]
    deviations = [np.sqrt(np.maximum(means[0] * (1 - means[0]), 0.0))]
    coefficients, errors = ([np.zeros((outputs, levels.width))] for _ in range(2))
    blocks = []
    for effect in found.effects:
        bases = list(map(features.basis, effect.bases))
        if len(bases) == 1 and isinstance(basis := bases[0], LevelIndicators):
            terms = spans[basis.position].start + basis.codes
            coefficients[0][:, terms], errors[0][:, terms] = effect.coefficients, effect.errors
            continue
        blocks.append(_block(bases))
        coefficients.append(effect.coefficients)
        errors.append(effect.errors)
        means.append(effect.means)
        deviations.append(effect.deviations)
    means.append(np.average(sample.targets, 1, weights))
    spreads = np.average((sample.targets - means[-1][:, None]) ** 2, 1, weights)
    deviations.append(np.sqrt(spreads) * (np.ptp(sample.targets, axis=1) > 0))
    encoding, given = plain.with_blocks(blocks), features.data.weights
    summary = Summary(
        float(len(sample) if given is None else given.sum()),
        np.concatenate(means),
        np.concatenate(deviations),
        np.zeros((encoding.width, outputs)),  # The warnings take theirs from straight terms.
        None,
    )
    fit = Fit(
        np.hstack(coefficients),
        found.intercepts,
        alpha=None,
        l1_ratio=0.0,
        relax=1.0,
        kkt_residual=found.kkt_residual,
        converged=found.kkt_residual <= _CERTIFIED,
        degrees_of_freedom=found.degrees_of_freedom,
        summary=summary,
        selected=0,
        curve=found.validated,
        error=found.deviance,
        term_errors=np.hstack(errors),
        held_out=(found.held_out - sample.offset).T,
    )
    return encoding, fit


def _block(bases: list[Basis]) -> TermBlock:
    return (Interaction if len(bases) == 2 else _KINDS[type(bases[0])])(bases)


def _wild_targets(data: TrainingData, found: AdditiveFit) -> Iterator[Notice]:
    if not len(found.wild_rows):
        return
    name, rows = data.target.names[0], np.flatnonzero(data.selection.train)[found.wild_rows] + 1
    message = (
        f'The target "{name}" lies far from all others in {len(rows):,} of the rows, first in row '
        f"{rows[0]:,}. The fit took such values as less extreme. Correct them if they are wrong. "
        "If the tail is real, use `target_transform`, or the family `gamma` or `tweedie`."
    )
    yield Notice(code="wild_target", column=name, message=message)
