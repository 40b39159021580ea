"""Copying in the files that a URI names. Nothing here writes to their source."""

import errno
import hashlib
import logging
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import obstore.exceptions

from api_schemas.notices import Notice
from service.errors import Conflict, Forbidden, Invalid, TooLarge
from service.limits import Limits
from service.locations import Location, Roots, parse
from service.storage.artefacts import digest, remote_store
from service.storage.failures import explained, is_denied, is_missing_bucket
from service.storage.table_formats import LOG_FOLDERS, refuse_logged_table
from service.wording import listed

log = logging.getLogger(__name__)

_SUFFIXES = (".parquet", ".parq", ".pq", ".csv", ".tsv")
_CHUNK_BYTES = 2**22
_MOST_FILES = 100_000

Sizes = dict[tuple[str, ...], int]  # by the names below the URI; none where it is itself a file


@dataclass(frozen=True)
class Copy:
    files: list[Path]
    sha256: str  # of the file, or of the files' hashes in order
    notices: list[Notice]
    hashes: list[str]  # of each file


def copy_in(uri: str, roots: Roots, scratch: Path, limits: Limits) -> Copy:
    named = parse(uri)
    location = roots.admit(named)
    origin = _Bucket(location, limits) if location.bucket else _Disk(location, roots)
    with _explained():
        sizes, others = _parts_among(origin.files())
        if () not in sizes:  # A partition, or Iceberg's `data`, has its log further up.
            for folder in _logs_above(location, roots):
                for name in origin.names_in(folder):
                    refuse_logged_table((folder.names[-1], name))
        if sum(sizes.values()) > limits.max_upload_bytes:
            detail = (
                f"`uri` holds more than {limits.max_upload_bytes:,} bytes. Name fewer files, or "
                "have RIATA_MAX_UPLOAD_BYTES raised."
            )
            raise TooLarge("table_too_large", detail)
        files, hashes = [], []
        for number, names in enumerate(sorted(sizes)):
            # Under its own name, which messages about its content then quote.
            name = (named.names + names)[-1][-60:]
            files.append(scratch / "sources" / str(number) / name)
            hashes.append(_save(origin.chunks(names), files[-1], sizes[names]))
    sha256 = hashes[0] if len(hashes) == 1 else digest("".join(hashes).encode())
    return Copy(files, sha256, list(_notices(sizes, others)), hashes)


def _logs_above(location: Location, roots: Roots) -> Iterator[Location]:
    """Where a table that holds `location` would keep its log, as far up as the roots reach."""
    for depth, name in product(range(len(location.names)), LOG_FOLDERS):
        with suppress(Forbidden):
            yield roots.admit(Location(location.bucket, (*location.names[:depth], name)))


class _Disk:
    def __init__(self, location: Location, roots: Roots) -> None:
        self._location, self._roots = location, roots

    def files(self, below: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], int]]:
        real = self._real(below)
        status = real.path.stat()
        if not stat.S_ISDIR(status.st_mode):
            yield below, status.st_size
        elif any(real.holds(self._real(below[:depth])) for depth in range(len(below))):
            raise Invalid("invalid_uri", f'The link "{"/".join(below)}" makes a loop. Remove it.')
        else:
            names = os.listdir(real.path)
            for folder in LOG_FOLDERS.keys() & names:
                for name in self.names_in(self._real((*below, folder))):
                    refuse_logged_table((folder, name))
            for name in filter(_is_visible, names):
                yield from self.files((*below, name))

    def names_in(self, folder: Location) -> list[str]:
        return os.listdir(folder.path) if folder.path.is_dir() else []

    def chunks(self, below: tuple[str, ...]) -> Iterator[bytes]:
        with open(_open_without_links(self._real(below)), "rb") as file:
            before = os.fstat(file.fileno())
            if not stat.S_ISREG(before.st_mode):
                raise Invalid("invalid_uri", "`uri` names a pipe or a device. Name a plain file.")
            yield from iter(partial(file.read, _CHUNK_BYTES), b"")
            if os.fstat(file.fileno()).st_mtime_ns != before.st_mtime_ns:
                raise _changed()

    def _real(self, below: tuple[str, ...]) -> Location:
        return self._roots.admit(Location(None, self._location.names + below))


