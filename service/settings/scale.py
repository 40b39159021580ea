"""Where datasets may be read from, and the cluster that reduces large ones."""

from importlib.util import find_spec
from typing import Annotated

from pydantic import AfterValidator, BaseModel, NonNegativeInt, PositiveFloat

from service.locations import parse_root
from service.settings.access import Names


def _usable_roots(roots: tuple[str, ...]) -> tuple[str, ...]:
    for root in roots:
        parse_root(root)
    return roots


def needing(module: str, extra: str) -> AfterValidator:
    """Refuses a setting that needs an optional dependency which is not installed."""

    def check(value: object) -> object:
        if value and not find_spec(module):
            raise ValueError(f'This needs an extra. In Riata\'s folder: pip install ".[{extra}]"')
        return value

    return AfterValidator(check)


class ScaleSettings(BaseModel, frozen=True):
    dataset_roots: Annotated[Names, AfterValidator(_usable_roots)] = ()
    dask_scheduler: Annotated[str | None, needing("distributed", "dask")] = None
    dask_min_cells: NonNegativeInt = 50_000_000  # a smaller table is done sooner on one machine
    dask_timeout_seconds: PositiveFloat = 30  # the wait for a scheduler, or for any worker at all
