"""The group lasso: its penalty, its quadratic solver, and its paths."""
