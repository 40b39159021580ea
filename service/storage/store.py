"""The catalogue and the artefacts together.

Files are written first, into a folder named for the runner that wrote them, and one transaction
then makes them all visible. Deletion goes the other way. So a crash leaves at worst files that
nothing refers to, and the catalogue always knows enough to find those.
"""

import logging
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

import sqlalchemy as sa

from service.errors import Conflict, StorageFull, Unavailable
from service.settings import Settings
from service.storage import holdings, jobs, runners
from service.storage.artefacts import open_artefacts
from service.storage.database import Database

T = TypeVar("T")

log = logging.getLogger(__name__)

CATALOGUE_FILE, ARTEFACTS_FOLDER = "catalogue.sqlite", "artefacts"
# A backup or a restore writes the first before anything else, and removes it last.
UNFINISHED_FILE, MANIFEST_FILE = "UNFINISHED", "backup.json"


def new_folder(runner: str) -> str:
    return f"{runner}-{secrets.token_hex(8)}"


def runner_of(folder: str) -> str:
    return folder.partition("-")[0]


def require_finished(folder: Path) -> None:
    if (folder / UNFINISHED_FILE).exists():
        raise Conflict(
            "incomplete_backup",
            f"{folder} is incomplete: the backup or restore into it did not finish. Run that "
            "command again, or use another backup.",
        )


class Store:
    def __init__(self, settings: Settings) -> None:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._data_dir = settings.data_dir
        self.database = Database(
            settings.database_url.get_secret_value()
            if settings.database_url
            else sa.URL.create("sqlite", database=str(settings.data_dir / CATALOGUE_FILE)),
            settings.database_timeout_seconds,
        )
        location = settings.artefacts_url or str(settings.data_dir / ARTEFACTS_FOLDER)
        if location.startswith("file://"):
            location = unquote(location.removeprefix("file://"))
        self.artefacts = open_artefacts(
            location if "://" in location else str(Path(location).resolve()),
            settings.s3_timeout_seconds,
        )

    def open_for_service(self) -> None:
        require_finished(self._data_dir)
        # A backup that is served from changes, so its manifest would no longer hold.
        (self._data_dir / MANIFEST_FILE).unlink(missing_ok=True)
        self.migrate()

    def migrate(self, revision: str = "head") -> None:
        self.database.migrate(self.artefacts, revision)

    def close(self) -> None:
        self.database.engine.dispose()

    def remove(self, change: Callable[..., T], *args: Any) -> T:
        """Make a change that lets go of artefacts, and free their room."""
        result = self.database.change_even_if_full(change, *args)
        with suppress(Unavailable, StorageFull):  # it has been logged, and upkeep will try again
            self.empty_trash()
        return result

    def empty_trash(self) -> None:
        while keys := self.database.ask(holdings.trashed):
            self.artefacts.delete(keys)
            self.database.change(holdings.forget, keys, synced=False)
            self.database.restore_reserve()

    def delete_orphans(self, folders: list[str]) -> None:
        """Delete those of the folders that no transaction made visible. Nobody may be writing."""
        # Under the write lock, to wait out a commit that a process sent just before it died.
        for folder in self.database.change(holdings.unheld, folders, synced=False):
            self.artefacts.delete_folder(folder)

    def retire(self, runner: str) -> None:
        """Clear up after this process's own runner."""
        with self.database.write() as db:
            runners.declare_dead(db, runner)
            jobs.hand_on(db, runner, crashed=False)
        self._forget([runner])

    def reap(self) -> None:
        """Clear up after the runners whose leases have lapsed."""
        if not self.database.ask(runners.lapsed):
            return
        with self.database.write() as db:
            for runner in (dead := runners.lapsed(db)):
                log.warning("A runner's lease has lapsed", extra={"runner": runner})
                runners.declare_dead(db, runner)
                jobs.hand_on(db, runner, crashed=True)
        self._forget(dead)

    def _forget(self, dead: list[str]) -> None:
        # Only folders of runners that this catalogue knows: pointed at a bucket with an empty or
        # restored catalogue, the service must not take other files for orphans.
        self.delete_orphans(
            [folder for folder in self.artefacts.folders() if runner_of(folder) in dead]
        )
        for runner in dead:
            self.database.change(runners.forget, runner, synced=False)
