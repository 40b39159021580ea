"""Additive models: penalised curves, categories and pairs, each with its own smoothness."""
