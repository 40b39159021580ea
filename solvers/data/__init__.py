"""Training rows, their folds, their moments and their scaling."""
