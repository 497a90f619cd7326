"""Turns Kubernetes events into signals. It makes no decisions about objects."""
