"""The check of nesting, which lives with the other scans of JSON text."""

from service.json_text import check_depth

__all__ = ["check_depth"]
