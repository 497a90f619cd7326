"""Makes any text fit for a condition, an Event or a terminal."""

import re
from collections.abc import Sequence

ELLIPSIS = "…"

# A smaller limit has no room for two readable ends, so only the start is kept.
_ROOM_FOR_TWO_ENDS = 20
# How much is read of each end, in multiples of the limit. Cleaning may remove most of it.
_READ_AHEAD = 8
_ESCAPE_SEQUENCE = re.compile(r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")


def plain_text(text: str, limit: int = 2000) -> str:
    """Returns one line of at most `limit` characters, with no escape or control character.

    A longer text loses its middle: the start names the subject and the end gives the cause.
    Mask first. The cost depends on `limit`, not on the length of the text.
    """
    reach = _READ_AHEAD * limit
    if len(text) > 2 * reach:
        start, end = _one_line(text[:reach]), _one_line(text[-reach:])
    else:
        start = end = _one_line(text)
        if len(start) <= limit:
            return start
    from_end = limit // 2 if limit >= _ROOM_FOR_TWO_ENDS else 0
    return start[: limit - from_end - 1] + ELLIPSIS + (end[-from_end:] if from_end else "")


def _one_line(text: str) -> str:
    line = " ".join(_ESCAPE_SEQUENCE.sub("", text).split())
    return line if line.isprintable() else "".join(filter(str.isprintable, line))


def some_of(names: Sequence[str], most: int) -> str:
    """Lists the first few names, and says how many more there are."""
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
