"""Everything an operator can set. Each field is also a `RIATA_…` environment variable."""

from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveInt, SecretStr
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, SettingsConfigDict

from service.limits import GIB, Limits
from service.memory import available_bytes, budget
from service.settings.access import AccessSettings
from service.settings.logs import LogSettings
from service.settings.scale import ScaleSettings, needing


def _unless_injected(port: object) -> object:
    """Kubernetes sets RIATA_PORT=tcp://… in every pod beside a Service named `riata`."""
    if isinstance(port, str) and port.startswith(("tcp://", "udp://", "sctp://")):
        raise PydanticUseDefault
    return port


class Settings(BaseSettings, AccessSettings, LogSettings, ScaleSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="RIATA_", env_ignore_empty=True, frozen=True)

    port: Annotated[int, BeforeValidator(_unless_injected)] = Field(default=8000, ge=0, le=65535)
    workers: PositiveInt = 1  # HTTP processes; each has its own job workers and model cache

    # Scratch files live here, as do the catalogue and the artefacts unless a URL moves them.
    data_dir: Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())] = Path(
        "riata-data"
    )
    database_url: Annotated[SecretStr | None, needing("psycopg", "postgresql")] = None
    artefacts_url: str | None = None

    job_workers: NonNegativeInt = 2  # jobs run at once; with 0, other replicas run them
    memory_bytes: PositiveInt = Field(default_factory=available_bytes)  # for the whole service
    job_memory_bytes: PositiveInt | None = None  # the most that one job worker may allocate
    worker_idle_seconds: PositiveInt = 60  # then a job worker retires, and its memory goes back
    max_queued_jobs: PositiveInt = 100
    lease_seconds: int = Field(default=15, ge=3)  # a process silent for this long is taken for dead
    client_timeout_seconds: PositiveInt = 75  # longer than load balancers keep an idle connection
    shutdown_seconds: NonNegativeInt = 20
    model_cache_bytes: PositiveInt = GIB // 4
    model_cache_size: PositiveInt = 500

    @cached_property
    def limits(self) -> Limits:
        return Limits(**{name: getattr(self, name) for name in Limits.model_fields})

    @property
    def long_task_slots(self) -> int:
        """How many long tasks other than training one HTTP process runs at once."""
        return max(1, self.job_workers - 1)

    @property
    def most_job_workers(self) -> int:
        """Long tasks may use all the workers but one, which is kept for short tasks."""
        return self.job_workers + self.long_task_slots + 1

    def open_memory_budget(self) -> None:
        processes = self.workers * (1 + self.most_job_workers)
        budget.open(self.data_dir, self.port, self.memory_bytes, processes)

    @property
    def scratch_dir(self) -> Path:
        return self.data_dir / "scratch"
