"""Choosing a point of a path, and finishing the fit there."""
