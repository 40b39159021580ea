"""What runs inside the peers' environments, where Riata is not installed."""
