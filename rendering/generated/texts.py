"""Rendered objects as lines of text, so that two renders can be compared character by character."""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from crds.names import group_of
from crds.raw import Json
from rendering import scalars
from rendering.masking.values import decode_base64

Path = tuple[str | int | None, ...]
"""Keys and positions, from the list of objects down. A last None stands for the key itself."""
Span = tuple[int, int]

DIGEST = re.compile(r"[0-9a-f]{32}")
_WORD_START = re.compile(r"[A-Za-z0-9+/]*")
_WORD_END = re.compile(r"[A-Za-z0-9+/=]*")
_LAST_WORD = re.compile(r"\w*\W*\Z")
_LEAD_LENGTH = 40
_MOST_LINES = 5000


class Line(NamedTuple):
    path: Path
    number: int


def object_key(api_version: str, kind: str, namespace: str, name: str) -> str:
    return f"{kind}/{name}/{namespace}/{group_of(api_version)}"


def decoded(obj: Json) -> Json:
    """The object with a Secret's data as plain text, wherever the manifest has put it."""
    if (obj["apiVersion"], obj["kind"]) != ("v1", "Secret"):
        return obj
    data, plain = obj.get("data") or {}, obj.get("stringData") or {}
    if not (isinstance(data, dict) and isinstance(plain, dict)):
        return obj
    texts = {key: decode_base64(v) if isinstance(v, str) else None for key, v in data.items()}
    if None in texts.values() or not all(isinstance(value, str) for value in plain.values()):
        return obj  # The API server will refuse it.
    rest = {key: value for key, value in obj.items() if key not in ("data", "stringData")}
    return rest | {"plainData": texts | plain} if texts or plain else obj


def encoded(obj: Json) -> Json:
    """The inverse of `decoded`."""
    if (obj["apiVersion"], obj["kind"]) != ("v1", "Secret") or "plainData" not in obj:
        return obj
    data = {key: to_base64(text) for key, text in obj["plainData"].items()}
    return {key: value for key, value in obj.items() if key != "plainData"} | {"data": data}


def to_base64(text: str) -> str:
    return base64.b64encode(text.encode(errors="surrogateescape")).decode()


def text_of(value: Any) -> str:
    return "" if value is None or isinstance(value, dict | list) else scalars.as_text(value)


def lines_of(text: str) -> list[str]:
    """Very many lines count as one, because each line that a value reaches costs time."""
    return [text] if text.count("\n") >= _MOST_LINES else text.split("\n")


def text_at(root: Any, path: Path) -> str:
    if path[-1] is None:
        return str(path[-2])
    for step in path:
        root = root[step]
    return text_of(root)


def counterpart(value: Any, other: Any, path: Path) -> str | None:
    """The text that `other` has at a path of `value`. List items are paired by name if they can."""
    for step in path:
        if isinstance(step, int) and isinstance(other, list):
            value, other = value[step], partner(value[step], step, other)
        elif isinstance(step, str) and isinstance(other, dict):
            value, other = value[step], other.get(step)
        else:
            return None
    return None if other is None or isinstance(other, dict | list) else text_of(other)


def partner(item: Any, position: int, others: list[Any]) -> Any:
    """The item of the same name or, for one without a name, that at the same position."""
    if (name := name_of(item)) is not None:
        named = [other for other in others if name_of(other) == name]
        if len(named) <= 1:
            return named[0] if named else None
    return others[position] if position < len(others) else None


def name_of(item: Any) -> Any:
    return item.get("name") if isinstance(item, dict) else None


def differences(value: Any, other: Any, path: Path = ()) -> Iterator[tuple[Line, Span]]:
    """Each line of `value` that is otherwise in `other`, with the characters that differ."""
    if value == other:
        return
    if isinstance(value, dict):
        other = other if isinstance(other, dict) else {}
        renamed = (key for key in other if key not in value)
        for key, child in value.items():
            new_key = key if key in other else next(renamed, None)
            yield from differences(key, new_key, (*path, key, None))
            yield from differences(child, other.get(new_key), (*path, key))
    elif isinstance(value, list):
        items = iter(other if isinstance(other, list) else ())
        for position, item in enumerate(value):
            yield from differences(item, next(items, None), (*path, position))
    else:
        lines = lines_of(text_of(value))
        other_lines = iter(_lines_like(lines, text_of(other)))
        for number, line in enumerate(lines):
            if line != (other_line := next(other_lines, "")):
                yield Line(path, number), changed_span(line, other_line)


def _lines_like(lines: Sequence[str], other: str) -> list[str]:
    """The counterpart of a single line is a whole text, as of a value set by hand."""
    return other.split("\n") if len(lines) > 1 else [other]


def common_start(first: str, second: str) -> int:
    """The number of characters with which both begin."""
    unlike = (n for n, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(unlike, min(len(first), len(second)))


def changed_span(text: str, other: str) -> Span:
    start = common_start(text, other)
    return start, len(text) - common_start(text[start:][::-1], other[start:][::-1])


def widened(text: str, span: Span) -> Span:
    """To whole words. Two hashes may well begin or end alike, so that their difference is less."""
    left, right = _WORD_START.match(text[: span[0]][::-1]), _WORD_END.match(text, span[1])
    assert left and right
    return span[0] - left.end(), right.end()


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that overlap made one."""
    result: list[Span] = []
    for start, end in sorted(set(spans)):
        if result and start < result[-1][1]:
            result[-1] = result[-1][0], max(end, result[-1][1])
        else:
            result.append((start, end))
    return result


def between(text: str, spans: Sequence[Span]) -> list[str]:
    """The pieces before, between and after the spans."""
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def read_spans(
    lines: Sequence[str],
    number: int,
    spans: Sequence[Span],
    other: str,
    *,
    same_length: bool = False,
) -> list[str] | None:
    """What `other` has where line `number` has the spans. None if no line is like it."""
    other_lines = _lines_like(lines, other)
    pieces = between(lines[number], spans)
    exact = [f"(.{{{end - start}}})" for start, end in spans]
    patterns = [_joined(pieces, exact)]
    if not same_length:
        patterns.append(_joined(pieces, ["(.+?)"] * len(spans)))
    # If the line has been edited too, the word before the values may still show where they are.
    if (lead := _LAST_WORD.search(pieces[0][-_LEAD_LENGTH:])) and lead[0].strip():
        ending = re.escape(pieces[-1][:1]) + ".*" * bool(pieces[-1])
        patterns.append(".*?" + _joined([lead[0], *pieces[1:-1], ""], exact) + ending)
    for pattern in (re.compile(each, re.DOTALL) for each in patterns):
        alike = sum(bool(pattern.fullmatch(line)) for line in lines[:number])
        if len(found := list(filter(None, map(pattern.fullmatch, other_lines)))) > alike:
            return list(found[alike].groups())
    return None


def _joined(pieces: Sequence[str], groups: Sequence[str]) -> str:
    return "".join(re.escape(p) + group for p, group in zip(pieces, [*groups, ""], strict=True))


def is_pod_checksum(path: Path, text: str) -> bool:
    """Whether it is a digest among a Pod template's annotations, there to restart the Pods."""
    return path[-4:-1] == ("template", "metadata", "annotations") and bool(DIGEST.search(text))
