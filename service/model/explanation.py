"""Each feature's share of a prediction: how far it moves the row from the training average."""

import numpy as np

from service.model.predictor import Predictor
from service.terms.encoding import Inputs, distinct_names
from solvers import Floats


class Explainer:
    """On the fitted scale, `baseline` and a row's contributions add up to its score.

    A feature's powers and levels count towards it. A product of features has its own name.
    """

    def __init__(self, predictor: Predictor) -> None:
        encoding, self._linear = predictor.encoding, predictor.linear
        linear, dense, numeric = self._linear, encoding.dense_terms, encoding.numeric_terms
        place_of = {name: place for place, name in enumerate(encoding.features)}
        names = list(encoding.features)
        owners = [place_of[name] for name in encoding.numeric]
        products = encoding.polynomial.products if encoding.polynomial else []
        for term, product in enumerate(products, len(owners)):
            if product[0] == product[-1]:
                owners.append(owners[product[0]])
            else:
                owners.append(len(names))
                names.append(encoding.terms[term])
        self.names = distinct_names([*names, *filter(None, [predictor.target.offset])])
        self._owners = np.array(owners, int)
        self._categories = [place_of[category.column] for category in encoding.factors]
        self._usual = linear.means[:numeric] - np.pad(linear.centre, (0, numeric - dense))
        self.baseline: Floats = linear.base + self._usual @ linear.weights[:numeric]
        self.baseline += sum(effects[0] for effects in linear.level_effects)
        self.cells = (len(self.names) + numeric) * len(linear.base)

    def contributions(self, inputs: Inputs, offsets: Floats | None) -> Floats:
        """(rows, outputs, names)"""
        linear = self._linear
        if inputs.sparse is None:
            terms = linear.gaps(inputs.numbers)
        else:
            terms = linear.imputed(inputs.sparse).toarray()
        weights = linear.weights[: len(self._owners), None, :]
        shares = np.zeros((len(self.names), len(terms), len(self.baseline)))
        moves = np.where(weights == 0, 0.0, (terms - self._usual).T[:, :, None] * weights)
        own = len(linear.encoding.numeric)
        shares[self._owners[:own]] = moves[:own]
        np.add.at(shares, self._owners[own:], moves[own:])
        categories = zip(self._categories, inputs.codes.T, linear.level_effects, strict=True)
        for place, codes, effects in categories:
            shares[place] = effects[codes + 1] - effects[0]
        if offsets is not None:
            shares[-1] = offsets
        return shares.transpose(1, 2, 0) + 0.0