class _Bucket:
    def __init__(self, location: Location, limits: Limits) -> None:
        self._location = location
        self._store = remote_store(f"s3://{location.bucket}", limits.s3_timeout_seconds)

    def files(self) -> Iterator[tuple[tuple[str, ...], int]]:
        found = False
        for batch in self._store.list(self._location.key or None):
            for entry in batch:
                below = tuple(entry["path"].split("/"))[len(self._location.names) :]
                refuse_logged_table(below)
                if below and entry["size"] and all(map(_is_visible, below)):
                    found = True
                    yield below, entry["size"]
        if not found and self._location.names:
            yield (), self._store.head(self._location.key)["size"]

    def names_in(self, folder: Location) -> Iterator[str]:
        try:
            for batch in self._store.list(folder.key):
                yield from (entry["path"].rpartition("/")[2] for entry in batch)
        except (OSError, obstore.exceptions.BaseError) as error:
            if not is_denied(error):  # The right to list may begin further down.
                raise

    def chunks(self, below: tuple[str, ...]) -> Iterator[bytes]:
        yield from self._store.get("/".join(self._location.names + below)).stream(_CHUNK_BYTES)


def _is_visible(name: str) -> bool:
    """Writers of Parquet folders name their markers and unfinished files this way."""
    return not name.startswith((".", "_"))


def _open_without_links(real: Location) -> int:
    """Opens the path a name at a time, so that a link added since the check leads nowhere."""
    through = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
    folder = os.open("/", through)
    try:
        for name in real.names[:-1]:
            inner = os.open(name, through, dir_fd=folder)
            os.close(folder)
            folder = inner
        return os.open(real.names[-1], os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    finally:
        os.close(folder)


def _parts_among(files: Iterator[tuple[tuple[str, ...], int]]) -> tuple[Sizes, list[str]]:
    sizes, others = {}, []
    for count, (names, size) in enumerate(files, 1):
        if count > _MOST_FILES:
            detail = f"The folder holds over {_MOST_FILES:,} files. Name one of its subfolders."
            raise TooLarge("too_many_files", detail)
        if names and not names[-1].lower().removesuffix(".gz").endswith(_SUFFIXES):
            others.append("/".join(names))
        elif size or not names:
            sizes[names] = size
    if not sizes:
        detail = f"The folder holds no file named {listed(_SUFFIXES)}. Check `uri`, or name a file."
        raise Invalid("no_rows", detail)
    return sizes, sorted(others)


def _notices(sizes: Sizes, others: list[str]) -> Iterator[Notice]:
    if others:
        message = (
            f"The folder's {listed(others)} went unread, since only files named as Parquet or CSV "
            "are read."
        )
        yield Notice(code="files_passed_over", message=message)
    folders = {name for names in sizes for name in names[:-1]}
    if keys := sorted({name.partition("=")[0] for name in folders if "=" in name}):
        message = f"The folders' names give {listed(keys)}, but only the files' columns are read."
        yield Notice(code="partition_columns_ignored", message=message)


def _save(chunks: Iterator[bytes], path: Path, size: int) -> str:
    path.parent.mkdir(parents=True)
    sha256 = hashlib.sha256()
    with path.open("wb") as file:
        for chunk in chunks:
            sha256.update(chunk)
            if (size := size - file.write(chunk)) < 0:
                break
    if size:
        raise _changed()
    return sha256.hexdigest()


def _changed() -> Conflict:
    return Conflict(
        "source_changed", "A file changed while it was being read. Try again once it is complete."
    )


@contextmanager
def _explained() -> Iterator[None]:
    with explained("source"):
        try:
            yield
        except (OSError, obstore.exceptions.BaseError) as error:
            if refusal := _refusal(error):
                log.warning("A source cannot be read: %s", error)
                raise refusal from None
            raise


def _refusal(error: Exception) -> Invalid | None:
    if is_missing_bucket(error):
        return Invalid("source_not_found", "The bucket that `uri` names does not exist. Check it.")
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        detail = "`uri` names, or holds a link to, something that is not there. Check it."
        return Invalid("source_not_found", detail)
    if is_denied(error):
        detail = "The service has no right to read `uri`. Grant it, or upload the file."
        return Invalid("source_unreadable", detail)
    if isinstance(error, OSError) and error.errno in (errno.ELOOP, errno.ENAMETOOLONG, errno.ENXIO):
        return Invalid("invalid_uri", f"`uri` cannot be opened: {error.strerror}. Check it.")
    return None
