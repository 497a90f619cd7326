"""Converts between the API's timestamps and seconds since the epoch."""

import time
from datetime import datetime


def timestamp(seconds: float | None = None) -> str:
    """Without `seconds`, it is the present time."""
    return time.strftime("%FT%TZ", time.gmtime(seconds))


def seconds_at(stamp: str) -> float:
    return datetime.fromisoformat(stamp.upper()).timestamp()
