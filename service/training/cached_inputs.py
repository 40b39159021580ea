"""Reads a small table once, however many passes training makes over it."""

from dataclasses import dataclass, field, fields

from service.tables.table import Part, Table
from service.terms.encoding import Encoding
from service.terms.inputs import Inputs

# Below this, the cost of a pass is mostly a column's overhead, and the arrays are 64 MB at most.
_MOST_CELLS = 2**23


@dataclass(frozen=True, eq=False)
class _CachedEncoding(Encoding):
    seen: dict[Part, Inputs] = field(default_factory=dict)

    def read(self, part: Part) -> Inputs:
        if part not in self.seen:
            self.seen[part] = super().read(part)
        return self.seen[part]


def with_cached_inputs(encoding: Encoding, table: Table) -> Encoding:
    if table.mapper or table.rows * len(encoding.inputs) > _MOST_CELLS:
        return encoding
    return _CachedEncoding(**{each.name: getattr(encoding, each.name) for each in fields(encoding)})
