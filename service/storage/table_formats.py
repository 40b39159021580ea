"""Recognises folders whose rows are defined by a log, as Delta Lake's are, and refuses them."""

import re
from collections.abc import Sequence

from service.errors import Invalid

# The folder in which each format keeps its log, at the top of the table.
LOG_FOLDERS = {
    "_delta_log": "a Delta Lake",
    ".hoodie": "a Hudi",
    "metadata": "an Iceberg",
    "_spark_metadata": "a Spark streaming",
}
_ICEBERG_FILE = re.compile(r".*\.metadata\.json(\.gz)?|version-hint\.text")


def refuse_logged_table(names: Sequence[str]) -> None:
    """Refuse if `names`, the path of a file, lies in such a log."""
    for folder in LOG_FOLDERS.keys() & set(names[:-1]):
        if folder != "metadata" or _ICEBERG_FILE.fullmatch(names[-1]):
            detail = (
                f"`uri` names all or part of {LOG_FOLDERS[folder]} table, whose files can hold "
                "rows that were deleted, replaced or never committed. Export the table's current "
                "rows to Parquet with its own library, and name that file or folder."
            )
            raise Invalid("unsupported_table_format", detail)
