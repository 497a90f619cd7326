"""Reads all that a pass rests on, and renders. Nothing here writes."""
