"""Runs a pass up to its first write, for `diff`."""
