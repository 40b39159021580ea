"""Immutable files in a local folder or an S3 bucket. A key is `folder/name`."""

import hashlib
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from obstore.store import LocalStore, ObjectStore, from_url

from service.errors import Unavailable
from service.storage.failures import explained

_PLACE = "artefact store"


class Artefact(NamedTuple):
    key: str
    sha256: str


class Damaged(Unavailable):
    """An artefact is gone, or is not what was written."""


class Artefacts:
    def __init__(self, location: str) -> None:
        """`location` is a folder's path, or a URL such as `s3://bucket/prefix`."""
        self.location = location
        self.root = None if "://" in location else Path(location)
        self._store: ObjectStore = (
            LocalStore(self.root, mkdir=True, automatic_cleanup=True)
            if self.root
            else remote_store(location)
        )

    def put(self, key: str, content: bytes | Path, sha256: str | None = None) -> Artefact:
        """Write a file and sync it. Its name is as safe once its folder has been sealed."""
        with explained(_PLACE):
            if not (isinstance(content, Path) and self._linked(content, key)):
                self._store.put(key, content, use_multipart=False if self.root else None)
            if self.root:
                _sync(self.root / key)
            return Artefact(key, sha256 or digest(content))

    def seal(self, folder: str) -> None:
        """obstore renames a local file into place but syncs nothing."""
        if self.root:
            with explained(_PLACE):
                _sync(self.root / folder)
                _sync(self.root)

    def read(self, artefact: Artefact) -> bytes:
        with explained(_PLACE):
            try:
                content = self._store.get(artefact.key).bytes().to_bytes()
            except FileNotFoundError:
                raise _damaged(artefact, "is missing") from None
        _verify(artefact, digest(content))
        return content

    def as_file(self, artefact: Artefact, scratch: Path) -> Path:
        """The artefact on this machine's disk: in place if it is local, or else in `scratch`."""
        path = self.root / artefact.key if self.root else scratch / artefact.key.replace("/", "-")
        with explained(_PLACE):
            try:
                if not self.root and not path.exists():
                    self._download(artefact.key, path)
                status = path.stat()
                _verify(artefact, _digest_once(path, status.st_size, status.st_mtime_ns))
            except FileNotFoundError:
                raise _damaged(artefact, "is missing") from None
        return path

    def copy_to(self, target: "Artefacts", key: str, scratch: Path) -> bool:
        """False if there is no such file. The copy shares no bytes on disk with the original."""
        with explained(_PLACE):
            try:
                self._download(key, copy := scratch / "copy")
            except FileNotFoundError:
                return False
        target.put(key, copy)
        target.seal(key.partition("/")[0])
        return True

    def delete(self, keys: Iterable[str]) -> None:
        with explained(_PLACE):
            for key in keys:
                with suppress(FileNotFoundError):
                    self._store.delete(key)

    def folders(self) -> list[str]:
        with explained(_PLACE):
            return list(self._store.list_with_delimiter()["common_prefixes"])

    def delete_folder(self, folder: str) -> None:
        with explained(_PLACE):
            if self.root:  # obstore does not list the files that it left half written
                with suppress(FileNotFoundError):
                    shutil.rmtree(self.root / folder)
            else:
                self.delete([entry["path"] for entry in self._store.list(folder).collect()])

    def check(self) -> None:
        with explained(_PLACE):
            if self.root:
                self.root.stat()
            else:
                self._store.list("health").collect()

    def _linked(self, file: Path, key: str) -> bool:
        """A file on the same disk needs no copy, only a second name."""
        if not self.root:
            return False
        try:
            (self.root / key).parent.mkdir(exist_ok=True)
            os.link(file, self.root / key)
        except OSError:
            return False
        return True

    def _download(self, key: str, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.urandom(4).hex()}")  # two threads may want one part
        with draft.open("wb") as file:
            file.writelines(self._store.get(key))
        draft.replace(path)


open_artefacts = cache(Artefacts)


def remote_store(url: str) -> ObjectStore:
    return from_url(
        url,
        # Plain HTTP is used only where the operator's AWS_ENDPOINT asks for it.
        client_options={"timeout": timedelta(hours=1), "allow_http": True},
        retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=30)},
    )


def digest(content: bytes | Path) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(4096)
def _digest_once(path: Path, size: int, modified: int) -> str:
    """Training opens a part many times; hash it again only if it has changed."""
    return digest(path)


def _verify(artefact: Artefact, sha256: str) -> None:
    if sha256 != artefact.sha256:
        raise _damaged(artefact, "does not match the hash recorded when it was written")


def _damaged(artefact: Artefact, fault: str) -> Damaged:
    return Damaged(
        "corrupt_artefact",
        f'The stored file "{artefact.key}" {fault}. Restore it from a backup, or delete the '
        "model or dataset that it belongs to and make that again. Nothing else is affected.",
    )


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
