"""A failed render, on its way from a child process to the Renderer, which masks it."""

from dataclasses import dataclass
from typing import Literal

FaultKind = Literal[
    "syntax", "undefined", "execution", "malformed", "manifest", "limit", "unsafe", "lost"
]


@dataclass
class Fault(Exception):
    kind: FaultKind
    """`undefined`: a missing key. `malformed`: the result is not YAML. `manifest`: not objects.

    `lost`: a generated value can't be kept.
    """
    detail: str
    """May quote secrets."""
    where: str = ""
    """The place, such as `gotemplate line 3`. It never quotes data, so it needs no masking."""
    template_line: int | None = None
    excerpt: str = ""

    def __str__(self) -> str:
        return f"{self.where}: {self.detail}" if self.where else self.detail


def in_template(kind: FaultKind, detail: str, field: str, line: int | None) -> Fault:
    return Fault(kind, detail, f"{field} line {line}" if line else field, line)


def in_result(kind: FaultKind, detail: str, what: str, text: str, line: int) -> Fault:
    excerpt = "".join(text.split("\n", line)[line - 1 : line])
    return Fault(kind, detail, f"line {line} of {what}", excerpt=excerpt)
