"""Looks at, and steers, an operator that is running: what is behind `status` and its kin."""
