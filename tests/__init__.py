"""A regular package, so that one of the same name among the installed ones cannot hide it."""
