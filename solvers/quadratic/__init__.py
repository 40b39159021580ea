"""Penalised least squares: the problem, and the solvers of its path."""
