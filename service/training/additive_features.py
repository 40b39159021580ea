"""Turns a table's training rows into the raw features of an additive model, and its bases back."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

import solvers
from api_schemas.specs import Gam
from service.errors import Invalid
from service.limits import Limits
from service.tables.table import Part
from service.terms.basis import Basis
from service.terms.date_parts import DateParts, PartIndicators
from service.terms.encoding import Encoding
from service.terms.interactions import LevelIndicators
from service.terms.missing import IsMissing
from service.terms.numeric import Numeric
from service.terms.splines import Hats
from service.terms.survey import Survey, TrainingRows, map_parts
from service.terms.target import Target
from service.training.data import TrainingData
from service.training.term_choices import choices_of
from solvers import Feature, Floats, Mask, Sample

_SIGNS = {"increasing": 1, "decreasing": -1}
_CYCLES = ("minute", "hour", "day", "month")  # Neighbouring weekdays need not be alike.


class Source(NamedTuple):
    """Where a feature comes from. `indicators` has a term for every level or value of a part."""

    name: str
    indicators: LevelIndicators | PartIndicators | None = None  # A number has none.


class AdditiveFeatures:
    """The numbers come first, in the encoding's order, then the categories and the date parts."""

    def __init__(self, data: TrainingData) -> None:
        assert isinstance(data.spec, Gam)
        self.data, self.spec, self.encoding = data, data.spec, straight(data.encoding)
        self._choices = choices_of(data.spec, data.table)
        self.sources = [Source(name) for name in self.encoding.numeric]
        for position, category in enumerate(self.encoding.categories):
            every = LevelIndicators(category, position, np.arange(len(category.levels)))
            self.sources.append(Source(category.column, every))
        self.sources += [Source(part.name, part) for part in self._date_parts()]
        self._check_monotone()

    @property
    def pairs(self) -> tuple[tuple[int, int], ...] | None:
        if self.spec.interactions == "auto":
            return None
        places = {source.name: at for at, source in reversed(list(enumerate(self.sources)))}
        return tuple((places[first], places[second]) for first, second in self.spec.interactions)

    def sample(self) -> Sample:
        data, rows = self.data, self.data.selection.train
        count, outputs = int(np.count_nonzero(rows)), len(data.target.outputs)
        values, done = np.empty((len(self.sources) + outputs + 1, count)), 0
        read = partial(_read, self.encoding, self.sources, data.target)
        for piece in map_parts(data.table, read, rows):
            values[:, done : done + piece.shape[1]] = piece
            done += piece.shape[1]
        features = list(map(self._feature, self.sources, values))
        weights = np.ones(count) if data.weights is None else data.weights / data.weights.max()
        return Sample(features, values[len(self.sources) : -1], weights, values[-1])

    def basis(self, found: solvers.Hats | solvers.Levels | solvers.Missing) -> Basis:
        """The service's own form of a basis that the solver chose."""
        name, indicators = self.sources[found.feature]
        if isinstance(found, solvers.Hats):
            return Hats(name, found.feature, found.knots, found.extend)
        if isinstance(found, solvers.Missing):
            return IsMissing(name, found.feature)
        if isinstance(indicators, PartIndicators):
            return replace(indicators, values=found.codes)
        assert indicators is not None
        return replace(indicators, codes=found.codes)

    def _feature(self, source: Source, values: Floats) -> Feature:
        name, indicators, spec, choices = *source, self.spec, self._choices
        paired = any(name in pair for pair in choices.interactions)
        if isinstance(indicators, PartIndicators):
            required = indicators.part in choices.date_parts.get(indicators.column, ())
            cyclic = indicators.part in _CYCLES
            return Feature(values, "cycle" if cyclic else "category", required=required)
        if indicators is not None:
            return Feature(values, "category", required=paired)
        curved = spec.splines is True or name in choices.splines or name in spec.monotone
        is_time = self.encoding.by_name[name].type == "date" or name == choices.time
        return Feature(
            values,
            "trend" if is_time else "number",
            knots=choices.splines.get(name) if curved else 2,
            monotone=_SIGNS.get(spec.monotone.get(name, ""), 0),
            missing_indicator=spec.missing_indicators,
            required=paired or name in choices.splines,
        )

    def _date_parts(self) -> list[PartIndicators]:
        data, encoding = self.data, self.encoding
        rows = TrainingRows(data.table, data.selection.train, data.spec.weight)
        numbers = [encoding.by_name[name] for name in encoding.numeric]
        survey = Survey(rows, self._choices, Limits(), numbers, encoding.low, encoding.high, {})
        return [
            replace(basis, fills=None)
            for block in DateParts.learn(survey)
            if isinstance(block, DateParts) and isinstance(basis := block.bases[0], PartIndicators)
        ]

    def _check_monotone(self) -> None:
        for name in self.spec.monotone:
            if name not in self.encoding.numeric:
                detail = (
                    f'`monotone` names "{name}", which is not a feature that holds numbers or '
                    "dates. Take it out, or name it in `features`."
                )
                known = name in self.data.table.by_name
                raise Invalid("invalid_spec" if known else "unknown_column", detail, name)
            if any(name in pair for pair in self._choices.interactions):
                detail = (
                    f'A pair could undo the order of "{name}". Take it out of `monotone` or '
                    "out of `interactions`."
                )
                raise Invalid("invalid_spec", detail, name)
            if self.spec.family == "multinomial":
                detail = "With more than two classes, `monotone` has no meaning. Remove it."
                raise Invalid("invalid_spec", detail, name)


def straight(encoding: Encoding) -> Encoding:
    """The same features, with one term a number and one a level."""
    blocks = [Numeric(encoding.numeric), encoding.categorical_block]
    return Encoding(encoding.inputs, blocks, False, encoding.low, encoding.high)


def _read(
    encoding: Encoding, sources: list[Source], target: Target, part: Part, keep: Mask
) -> Floats:
    """A part's chosen rows: a line for each feature, then for each output, then the offsets."""
    dates = {each.column for _, each in sources if isinstance(each, PartIndicators)}
    inputs = encoding.with_utc_offsets(encoding.read(part), part, dates)
    codes = [each.axis.values(inputs) for _, each in sources if each is not None]
    frame = part.load(target.columns).filter(keep)
    offsets = target.offsets(frame) if target.family else None  # Squared error has them in y.
    return np.vstack(
        [
            inputs.numbers.T[:, keep],
            *(np.where(each < 0, np.nan, each)[keep] for each in codes),
            target.encode(frame).T,
            np.zeros(frame.height) if offsets is None else offsets.T,
        ]
    )
