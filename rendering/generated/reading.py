"""Takes generated values that have no record from the live objects that hold them.

A value that stands in a field is read back. One that is seen only through a hash, or not at all as
a CA's key, is lost: a stand-in takes its place, and `aliases` puts the live texts where the
stand-in's would go.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from crds.raw import Json
from rendering.generated.memory import NOW, Call, Memory, parts_of
from rendering.generated.places import Layout, literal_of, object_of
from rendering.generated.tape import Use
from rendering.generated.texts import (
    Line,
    counterpart,
    read_spans,
    text_at,
    text_of,
)
from rendering.masking.values import decode_base64

_PEM = re.compile(r"-----BEGIN ([A-Z ]+)-----[A-Za-z0-9+/=\s]+?-----END \1-----")
_ENCODED_PEM = re.compile(r"[A-Za-z0-9+/]{64,}=*")
# A value that is read goes into the template's text before that is parsed. So it may have only
# characters that the function could have given, or it could add YAML of its own.
_HARMLESS = re.compile(r"[A-Za-z0-9+/=_.-]+")
_ALPHABETS = {
    **dict.fromkeys(("bcrypt", "htpasswd"), re.compile(r"[A-Za-z0-9+/=_.@$:-]+")),
    **dict.fromkeys(("randAscii", "shuffle"), re.compile(r"[ -~]+")),
}


class Reader:
    """`live` has decoded objects, each under the position of its rendered version."""

    def __init__(self, layout: Layout, live: Mapping[int, Json], *, same_length: bool) -> None:
        self._layout = layout
        self._run = layout.run
        self._live = live
        self._same_length = same_length
        self._lines_read: dict[Line, list[str] | None] = {}

    def call_at(self, position: int, among: Collection[int]) -> Call | None:
        """The call with the value that these live objects hold. None if they hold none yet."""
        use, lines = self._run.uses[position], self._lines_that_tell(position, among)
        if not lines:
            return None
        call = replace(use.call, arguments=None)
        if call.function == NOW:
            return replace(call, lost="all")
        if any(map(_PEM.match, parts_of(call.value))):
            return self._with_pem(call, lines)
        values = (self._value_in(use, position, line) for line in lines)
        value = next((each for each in values if each is not None), None)
        return replace(call, lost="all") if value is None else replace(call, value=value)

    def _live_text(self, line: Line) -> str | None:
        number = object_of(line)
        return counterpart(self._run.plain[number], self._live.get(number), line.path[1:])

    def _lines_that_tell(self, position: int, among: Collection[int]) -> list[Line]:
        """The call's lines that exist in a live object, with those in a Secret first.

        A live checksum does not show that the call has run before, if the call has other lines.
        """
        lines = list(self._layout.spans[position])
        fewest = min((self._layout.sharers(position, line) for line in lines), default=0)
        lines = [line for line in lines if self._layout.sharers(position, line) == fewest]
        # Whoever can edit a live object must not choose the namespace that we write to.
        if any(line.path[1:] == ("metadata", "namespace") for line in lines):
            lines = [line for line in lines if line.path[1] == "metadata"]
        lines = [line for line in lines if object_of(line) in among and self._live_text(line)]
        return sorted(lines, key=lambda line: line.path[1] != "plainData")

    def _value_in(self, use: Use, position: int, line: Line) -> Any:
        spans, span = self._layout.in_line[line], self._layout.spans[position][line]
        if line not in self._lines_read:
            lines, live = self._run.lines_at(line.path), self._live_text(line) or ""
            found = read_spans(lines, line.number, spans, live, same_length=self._same_length)
            self._lines_read[line] = found
        if span not in spans or (found := self._lines_read[line]) is None:
            return None
        rendered, real = self._run.text_of(line)[slice(*span)], found[spans.index(span)]
        if rendered == (literal := literal_of(use)):
            return _as_value(use, real)
        inner, real_inner = decode_base64(rendered), decode_base64(real)
        if inner and real_inner and use.choices is None and literal and literal in inner:
            number = inner[: inner.index(literal)].count("\n")
            start = (lines := inner.split("\n"))[number].index(literal)
            found = read_spans(lines, number, [(start, start + len(literal))], real_inner)
            return _as_value(use, found[0]) if found else None
        return None

    def _with_pem(self, call: Call, lines: list[Line]) -> Call:
        real: dict[str, str] = {}
        for line in {line.path: line for line in lines}.values():
            rendered = _pem_blocks(text_at(self._run.plain, line.path))
            for block, live in zip(
                rendered, _pem_blocks(self._live_text(line) or ""), strict=False
            ):
                if ("CERTIFICATE" in block[:30]) == ("CERTIFICATE" in live[:30]):
                    real.setdefault(block, live)
        parts = [next(_pem_blocks(part)) for part in parts_of(call.value)]
        values = [real.get(part, part) for part in parts]
        lost: Any = "all" if parts[0] not in real else "key" if parts[-1] not in real else ""
        return replace(call, value=values if isinstance(call.value, list) else values[0], lost=lost)


def with_live_values(memory: Memory, live: Mapping[str, str]) -> Memory:
    """For a chart's values. `live` has the live text for each that a render has given."""

    def corrected(call: Call) -> Call:
        if any(map(_PEM.match, parts := parts_of(call.value))):
            real = [next(_pem_blocks(live.get(part, part)), part) for part in parts]
            return replace(call, value=real if isinstance(call.value, list) else real[0])
        value = _as_value(Use(call, ""), live.get(text_of(call.value), ""))
        return call if value is None or call.function == NOW else replace(call, value=value)

    return replace(memory, calls=list(map(corrected, memory.calls)))


def _as_value(use: Use, text: str) -> Any:
    """The value for which the call would print the text. None if there is none, or no safe one."""
    if isinstance(use.choices, range):
        return use.choices.index(int(text)) if _is_in(text, use.choices) else None
    if use.choices is not None:
        return next((i for i, item in enumerate(use.choices) if text_of(item) == text), None)
    if isinstance(use.call.value, int):
        return int(text) if _is_in(text, range(-(2**63), 2**63)) else None
    return text if _ALPHABETS.get(use.call.function, _HARMLESS).fullmatch(text) else None


def _is_in(text: str, numbers: range) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{1,19}", text)) and int(text) in numbers


def _pem_blocks(text: str) -> Iterator[str]:
    """The certificates and keys in a text, without indentation. Those in base64 count too."""
    for each in (text, *filter(None, map(decode_base64, _ENCODED_PEM.findall(text)))):
        for block in _PEM.finditer(each):
            yield "".join(f"{line.strip()}\n" for line in block[0].splitlines())
