"""Reads a file's bytes into a table of typed columns."""
