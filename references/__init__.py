"""Writes docs/api.md and docs/cli.md from the code. It is no part of the wheel."""
