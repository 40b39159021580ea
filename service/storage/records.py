"""Declares how objects are stored, so that no name in the code is part of the stored format."""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import orjson
from pydantic import TypeAdapter

T = TypeVar("T")


class Codec(NamedTuple):
    """A pair of functions that turn a value into plain values and arrays, and back."""

    dump: Callable[[Any], Any]
    load: Callable[[Any], Any]


class Record(Generic[T]):
    """Stores a dataclass as a dict.

    Each keyword is a stored name, which never changes. Its value is the attribute that holds the
    field today, with a codec where that is not a plain value or an array. A field that an older
    file lacks takes the dataclass's default.
    """

    def __init__(self, kind: type[T], /, **fields: "str | tuple[str, Codec | Record[Any]]") -> None:
        self.kind = kind
        self.fields = {
            name: (field, None) if isinstance(field, str) else field
            for name, field in fields.items()
        }

    def dump(self, instance: T) -> dict[str, Any]:
        stored = {}
        for name, (attribute, codec) in self.fields.items():
            value = getattr(instance, attribute)
            stored[name] = codec.dump(value) if codec and value is not None else value
        return stored

    def load(self, stored: dict[str, Any]) -> T:
        arguments = {}
        for name, (attribute, codec) in self.fields.items():
            if name in stored:
                value = stored[name]
                arguments[attribute] = codec.load(value) if codec and value is not None else value
        return self.kind(**arguments)


def json_list(record: Record[Any]) -> Codec:
    """Stores a list as JSON text, which loads far sooner than a pickle of many small objects."""
    return Codec(
        lambda items: orjson.dumps([record.dump(item) for item in items]),
        lambda text: [record.load(item) for item in orjson.loads(text)],
    )


def tagged_list(**records: Record[Any]) -> Codec:
    """Stores a list of objects of several classes. Each keyword is a class's stored name."""
    tags = {record.kind: tag for tag, record in records.items()}
    return Codec(
        lambda items: [(tags[type(item)], records[tags[type(item)]].dump(item)) for item in items],
        lambda items: [records[tag].load(item) for tag, item in items],
    )


def dict_of(record: Record[Any]) -> Codec:
    return Codec(
        lambda items: {key: record.dump(item) for key, item in items.items()},
        lambda items: {key: record.load(item) for key, item in items.items()},
    )


def public(schema: Any, **options: Any) -> Codec:
    """Stores a type of the HTTP API as its JSON, whose names are fixed already."""
    adapter = TypeAdapter(schema)
    return Codec(lambda value: adapter.dump_json(value, **options), adapter.validate_json)


def public_list(schema: Any, **options: Any) -> Codec:
    codec = public(list[schema], **options)
    return codec._replace(dump=lambda items: codec.dump(list(items)))
