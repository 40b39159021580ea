"""Everything an operator can set. Each field is also a `RIATA_…` environment variable."""

from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from service.guards.settings import AccessSettings
from service.limits import GIB, Limits
from service.scale_settings import ScaleSettings, needing
from service.telemetry.settings import LogSettings


class Settings(BaseSettings, AccessSettings, LogSettings, ScaleSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="RIATA_", env_ignore_empty=True, frozen=True)

    port: int = Field(default=8000, ge=0, le=65535)
    workers: PositiveInt = 1  # HTTP processes; each has its own job workers and model cache

    # Scratch files live here, as do the catalogue and the artefacts unless a URL moves them.
    data_dir: Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())] = Path(
        "riata-data"
    )
    database_url: Annotated[SecretStr | None, needing("psycopg", "postgresql")] = None
    artefacts_url: str | None = None

    job_workers: NonNegativeInt = 2  # jobs run at once; with 0, other replicas run them
    job_memory_bytes: PositiveInt | None = None  # the most that one job worker may allocate
    max_queued_jobs: PositiveInt = 100
    lease_seconds: int = Field(default=15, ge=3)  # a process silent for this long is taken for dead
    shutdown_seconds: NonNegativeInt = 20
    model_cache_bytes: PositiveInt = GIB // 4
    model_cache_size: PositiveInt = 500

    @cached_property
    def limits(self) -> Limits:
        return Limits(**{name: getattr(self, name) for name in Limits.model_fields})

    @property
    def scratch_dir(self) -> Path:
        return self.data_dir / "scratch"
