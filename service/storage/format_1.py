"""Turns the contents of a file in format 1 into those of format 2."""

from typing import Any

import orjson

Contents = dict[str, Any]

# Format 1 named a derived file by a hash of the function that made it. These files cannot be made
# again just as they were, so they are still found by their old keys.
DERIVED_KEYS = {
    "calibration": "2caf509602ad588d126e6cd464f4ab1690b217edd064a64a9a3a11fb6c5647e1",
}


def upgrade(contents: Contents) -> Contents:
    if "state" in contents:
        target = contents["state"]["predictor"]["target"]
        target["columns"], target["classes"] = target.pop("fields"), target.pop("levels")
        if target["classes"]:
            contents["state"]["predictor"]["decision"] = {"by_scores": True}
            described = with_decision(orjson.loads(contents["description"]))
            contents["description"] = orjson.dumps(described)
    if "ledger" in contents:
        contents["moments"] = _moments(contents.pop("ledger"))
    return contents


def with_decision(model: Contents) -> Contents:
    """Adds a classifier's rule: labels follow the scores, and the second class is positive."""
    if classes := model["metrics"]["train"].get("classes"):
        positive = classes[1] if len(classes) == 2 else None
        model["spec"] |= {"decision": "scores", "positive_class": positive, "threshold": None}
        for rows in model["metrics"].keys() & {"train", "holdout"} if len(classes) == 2 else ():
            model["metrics"][rows]["positive_class"] = positive
    return model


def _moments(ledger: Contents) -> Contents:
    train, holdout = (
        None if bits is None else {"bits": bits, "count": ledger["rows"]}
        for bits in ledger["masks"]
    )
    return {
        "rows": {"train": train, "holdout": holdout, "counts": orjson.dumps(ledger["counts"])},
        "train": ledger["accounts"][0],
        "holdout": ledger["accounts"][1],
        "dropped_columns": orjson.dumps(ledger["notices"]),
        "dropped_maxima": ledger["highest"],
    }
