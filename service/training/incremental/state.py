"""Declares the stored names of the moments that a large model is refreshed from."""

import numpy as np

from api_schemas.models import RowCounts
from api_schemas.notices import Notice
from service.model.state import ENCODING
from service.storage.records import Codec, Record, dict_of, public, public_list
from service.training.incremental.statistics import EncodedMoments, SufficientStatistics
from service.training.selection import Selection
from solvers import Moments

_MASK = Codec(
    lambda mask: {"bits": np.packbits(mask), "count": len(mask)},
    lambda stored: np.unpackbits(stored["bits"], count=stored["count"]).view(bool),
)

SELECTION = Record(
    Selection,
    train=("train", _MASK),
    holdout=("holdout", _MASK),
    counts=("counts", public(RowCounts)),
)

MOMENTS = Record(
    Moments,
    weight="weight",
    origin="origin",
    mean="mean",
    deviation="deviation",
    correlation="correlation",
    gaps="gaps",
)

ENCODED_MOMENTS = Record(
    EncodedMoments, encoding=("encoding", ENCODING), groups=("groups", dict_of(MOMENTS))
)

STATISTICS = Record(
    SufficientStatistics,
    rows=("selection", SELECTION),
    train=("training", ENCODED_MOMENTS),
    holdout=("holdout", ENCODED_MOMENTS),
    dropped_columns=("notices", public_list(Notice)),
    dropped_maxima="highest",
)
