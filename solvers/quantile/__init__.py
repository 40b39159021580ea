"""Quantile regression, solved exactly on the rows and columns that decide it."""
