"""Decides what a pass does to each object. Nothing here writes, except by a dry run."""
