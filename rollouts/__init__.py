"""Holds the rules of a rollout, for anything that has revisions and members. Start at `decide`.

Nothing here does I/O, reads a clock or draws a random number.
"""
