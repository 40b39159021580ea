"""The public tables on which `gam` is scored, and the models that it is scored against."""
