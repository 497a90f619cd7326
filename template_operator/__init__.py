"""The command line, settings, wiring and the local stack."""
