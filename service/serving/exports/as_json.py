"""A model as one JSON document."""

from typing import Any

import orjson

from service.serving.exports.formula import Formula, Lookup
from service.serving.uncertainty import State


def as_json(formula: Formula, calibration: State | None) -> bytes:
    predictor = formula.predictor
    encoding, target = predictor.encoding, predictor.target
    intercepts, coefficients = predictor.reported()
    terms = zip(formula.terms, formula.centres.tolist(), formula.weights.tolist(), strict=True)
    document = {
        "format": "riata-linear-model",
        "version": 1,
        "features": encoding.features,
        "outputs": target.outputs,
        "base": formula.base.tolist(),
        "numbers": {
            number.column.name: {
                "type": number.column.type,
                "fill": number.fill,
                "shift": number.shift,
                "missing": [*number.missing_words, *number.missing_numbers],
                "spellings": number.spellings,
            }
            for number in formula.numbers
        },
        "terms": [
            {"factors": [encoding.numeric[i] for i in term], "centre": centre, "weights": weights}
            for term, centre, weights in terms
        ],
        "categories": {lookup.column: _category(lookup) for lookup in formula.lookups},
        "offset": target.offset,
        "target_transform": target.transform,
        "classes": target.classes,
        "calibration": calibration
        and {"slope": calibration["slope"], "shifts": calibration["shifts"].tolist()},
        "intercepts": intercepts.tolist(),
        "coefficients": dict(zip(encoding.terms, coefficients.T.tolist(), strict=True)),
    }
    return orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def _category(lookup: Lookup) -> dict[str, Any]:
    effects = lookup.effects.tolist()
    return {
        "levels": list(lookup.rows),
        "effects": [effects[row] for row in lookup.rows.values()],
        "missing": effects[lookup.missing_row],
        "unseen": effects[0],
    }
