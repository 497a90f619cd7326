"""An object as the API server sends it. Apart from the models, which renders never load."""

from typing import Any

Json = dict[str, Any]


def at(value: Any, *keys: str) -> Any:
    """Reads data whose shape nobody has checked. Returns None if the path leads nowhere."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
