"""The losses that a fit can minimise, each behind the `Objective` interface."""
