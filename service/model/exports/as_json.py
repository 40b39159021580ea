"""A model as one JSON document."""

from dataclasses import replace
from typing import Any

import numpy as np
import orjson

from service.model.exports.formula import Formula, Logits, Lookup, Number, folded_in
from service.model.predictor import Predictor
from service.terms.axes import Axis, DateAxis, LevelAxis

_READING = {
    "header",
    "unit",
    "decimal",
    "thousands",
    "date_order",
    "century_start",
    "magnitude_letters",
}


def as_json(formula: Formula, predictor: Predictor) -> bytes:
    encoding, classifier = predictor.encoding, formula.classifier
    intercepts, coefficients = predictor.reported()
    weights, base, scale, calibration = formula.weights, formula.base, 1.0, None
    if classifier:
        # The rule for the label goes into the scores, so that the highest score always wins.
        weights, base = folded_in(classifier.label, weights, base)
        scale = classifier.label.slope
        calibration = _calibration(classifier.probability, classifier.label)
    terms = zip(formula.terms, formula.centres.tolist(), weights.tolist(), strict=True)
    hazard = predictor.baseline_hazard
    document = {
        "format": "riata-linear-model",
        # A reader of the first version would leave out the exposure and the tables.
        "version": 2 if formula.exposure or formula.piecewise else 1,
        "features": encoding.features,
        "outputs": formula.outputs,
        "base": base.tolist(),
        "numbers": {each.column.name: _number(each, encoding.sparse) for each in formula.numbers},
        "terms": [
            {
                "factors": [formula.numbers[i].column.name for i in term],
                "centre": centre,
                "weights": weights,
            }
            for term, centre, weights in terms
        ],
        "categories": {each.column.name: _category(each, scale) for each in formula.lookups},
        "tables": [
            {"axes": [_axis(formula, axis) for axis in axes], "coefficients": _line(scale * table)}
            for axes, table in formula.piecewise
        ],
        "reading": {
            column.name: facts
            for column in formula.columns
            if (facts := column.model_dump(include=_READING, exclude_none=True))
        },
        "offset": formula.offset and formula.offset.column.name,
        "exposure": formula.exposure and formula.exposure.column.name,
        "target_transform": formula.link,
        "baseline_hazard": None
        if hazard is None
        else dict(zip(("times", "cumulative"), hazard.tolist(), strict=True)),
        "classes": classifier and classifier.classes,
        "calibration": calibration,
        "intercepts": intercepts.tolist(),
        "coefficients": dict(zip(encoding.terms, coefficients.T.tolist(), strict=True)),
    }
    return orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def _calibration(probability: Logits, label: Logits) -> dict[str, Any]:
    """The probabilities' logits in terms of the label's."""
    slope = probability.slope / label.slope if label.slope else 0.0
    return {"slope": slope, "shifts": (probability.shifts - slope * label.shifts).tolist()}


def _number(number: Number, sparse: bool) -> dict[str, Any]:
    spelling = number.spelling
    words = dict.fromkeys(spelling.zeros, 0.0)
    if number.column.type == "boolean":
        truths = spelling.truths.items()
        words = {case(word): x for word, x in truths for case in (str.lower, str.title, str.upper)}
    # A sparse table has a great many columns, and no words in them.
    missing = [""] if sparse else spelling.missing_words
    return {
        "type": number.column.type,
        "fill": number.fill,
        "shift": number.shift,
        "missing": _line([*missing, *spelling.missing_numbers]),
        "spellings": words,
    }


def _axis(formula: Formula, axis: Axis) -> dict[str, Any]:
    if isinstance(axis, LevelAxis):
        lookup = formula.code_lookup(axis)
        rows = _category(replace(lookup, effects=np.roll(axis.row_of, 1)), 1)
        return {"column": axis.column, "kind": "levels", "rows": rows.pop("effects"), **rows}
    cell = _number(formula.axis_number(axis), False)
    document = {
        "column": axis.column,
        **{key: cell[key] for key in ("type", "missing", "spellings")},
    }
    if isinstance(axis, DateAxis):
        clock = "utc" if axis.clock == "utc" else "written"
        return document | {"kind": axis.part, "clock": clock, "values": _line(axis.codes)}
    ends = {"low": axis.low, "high": axis.high}  # An infinite end is written as null.
    return (
        document
        | ends
        | {"kind": "segments", "breaks": _line(axis.breaks), "origins": _line(axis.origins)}
    )


def _line(values: Any) -> orjson.Fragment:
    """JSON that stays on one line."""
    return orjson.Fragment(orjson.dumps(values if isinstance(values, list) else values.tolist()))


def _category(lookup: Lookup, scale: float) -> dict[str, Any]:
    effects = (scale * lookup.effects).tolist()
    rows = lookup.rows | dict.fromkeys(lookup.spelling.missing_words, lookup.missing_row)
    folded = lookup.levels.folded if lookup.levels else {}
    return {
        "levels": list(rows),
        "effects": [effects[row] for row in rows.values()],
        "folded": {key: effects[row] for key, row in folded.items()},
        "missing": effects[lookup.missing_row],
        "unseen": effects[0],
    }
