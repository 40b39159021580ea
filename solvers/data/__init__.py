"""Training rows, their moments and their scaling."""
