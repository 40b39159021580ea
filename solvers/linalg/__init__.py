"""Factorisations and iterations that the solvers share."""
