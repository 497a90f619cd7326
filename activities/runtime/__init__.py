"""Provides what every step needs to run as an activity: payloads, failures and tools."""
