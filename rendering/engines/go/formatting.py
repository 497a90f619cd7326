"""Go's fmt where gotpl differs: nil, verbs applied to lists and maps, and raw bytes."""

import re
from dataclasses import dataclass
from typing import Any

from gotpl import GoFormatSpec
from gotpl._compat.gofmt.go import sprintf

from rendering.engines.go.values import Int64, StringList

_NEEDS_NO_ESCAPE = re.compile(r"[ !#-\[\]-~]*")
_RAW_BYTE = re.compile(r"\\(?:\\|udc([89a-f][0-9a-f]))")


@dataclass(frozen=True)
class _Collection:
    """Go applies a verb to each element."""

    value: list[Any] | dict[str, Any]

    def __go_format__(self, spec: GoFormatSpec) -> str:
        if spec.verb == "T":
            return type_of(self.value)
        if spec.verb == "v" and "#" in spec.flags:
            return sprintf("%#v", self.value)
        precision = "" if spec.precision is None else f".{spec.precision}"
        return _each(f"%{spec.flags}{spec.width or ''}{precision}{spec.verb}", self.value)

    def __go_format_value__(self, kind: str, mode: str, *, nested: bool) -> str:
        return type_of(self.value) if kind == "type" else to_string(self.value)


def _each(directive: str, value: Any) -> str:
    if isinstance(value, list):
        return f"[{' '.join(_each(directive, item) for item in value)}]"
    if isinstance(value, dict):
        pairs = (f"{_each(directive, k)}:{_each(directive, value[k])}" for k in sorted(value))
        return f"map[{' '.join(pairs)}]"
    return "<nil>" if value is None else sprintf(directive, value)


def printf(layout: str, *values: Any) -> str:
    adapted = (_Collection(each) if isinstance(each, list | dict) else each for each in values)
    return sprintf(layout, *adapted)


def to_string(value: Any) -> str:
    return value if isinstance(value, str) else sprintf("%v", value)


def sprint(*values: Any) -> str:
    """A space goes between two operands when neither is a string."""
    pieces = []
    for index, value in enumerate(values):
        spaced = index and not isinstance(value, str) and not isinstance(values[index - 1], str)
        pieces.append(f" {to_string(value)}" if spaced else to_string(value))
    return "".join(pieces)


def sprintln(*values: Any) -> str:
    return " ".join(map(to_string, values)) + "\n"


def quote(*values: Any) -> str:
    return " ".join(_quoted(to_string(value)) for value in values if value is not None)


def _quoted(text: str) -> str:
    if _NEEDS_NO_ESCAPE.fullmatch(text):
        return f'"{text}"'
    return _RAW_BYTE.sub(lambda raw: f"\\x{raw[1]}" if raw[1] else raw[0], sprintf("%q", text))


def type_of(value: Any) -> str:
    return "[]string" if isinstance(value, StringList) else sprintf("%T", value)


def kind_of(value: Any) -> str:
    if value is None:
        return "invalid"
    if isinstance(value, list | dict):
        return "slice" if isinstance(value, list) else "map"
    return type_of(value) if type(value) in (str, bool, int, Int64, float) else "struct"
