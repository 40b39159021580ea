"""Each module's `cases(run)` yields named measurements, which are made only if called."""
