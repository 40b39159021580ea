"""The format of a model's file: a joblib dict of plain values and arrays, with a version."""

import io
from typing import Any

import joblib

from service.errors import Unavailable
from service.storage import format_1

FORMAT = 2


def pack(**contents: Any) -> bytes:
    buffer = io.BytesIO()
    joblib.dump({"format": FORMAT, **contents}, buffer)
    return buffer.getvalue()


def unpack(verified: bytes) -> dict[str, Any]:
    """This unpickles, so give it only what `Artefacts.read` has checked against its hash."""
    contents = joblib.load(io.BytesIO(verified))
    if contents["format"] == 1:
        return format_1.upgrade(contents)
    if contents["format"] != FORMAT:
        raise Unavailable(
            "unknown_model_format",
            f"This model is stored in format {contents['format']}, and this version of Riata "
            f"reads formats up to {FORMAT}. Upgrade the service.",
        )
    return contents
