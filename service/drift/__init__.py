"""Drift is how rows differ from a model's training rows. It is judged from counts that merge."""
