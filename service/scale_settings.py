"""Where datasets may be read from, and the cluster that reduces large ones."""

from importlib.util import find_spec
from typing import Annotated

from pydantic import AfterValidator, BaseModel, NonNegativeInt, PositiveFloat

from service.guards.settings import Names
from service.storage.locations import parse_root


def _usable_roots(roots: tuple[str, ...]) -> tuple[str, ...]:
    for root in roots:
        parse_root(root)
    return roots


def _with_dask(address: str | None) -> str | None:
    if address and not find_spec("distributed"):
        raise ValueError('Dask is not installed. Install Riata with its extra: "riata[dask]".')
    return address


class ScaleSettings(BaseModel, frozen=True):
    dataset_roots: Annotated[Names, AfterValidator(_usable_roots)] = ()
    dask_scheduler: Annotated[str | None, AfterValidator(_with_dask)] = None
    dask_min_cells: NonNegativeInt = 50_000_000  # a smaller table is done sooner on one machine
    dask_timeout_seconds: PositiveFloat = 30  # the wait for a scheduler, or for any worker at all
