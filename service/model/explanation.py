"""Each feature's contribution to a prediction: how far it moves the row from the average."""

import numpy as np

from service.model.predictor import Predictor
from service.terms.encoding import distinct_names
from service.terms.inputs import Inputs
from solvers import Family, Floats


def ratio_name(family: Family | None) -> str | None:
    """Names what the exponential of a change in the linear predictor is, if it means anything."""
    if family is None or family.link.name == "identity":
        return None
    if family.link.name == "log":
        return "rate_ratio" if family.has_intercept else "hazard_ratio"
    return "odds_ratio"


class Explainer:
    """On the fitted scale, `baseline` and a row's contributions add up to its score.

    All the terms of one feature count towards it. A product of features has its own name.
    """

    def __init__(self, predictor: Predictor) -> None:
        encoding, self._linear = predictor.encoding, predictor.linear
        linear, dense, numeric = self._linear, encoding.dense_terms, encoding.numeric_terms
        names = list(encoding.features)
        position_of = {name: position for position, name in enumerate(names)}

        def position_for(features: tuple[str, ...], name: str) -> int:
            if len(features) == 1:
                return position_of[features[0]]
            names.append(name)
            return len(names) - 1

        first = encoding.numeric_block
        owners = map(position_for, first.features(), first.names(encoding.by_name))
        self._owners = np.fromiter(owners, int)
        self._categories = [position_of[category.column] for category in encoding.categories]
        self._mean_terms = linear.means[:numeric] - np.pad(linear.centre, (0, numeric - dense))
        self.baseline: Floats = linear.base + self._mean_terms @ linear.weights[:numeric]
        self.baseline += sum(effects[0] for effects in linear.level_effects)
        self._blocks = {}  # each one's position among the names, and its average effect
        for block, span in encoding.further_blocks:
            position = position_for(block.features()[0], next(iter(block.named_spans())))
            self._blocks[block] = position, linear.means[span] @ linear.weights[span]
        self.baseline += sum(mean for _, mean in self._blocks.values())
        self.names = distinct_names([*names, *filter(None, [predictor.target.offset_name])])
        self.ratio = ratio_name(predictor.target.family)
        self.cells = (len(self.names) * (2 if self.ratio else 1) + numeric) * len(linear.base)

    def contributions(self, inputs: Inputs, offsets: Floats | None) -> Floats:
        """The result has the shape (rows, outputs, names)."""
        linear = self._linear
        if inputs.sparse is None:
            terms = linear.gaps(inputs.numbers)
        else:
            terms = linear.imputed(inputs.sparse).toarray()
        weights = linear.weights[: len(self._owners), None, :]
        result = np.zeros((len(self.names), len(terms), len(self.baseline)))
        moves = np.where(weights == 0, 0.0, (terms - self._mean_terms).T[:, :, None] * weights)
        plain = len(linear.encoding.numeric_block.numbers)
        result[self._owners[:plain]] = moves[:plain]
        np.add.at(result, self._owners[plain:], moves[plain:])
        categories = zip(self._categories, inputs.codes.T, linear.level_effects, strict=True)
        for place, codes, effects in categories:
            result[place] = effects[codes + 1] - effects[0]
        for position, mean in self._blocks.values():
            result[position] -= mean
        if linear.piecewise:
            values = linear.piecewise(inputs).swapaxes(0, 1)
            np.add.at(result, [self._blocks[block][0] for block, _ in linear.pieces], values)
        if offsets is not None:
            result[-1] = offsets
        return result.transpose(1, 2, 0) + 0.0
