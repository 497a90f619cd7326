"""Kubernetes events in, signals out. Makes no decisions about objects."""
