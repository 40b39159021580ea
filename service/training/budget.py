"""Refuses work past the limits, before any of it is done."""

from service.errors import TooLarge
from service.limits import Limits
from solvers import FitConfig, Folds, Rows, Validation, needs_all_rows


def check_budget(
    rows: Rows, config: FitConfig, validation: Validation | int, limits: Limits
) -> None:
    """Checks the number of fits and their memory. `validation` may be a count of folds."""
    folds = validation.count if isinstance(validation, Folds) else 1
    folds = validation if isinstance(validation, int) else folds
    alphas = config.alphas if isinstance(config.alphas, int) else len(config.alphas)
    points = 1 if config.method == "ols" else alphas
    check_fits(folds * points * len(config.l1_ratios) * len(config.relax) * rows.outputs, limits)

    held = points * rows.terms * rows.outputs
    _check_memory(held, "The path", "Use fewer alphas, features or outputs", limits)
    if needs_all_rows(rows, config.family):
        held = rows.count * (rows.dense_terms + len(rows.categories) + rows.outputs)
        _check_memory(
            held, "A fit that needs all its rows at once", "Use fewer rows or features", limits
        )


def check_fits(fits: int, limits: Limits) -> None:
    if fits > limits.max_fits:
        detail = (
            f"This asks for {fits:,} fits (folds, times alphas, ratios and outputs), and the limit "
            f"is {limits.max_fits:,}. Ask for fewer, or raise RIATA_MAX_FITS."
        )
        raise TooLarge("too_many_fits", detail)


def _check_memory(cells: int, what: str, advice: str, limits: Limits) -> None:
    if cells > limits.max_cells_in_memory:
        detail = (
            f"{what} would hold {cells:,} values in memory, and the limit is "
            f"{limits.max_cells_in_memory:,}. {advice}, or raise RIATA_MAX_CELLS_IN_MEMORY."
        )
        raise TooLarge("too_many_cells", detail)
