"""Proximal Newton methods for the smooth families.

Coefficients here have the shape (outputs, 1 + terms), with the intercept first, or are that array
flattened. As in the quadratic solvers, a `gradient` points downhill.
"""
