"""What the coverage suite tries, and on which tables."""
