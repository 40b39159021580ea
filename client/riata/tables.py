"""Callers' data as request bodies. It uses numpy, pandas and polars only if the caller does."""

import csv
import io
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import IO, Any, Protocol, TypeAlias

import orjson


class Frame(Protocol):
    """A pandas or polars data frame, or a numpy array."""

    @property
    def shape(self) -> tuple[int, ...]: ...


@dataclass(frozen=True)
class Stored:
    """A dataset that the service already holds."""

    id: str


Rows: TypeAlias = Sequence[Mapping[str, Any]] | Sequence[Sequence[Any]]
Data: TypeAlias = str | os.PathLike[str] | bytes | IO[bytes] | Frame | Rows | Stored


@dataclass(frozen=True)
class Upload:
    file: IO[bytes] | bytes
    read: Mapping[str, Any] = field(default_factory=dict)  # what need not be guessed
    filename: str | None = None


def is_array(data: Any) -> bool:
    return _library(data) == "numpy"


def is_positional(data: Any) -> bool:
    """Whether its rows are values in order, with no names."""
    if isinstance(data, list | tuple):
        return bool(data) and not isinstance(data[0], Mapping)
    return is_array(data)


def as_json(document: Any) -> bytes:
    text = orjson.dumps(document, default=_plain, option=orjson.OPT_NON_STR_KEYS)
    if b"null" in text:
        _refuse_infinity(document)  # orjson writes it as null, which would pass for missing
    return text


@contextmanager
def as_upload(data: Any, columns: Sequence[str] | None = None) -> Iterator[Upload]:
    if columns is not None and not is_positional(data):
        raise ValueError("`columns` names the columns of an array; this data has its own names.")
    if isinstance(data, str | os.PathLike):
        with open(os.path.expanduser(data), "rb") as file:
            yield Upload(file, filename=_name_of(file))
    elif isinstance(data, bytes):
        yield Upload(data)
    elif is_positional(data):
        yield _from_array(data, columns)
    elif isinstance(data, list | tuple):
        yield Upload(as_json(data), {"format": "json"})
    elif _library(data) == "polars" and hasattr(data, "write_ipc"):
        yield Upload(data.write_ipc(None).getvalue())
    elif _library(data) == "pandas" and hasattr(data, "columns"):
        yield _from_pandas(data)
    elif hasattr(data, "read"):
        # A retry rewinds the file, so a pipe is read whole first.
        content = data if data.seekable() and data.tell() == 0 else data.read()
        yield Upload(content, filename=_name_of(data))
    else:
        raise TypeError(
            f"Cannot send a {type(data).__name__}. Give a path, a binary file, a list of rows, "
            "a pandas or polars DataFrame, or a 2-D array."
        )


def _name_of(file: Any) -> str | None:
    """Gives a file's name without its folders, which are no business of the service's."""
    path = getattr(file, "name", None)  # A pipe's is a number, or a word such as <stdin>.
    if not isinstance(path, str) or path.startswith("<"):
        return None
    return os.path.basename(path).encode(errors="replace").decode()


def _from_pandas(frame: Any) -> Upload:
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(named) if named else frame).rename(columns=str)
    if find_spec("pyarrow"):
        import pyarrow
        from pyarrow import feather

        try:
            table = pyarrow.Table.from_pandas(frame, preserve_index=False)
        except (ValueError, TypeError):
            pass  # mixed types or repeated names: sent as text, for the service to say where
        else:
            feather.write_feather(table, buffer := io.BytesIO(), compression="uncompressed")
            return Upload(buffer.getvalue())
    return _as_csv(frame.to_csv(index=False))


def _from_array(rows: Any, columns: Sequence[str] | None) -> Upload:
    if is_array(rows) and rows.ndim != 2:
        raise ValueError(f"The array has shape {rows.shape}; it needs to be (rows, columns).")
    width = rows.shape[1] if is_array(rows) else len(rows[0])
    if columns is None or len(columns) != width:
        raise ValueError(f"The rows have {width} values each. Give {width} names as `columns`.")
    if is_array(rows) and rows.dtype.kind in "fiu" and find_spec("polars"):
        import polars

        frame = polars.from_numpy(rows, schema=list(columns), orient="row")
        return Upload(frame.write_ipc(None).getvalue())
    writer = csv.writer(text := io.StringIO())
    writer.writerow(columns)
    writer.writerows(rows.tolist() if is_array(rows) else rows)
    return _as_csv(text.getvalue())


def _as_csv(text: str) -> Upload:
    known = {"delimiter": ",", "decimal": ".", "header": True, "skip_rows": 0, "encoding": "utf-8"}
    return Upload(text.encode(), {"format": "csv", "header_rows": 1, "quoting": "double", **known})


def _library(data: Any) -> str | None:
    """The package of its class, or of a class that it extends."""
    packages = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    return next(iter(packages & {"numpy", "pandas", "polars"}), None)


def _plain(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return dict(value) if isinstance(value, Mapping) else float(value)


def _refuse_infinity(value: Any) -> None:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float) and math.isinf(value):
        raise ValueError("JSON cannot hold an infinite number. Use None for a missing value.")
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            _refuse_infinity(item)
