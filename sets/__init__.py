"""Holds the rules of a set: who is a member, what its instance is, and when that may go.

Nothing here does I/O or reads a clock.
"""
