"""Compiled scalar loops. They hold no GIL, call no BLAS and start no threads."""
