"""Keeps secret values and terminal escapes out of messages.

Whoever quotes a value in an error may have encoded, escaped, cut or retyped it first.
"""

import base64
import json
import re
import string
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any
from urllib.parse import quote, quote_plus

from rendering import scalars

MASK = "***"

# This many characters in a row from a secret are masked wherever they stand.
_FRAGMENT = 12
# Shorter values are masked only as whole words, or `1` would take every number with it.
_WORD = 6
_SHORTEST_PART = 4
# Up to this length, searching the secrets for each fragment of a text beats indexing them.
_SHORT_TEXT = 4096

_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_DUMPED_VALUE = re.compile(
    r"(?<=got &)(?:.*\}|.*)"
    r"|(?<=\[\]byte\{)[^}]*|(?<=\[\]uint8\{)[^}]*"
    r"|(?<=\[)[0-9]{1,3}(?: [0-9]{1,3})+"
)
_CUT_SHORT = re.compile(r"[^\s\"'`]{3,11}(?=\.\.\.|…)|(?<=\.\.\.)[^\s\"'`]{3,11}")
_ASSIGNED_VALUE = re.compile(r"[:=]\s*[\"']?([^\s\"',;&@:=]+)")
_ESCAPE_SEQUENCE = re.compile(r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")


class Masker:
    """Does no work until there is something to mask."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = {secret for secret in secrets if secret.strip()}

    def mask(self, text: str) -> str:
        if not self._secrets:
            return text
        folded = text.translate(_LOWER)
        spans = [match.span() for match in _DUMPED_VALUE.finditer(text)]
        spans += [*self._short_forms_in(folded), *self._fragments_in(folded)]
        spans += [cut.span() for cut in _CUT_SHORT.finditer(folded) if cut[0] in self._all_forms]
        return _blank(text, spans)

    @cached_property
    def _forms(self) -> set[str]:
        return {
            form.translate(_LOWER)
            for secret in self._secrets
            for part in {secret, secret.strip(), *_parts(secret)}
            for form in _spellings(part)
            if form.strip()
        }

    @cached_property
    def _all_forms(self) -> str:
        return "\0".join(self._forms)

    def _short_forms_in(self, text: str) -> Iterator[tuple[int, int]]:
        for form in self._forms:
            if len(form) < _FRAGMENT and form in text:
                pattern = re.escape(form)
                if len(form) < _WORD:
                    pattern = rf"(?:(?<![a-z0-9])|(?<=\\[nrt])){pattern}(?![a-z0-9])"
                yield from (match.span() for match in re.finditer(pattern, text))

    def _fragments_in(self, text: str) -> Iterator[tuple[int, int]]:
        known = self._all_forms if len(text) <= _SHORT_TEXT else set(_fragments(self._all_forms))
        for start, fragment in enumerate(_fragments(text)):
            if fragment in known:
                yield start, start + _FRAGMENT


def plain_text(text: str, limit: int = 2000) -> str:
    """One bounded line without terminal escapes or control characters. Mask first."""
    words = _ESCAPE_SEQUENCE.sub("", text).split()
    line = "".join(filter(str.isprintable, " ".join(words)[: 2 * limit]))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def strings_in(value: Any) -> Iterator[str]:
    """Every string and number in a JSON value, as text."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)
    elif value is not None and not isinstance(value, bool):
        yield scalars.as_text(value)


def decode_base64(encoded: str) -> str | None:
    """The text in base64 data, or None. Bytes that aren't UTF-8 become lone surrogates."""
    try:
        data = base64.b64decode(re.sub("[\r\n]", "", encoded), validate=True)
    except ValueError:
        return None
    return data.decode(errors="surrogateescape")


def _fragments(text: str) -> Iterator[str]:
    return (text[start : start + _FRAGMENT] for start in range(len(text) - _FRAGMENT + 1))


def _parts(secret: str) -> set[str]:
    """What a parser may pick out of a secret that is a file, a document or a URL."""
    parts = {line.strip() for line in secret.splitlines()} | set(_ASSIGNED_VALUE.findall(secret))
    try:
        parts.update(strings_in(json.loads(secret)))
    except (ValueError, RecursionError):
        parts.add(" ".join(secret.split()))
    return {part for part in parts if len(part) >= _SHORTEST_PART}


def _spellings(text: str) -> Iterator[str]:
    data = text.encode(errors="surrogateescape")
    escaped = json.dumps(text, ensure_ascii=False)[1:-1]
    yield from (text, escaped, json.dumps(escaped, ensure_ascii=False)[1:-1])
    yield from (json.dumps(text)[1:-1], repr(text)[1:-1], repr(data)[2:-1])
    yield re.sub("[<>&]", lambda match: f"\\u{ord(match[0]):04x}", escaped)
    yield from (text.replace("'", "''"), quote(data, safe=""), quote_plus(data))
    yield from _base64_spellings(data)
    if len(data) >= _SHORTEST_PART:
        yield data.hex()
    number = scalars.resolve_plain(text)
    if type(number) in (int, float):
        yield from (scalars.as_text(number), scalars.shortest_float(float(number)))


def _base64_spellings(data: bytes) -> Iterator[str]:
    """Alone, and at each of the three offsets it can have within longer data."""
    yield base64.b64encode(data).decode()
    for offset, skipped in enumerate((0, 2, 3)):
        encoded = base64.b64encode(bytes(offset) + data).decode()
        certain = encoded[skipped : (offset + len(data)) * 4 // 3]
        if len(certain) >= _WORD:
            yield certain


def _blank(text: str, spans: list[tuple[int, int]]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start > position or not pieces:
            pieces += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*pieces, text[position:]])
