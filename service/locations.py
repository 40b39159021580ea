"""The URIs that callers name, and whether they lie under a root that the operator lists."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from service.errors import Forbidden, Invalid

_FORMS = "Write it as /folder/file, file:///folder/file or s3://bucket/key."


class Location(NamedTuple):
    bucket: str | None  # None for this machine's disk
    names: tuple[str, ...]

    @property
    def path(self) -> Path:
        return Path("/", *self.names)

    @property
    def key(self) -> str:
        return "/".join(self.names)

    def holds(self, other: "Location") -> bool:
        """Name by name, so that /data does not hold /database."""
        return self.bucket == other.bucket and other.names[: len(self.names)] == self.names

    def real(self) -> "Location":
        """With symbolic links followed, as far as they lead anywhere."""
        return self if self.bucket else local(os.path.realpath(self.path))


def local(path: str | Path) -> Location:
    return Location(None, Path(path).parts[1:])


def parse(uri: str) -> Location:
    """Only a file: URI is percent-decoded. A path and an S3 key are taken as they stand."""
    bucket = None
    if uri.startswith("s3://"):
        bucket, _, path = uri.removeprefix("s3://").partition("/")
    elif uri.startswith(("file:///", "file://localhost/")):
        path = unquote(uri.removeprefix("file://").removeprefix("localhost"))
    else:
        path = uri
    if bucket == "" or not (bucket or path.startswith("/")) or any(c < " " for c in path):
        raise Invalid("invalid_uri", f"`uri` names no file or folder. {_FORMS}")
    return Location(bucket, tuple(name for name in path.split("/") if name not in ("", ".")))


def parse_root(root: str) -> Location:
    try:
        location = parse(root)
    except Invalid:
        raise ValueError(f'"{root}" cannot be a root. {_FORMS}') from None
    return location if location.bucket else local(os.path.normpath(location.path))


class Roots:
    """`private` holds the service's own files, which a root above them does not give away."""

    def __init__(self, roots: Sequence[str], private: Sequence[Location] = ()) -> None:
        self._listed = [parse_root(root) for root in roots]
        self._real = [root.real() for root in self._listed]
        self._private = [place.real() for place in private]

    def admit(self, location: Location) -> Location:
        """The real location. The refusal is the same whatever lies, or does not lie, outside."""
        if not self._listed:
            raise Forbidden(
                "uri_not_allowed",
                "This service reads no dataset by reference. Upload the file, or have the "
                "operator list its folder in RIATA_DATASET_ROOTS.",
            )
        named = any(root.holds(location) for root in (*self._listed, *self._real))
        if named and ".." not in location.names:
            real = location.real()
            if any(self._opens(root, real) for root in self._real):
                return real
        raise Forbidden(
            "uri_not_allowed",
            "`uri` leads outside the places that this service may read. Name one under "
            'RIATA_DATASET_ROOTS, without ".." or a link that leaves it, or upload the file.',
        )

    def _opens(self, root: Location, location: Location) -> bool:
        closed = (place for place in self._private if root.holds(place))
        return root.holds(location) and not any(place.holds(location) for place in closed)
