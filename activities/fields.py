"""Reads objects whose shape nobody has checked."""

from typing import Any


def at(value: Any, *keys: str) -> Any:
    """None if the path leads nowhere."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
