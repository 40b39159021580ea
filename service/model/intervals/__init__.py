"""Computes prediction intervals from a plain dict that `service.training.intervals` learns once."""
