"""Turns descriptions and help texts into Markdown."""

import re
from collections.abc import Iterable

# Help texts are read in a terminal too, so they leave flags, variables and paths unquoted.
_LITERAL = re.compile(r"`[^`]*`|(?<![\w-])(--?[a-zA-Z][\w-]*|[A-Z]+_[A-Z_]+\*?|~/[\w./-]*\w|\*)")


def prose(text: str) -> str:
    """Returns the text on one line, with its literals as code."""
    line = " ".join(text.split())
    return _LITERAL.sub(lambda found: f"`{found[1]}`" if found[1] else found[0], line)


def codes(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def table(heading: str, rows: dict[str, str]) -> str:
    """Returns a table of names and their meanings."""
    lines = (f"| `{name}` | {meaning} |" for name, meaning in rows.items())
    return "\n".join([f"| {heading} | Meaning |", "|---|---|", *lines])
