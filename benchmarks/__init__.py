"""Riata beside its peers: `python -m benchmarks`."""
