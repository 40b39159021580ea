"""Measures how far a row lies from the training rows of a least-squares fit."""

from typing import TYPE_CHECKING, Any

import numpy as np

from service.model.predictor import Predictor
from service.terms.categorical import UNSEEN
from service.terms.inputs import Inputs
from solvers import Floats

if TYPE_CHECKING:  # It would load numba, which a process that only predicts never needs.
    from solvers import Sampling


def theory_state(predictor: Predictor, sampling: "Sampling") -> dict[str, Any]:
    whitening = sampling.whitening
    encoding, weight = predictor.encoding, whitening.scaling.moments.weight
    root = np.ascontiguousarray(whitening.whiten / np.sqrt(weight))
    averages = [predictor.means[span] @ root[span] for span in encoding.spans]
    return {
        "root": root,
        "sparse_centre": whitening.centre[encoding.dense_terms :] @ root[encoding.dense_terms :],
        "level_averages": np.reshape(averages, (len(averages), root.shape[1])),
        "centre_leverage": whitening.scaling.intercept / weight,
        "sigma": sampling.sigma,
        "residual_df": int(sampling.residual_df),
    }


def leverages(predictor: Predictor, theory: dict[str, Any], inputs: Inputs) -> Floats:
    """Returns xᵀ(XᵀWX)⁻¹x for each row, with missing values and unseen levels at their means."""
    encoding, linear, root = predictor.encoding, predictor.linear, theory["root"]
    whitened = linear.gaps(inputs.numbers) @ root[: encoding.dense_terms]
    if inputs.sparse is not None:
        whitened += linear.imputed(inputs.sparse) @ root[: encoding.numeric_terms]
    if encoding.categories:
        whitened += encoding.categorical_block.columns(inputs) @ root[encoding.block_spans[1]]
        if (unseen := inputs.codes == UNSEEN).any():
            whitened += unseen @ theory["level_averages"]
    for block, span in encoding.further_blocks:
        whitened += block.columns(inputs) @ root[span]
    whitened -= theory["sparse_centre"]
    squares = np.einsum("ij,ij->i", whitened, whitened)
    return theory["centre_leverage"] + np.where(np.isnan(squares), np.inf, squares)
