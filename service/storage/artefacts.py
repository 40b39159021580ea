"""Immutable files in a local folder or an S3 bucket. A key is `folder/name`."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from obstore.store import LocalStore, ObjectStore, from_url

from service.errors import Unavailable
from service.limits import S3_TIMEOUT_SECONDS
from service.storage.breaker import CircuitBreaker
from service.storage.failures import is_missing_bucket

_PLACE = "artefact store"


class Artefact(NamedTuple):
    key: str
    sha256: str


class Damaged(Unavailable):
    """An artefact is gone, or is not what was written."""


class Artefacts:
    def __init__(self, location: str, timeout: int = S3_TIMEOUT_SECONDS) -> None:
        """`location` is a folder's path, or a URL such as `s3://bucket/prefix`."""
        self.location, self.timeout = location, timeout
        self.root = None if "://" in location else Path(location)
        self._store: ObjectStore = (
            LocalStore(self.root, mkdir=True, automatic_cleanup=True)
            if self.root
            else remote_store(location, timeout)
        )
        self._breaker = CircuitBreaker(_PLACE, timeout)

    def put(self, key: str, content: bytes | Path, sha256: str | None = None) -> Artefact:
        """Write a file and sync it. Its name is as safe once its folder has been sealed."""
        with self._breaker.call():
            if linked := isinstance(content, Path) and self._link(content, key):
                sha256 = sha256 or _remembered_digest(linked)
            else:
                multipart = False if self.root else None
                # Each piece must be sent within the timeout, so few share the link at once.
                self._store.put(key, content, use_multipart=multipart, max_concurrency=4)
            if self.root:
                sync(self.root / key)
            return Artefact(key, sha256 or digest(content))

    def seal(self, folder: str) -> None:
        """obstore renames a local file into place but syncs nothing."""
        if self.root:
            with self._breaker.call():
                sync(self.root / folder)
                sync(self.root)

    def read(self, artefact: Artefact) -> bytes:
        with self._reading(artefact.key):
            content = self._store.get(artefact.key).bytes().to_bytes()
        _verify(artefact, digest(content))
        return content

    def as_file(self, artefact: Artefact, scratch: Path) -> Path:
        """The artefact on this machine's disk: in place if it is local, or else in `scratch`."""
        path = self.root / artefact.key if self.root else scratch / artefact.key.replace("/", "-")
        with self._reading(artefact.key):
            if not self.root and not path.exists():
                self._download(artefact.key, path)
            _verify(artefact, _remembered_digest(path))
        return path

    def copy_to(self, target: "Artefacts", artefact: Artefact, scratch: Path) -> None:
        """Checks the copy against the hash. It shares no bytes on disk with the original."""
        with self._reading(artefact.key):
            self._download(artefact.key, copy := scratch / "copy")
            _verify(artefact, digest(copy))
        target.put(artefact.key, copy, artefact.sha256)
        target.seal(artefact.key.partition("/")[0])

    def delete(self, keys: Iterable[str]) -> None:
        with self._breaker.call():
            for key in keys:
                with suppress(FileNotFoundError):
                    self._store.delete(key)

    def folders(self) -> list[str]:
        with self._breaker.call():
            return list(self._store.list_with_delimiter()["common_prefixes"])

    def delete_folder(self, folder: str) -> None:
        with self._breaker.call():
            if self.root:  # obstore does not list the files that it left half written
                with suppress(FileNotFoundError):
                    shutil.rmtree(self.root / folder)
            else:
                self.delete([entry["path"] for entry in self._store.list(folder).collect()])

    def check(self) -> None:
        with self._breaker.call():
            if self.root:
                self.root.stat()
            else:
                self._store.list("health").collect()

    @contextmanager
    def _reading(self, key: str) -> Iterator[None]:
        with self._breaker.call():
            try:
                yield
            except FileNotFoundError as error:
                if is_missing_bucket(error):  # S3 answers 404 for that too
                    raise
                raise _damaged(key, "is missing") from None

    def _link(self, file: Path, key: str) -> Path | None:
        """A file on the same disk needs no copy, only a second name."""
        if not self.root:
            return None
        try:
            (self.root / key).parent.mkdir(exist_ok=True)
            os.link(file, self.root / key)
        except OSError:
            return None
        return self.root / key

    def _download(self, key: str, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.urandom(4).hex()}")  # two threads may want one part
        with draft.open("wb") as file:
            file.writelines(self._store.get(key))
        draft.replace(path)


open_artefacts = cache(Artefacts)


def remote_store(url: str, timeout: int = S3_TIMEOUT_SECONDS) -> ObjectStore:
    """A transfer may take long, but the server may be silent for `timeout` seconds at most."""
    silence = timedelta(seconds=timeout)
    return from_url(
        url,
        # Plain HTTP is used only where the operator's AWS_ENDPOINT asks for it.
        client_options={"timeout": timedelta(hours=1), "read_timeout": silence, "allow_http": True},
        retry_config={"max_retries": 4, "retry_timeout": silence},
    )


def digest(content: bytes | Path) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _remembered_digest(path: Path) -> str:
    """Training opens a part many times, so it is hashed again only if it has changed."""
    status = path.stat()
    return _digest_once(path, status.st_size, status.st_mtime_ns)


@lru_cache(4096)
def _digest_once(path: Path, size: int, modified: int) -> str:
    return digest(path)


def _verify(artefact: Artefact, sha256: str) -> None:
    if sha256 != artefact.sha256:
        raise _damaged(artefact.key, "does not match the hash recorded when it was written")


def _damaged(key: str, fault: str) -> Damaged:
    return Damaged(
        "corrupt_artefact",
        f'The stored file "{key}" {fault}. Restore it from a backup, or delete the '
        "model or dataset that it belongs to and make that again. Nothing else is affected.",
    )


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
