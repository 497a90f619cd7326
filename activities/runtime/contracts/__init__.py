"""Defines what crosses Temporal: names, references and verdicts, but no manifest and no value.

Running workflows hold these in their histories. So give a new field a default, and a renamed one
its released name as an alias.
"""
