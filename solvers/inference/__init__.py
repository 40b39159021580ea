"""How much of a fit is owed to chance."""
