"""Rendering from files, without a cluster."""
