"""Turns counts into the answer that callers see."""

from datetime import datetime, timedelta
from functools import partial
from typing import Any

import numpy as np

from api_schemas.drift import Bin, DistributionDrift, Drift, FeatureDrift, Shift
from api_schemas.metrics import finite
from api_schemas.notices import Notice
from service.drift.bins import MISSING_SLOT, UNSEEN_SLOT, level_labels, number_labels
from service.drift.counts import Counts
from service.drift.profile import MOST_OUTPUTS, RowCounter
from service.drift.significance import judge
from service.terms.categorical import MISSING_LABEL
from solvers import Floats

_EPOCH = datetime(1970, 1, 1)
_SPECIAL_LABELS = {UNSEEN_SLOT: "(unseen)", MISSING_SLOT: MISSING_LABEL}


def feature_columns(counter: RowCounter) -> dict[str, int]:
    """Gives each watched feature's column in the profile. The offset counts as a feature."""
    encoding, profile = counter.predictor.encoding, counter.profile
    columns = {encoding.numeric[place]: column for column, place in enumerate(profile.numbers)}
    for column, place in enumerate(profile.categories, len(profile.edges)):
        columns[encoding.categories[place].column] = column
    ordered = {name: columns[name] for name in encoding.features if name in columns}
    if score_columns(counter).start > len(profile.numbers):
        ordered[counter.explainer.names[-1]] = len(profile.numbers)
    return ordered


def score_columns(counter: RowCounter) -> slice:
    end = len(counter.profile.edges)
    return slice(end - min(len(counter.predictor.base), MOST_OUTPUTS), end)


def describe_drift(counter: RowCounter, counts: Counts, rows: int) -> Drift:
    profile, outputs = counter.profile, counter.predictor.target.outputs
    psi, drifted = judge(counter, counts)
    shares = counts.histograms / (counts.weight or 1)
    training = profile.histograms / profile.histograms[0].sum()
    with np.errstate(all="ignore"):
        moves = counts.contributions / (counts.weight or 1) - profile.mean_contributions
    *each, total = (_shift(move * bool(counts.weight), outputs) for move in moves.T)
    shifts = {
        counter.explainer.names[at]: s for at, s in zip(profile.contributions, each, strict=True)
    }

    def distribution(column: int, name: str | None) -> dict[str, Any]:
        labels = _labels(counter, column, name) | _SPECIAL_LABELS
        bins = [
            Bin(
                label=labels[slot],
                share=shares[column, slot],
                training_share=training[column, slot],
            )
            for slot in np.flatnonzero(shares[column] + training[column]).tolist()
        ]
        return {"psi": psi[column], "drifted": drifted[column].item(), "bins": bins}

    features = {
        name: FeatureDrift(
            **distribution(column, name),
            shift=shifts.pop(name),
            missing=shares[column, MISSING_SLOT],
            training_missing=training[column, MISSING_SLOT],
            unseen=shares[column, UNSEEN_SLOT],
        )
        for name, column in feature_columns(counter).items()
    }
    scores = range(len(psi))[score_columns(counter)]
    worst = max(scores, key=lambda column: (drifted[column], psi[column]))
    return Drift(
        rows=rows,
        drifted=drifted.any().item(),
        features=features,
        interactions=shifts or None,
        predictions=DistributionDrift(**distribution(worst, None), shift=total),
        warnings=_warnings(counter),
    )


def _shift(moves: Floats, outputs: list[str]) -> Shift:
    values = [finite(move + 0.0) for move in moves]
    return values[0] if len(values) == 1 else dict(zip(outputs, values, strict=True))


def _labels(counter: RowCounter, column: int, name: str | None) -> dict[int, str]:
    encoding, profile = counter.predictor.encoding, counter.profile
    if (place := column - len(profile.edges)) < 0:
        kind = encoding.by_name[name].type if name in encoding.by_name else "number"
        return number_labels(profile.edges[column], partial(_written, kind))
    category = encoding.categories[profile.categories[place]]
    levels = category.labels(encoding.by_name[category.column])
    return level_labels(profile.level_slots[place], levels)


def _written(kind: str, value: float, digits: int) -> str:
    if kind == "date":
        moment = _EPOCH + timedelta(seconds=round(value * 86400))
        return moment.isoformat(" ") if digits > 4 else moment.date().isoformat()
    if kind == "boolean":
        return str(value > 0.5).lower()
    return repr(float(f"{value:.{digits}g}")).removesuffix(".0")


def _warnings(counter: RowCounter) -> list[Notice]:
    features = len(counter.predictor.encoding.features)
    if (watched := len(counter.profile.numbers) + len(counter.profile.categories)) == features:
        return []
    message = (
        f"Only the {watched:,} most important of the model's {features:,} features are listed. "
        "The others still count towards `predictions`."
    )
    return [Notice(code="features_not_watched", message=message)]
