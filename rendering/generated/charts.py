"""Keeps a chart's generated values in a new render, by comparing whole renders.

What differs between two renders of the same inputs is generated, and takes the text that it had
before. A time that is printed to the minute does not differ. But a render of the earlier inputs
has it too, which shows that the change of inputs is not what moved it.
"""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from crds.names import HELM_HOOK_ANNOTATION
from crds.raw import Json
from crds.refs import Identity, ObjectRef
from rendering.generated.texts import (
    Path,
    between,
    changed_span,
    common_start,
    decoded,
    differences,
    encoded,
    is_pod_checksum,
    lines_of,
    name_of,
    read_spans,
    text_at,
    to_base64,
    widened,
)

_ABSENT: Any = object()
_SHORTEST_COPY = 4

_Key = tuple[Identity, str | None]


class Renders(NamedTuple):
    """The objects of several renders or, further down, one field as each of them has it."""

    fresh: Any
    first: Any
    second: Any
    """Two renders of the same inputs. As a rule, `first` is `fresh`."""
    kept: Any
    """What has the values that are to stay: the saved render, or the live objects."""
    repeated: Any = ()
    """A new render of the inputs that `kept` was made from."""


@dataclass
class Keeper:
    renews: Callable[[Json], bool] = lambda _: False
    """Whether an object is to get new values all the same. Their copies then follow."""
    renews_checksums: bool = False
    keeps_dates: bool = False
    """Without a repeated render, a line with this year in it stays if only its digits differ."""
    replaced: dict[str, str] = field(default_factory=dict, repr=False)
    """For each generated text of the fresh render, the one that has been kept in its place."""
    _renewed: set[str] = field(default_factory=set, repr=False)

    def keep(self, renders: Renders) -> list[Json]:
        """The fresh objects, with the kept text wherever one is generated."""
        objects = [
            Renders(*(each if each is _ABSENT else decoded(each) for each in versions))
            for versions in _paired(renders)
        ]
        renewed = [self.renews(versions.fresh) for versions in objects]
        for versions in (v for v, is_new in zip(objects, renewed, strict=True) if is_new):
            self._renewed.update(_generated_texts(versions.first, versions.second))

        def merge_all() -> list[Json]:
            return [
                encoded(versions.fresh if is_new else self._merge(versions, ()))
                for versions, is_new in zip(objects, renewed, strict=True)
            ]

        merge_all()  # This fills `replaced`, which a new copy of a value needs.
        return merge_all()

    def _merge(self, versions: Renders, path: Path) -> Any:
        fresh, first, second, kept, repeated = versions
        is_steady = first == second or first is _ABSENT or second is _ABSENT
        if is_steady and (kept is _ABSENT or kept == fresh):
            return fresh
        if repeated == fresh and kept is not _ABSENT:
            return kept
        if isinstance(fresh, dict | list):
            if not is_steady and kept is not _ABSENT and _shape(first) != _shape(second):
                return kept  # The keys are generated too.
            steps: Any = fresh if isinstance(fresh, dict) else range(len(fresh))
            merged = {
                step: self._merge(Renders(*(_at(v, fresh, step) for v in versions)), (*path, step))
                for step in steps
            }
            return merged if isinstance(fresh, dict) else list(merged.values())
        if not isinstance(fresh, str) or not isinstance(kept, str):
            if is_steady:
                return fresh
            return self._copied(fresh) if kept is _ABSENT else kept
        if self.renews_checksums and is_pod_checksum(path, fresh):
            return fresh
        return self._text(versions, is_steady)

    def _text(self, versions: Renders, is_steady: bool) -> str:
        """Goes line by line, so that a configuration file keeps its password and still changes."""
        fresh, first, second, kept, repeated = (
            each.split("\n") if isinstance(each, str) else [] for each in versions
        )
        if not is_steady and (
            "-----BEGIN " in versions.fresh or not len(fresh) == len(first) == len(second)
        ):
            if any(text in versions.fresh for text in self._renewed):
                return str(versions.fresh)
            self._note(versions.fresh, versions.kept)
            return str(versions.kept)
        lines, known = list(fresh), set(kept)
        for number, line in enumerate(fresh):
            if not is_steady and first[number] != second[number]:
                if not any(text in line for text in self._renewed):
                    lines[number] = self._generated_line(versions, number)
            elif line not in known and (line in repeated or self._may_be_date(line)):
                lines[number] = next(_with_other_digits(line, kept), line)
        return "\n".join(lines)

    def _generated_line(self, versions: Renders, number: int) -> str:
        line, first, second = (text.split("\n")[number] for text in versions[:3])
        span = widened(first, changed_span(first, second))
        lines = versions.fresh.split("\n")
        if line == first and (real := read_spans(lines, number, [span], versions.kept)):
            self._note(line[slice(*span)], real[0])
            return str(real[0].join(between(line, [span])))
        others = [each for each in versions.kept.split("\n") if each not in versions.fresh]
        likest = max(others, key=lambda other: common_start(line, other), default=None)
        if likest is not None and common_start(line, likest) >= span[0] // 2:
            return str(likest)
        return str(versions.kept if "\n" not in versions.fresh else self._copied(line))

    def _may_be_date(self, line: str) -> bool:
        return self.keeps_dates and has_this_year(line)

    def _note(self, fresh: str, kept: str) -> None:
        if len(fresh) >= _SHORTEST_COPY:
            self.replaced[fresh] = kept

    def _copied(self, value: Any) -> Any:
        """A generated field that is new, with the kept value wherever it copies one."""
        for fresh, kept in self.replaced.items() if isinstance(value, str) else ():
            value = value.replace(fresh, kept).replace(to_base64(fresh), to_base64(kept))
        return value


def generated_objects(first: list[Json], second: list[Json]) -> Iterator[tuple[Json, list[str]]]:
    """The objects that differ in two renders, each with the pieces of its name that do not."""
    for obj, _, other, *_ in _paired(Renders(first, first, second, [])):
        if obj != other:
            name = obj["metadata"]["name"]
            other_name = name if other is _ABSENT else other["metadata"]["name"]
            spans = [widened(name, changed_span(name, other_name))] * (name != other_name)
            yield obj, between(name, spans)


def has_this_year(text: str) -> bool:
    return time.strftime("%Y") in text


def _with_other_digits(line: str, others: Sequence[str]) -> Iterator[str]:
    pattern = re.compile(r"[0-9]+".join(map(re.escape, re.split(r"[0-9]+", line))))
    return filter(pattern.fullmatch, others)


def _generated_texts(first: Any, second: Any) -> Iterator[str]:
    for line, span in differences(first, second):
        text = lines_of(text_at(first, line.path))[line.number]
        if len(word := text[slice(*widened(text, span))]) >= _SHORTEST_COPY:
            yield from (word, to_base64(word), to_base64(text_at(first, line.path)))


def _paired(renders: Renders) -> Iterator[Renders]:
    """Each fresh object with its version in the other renders."""
    fresh, first, second, kept, repeated = ({_key(o): o for o in render} for render in renders)
    # An object with a generated name has another name in each render.
    renamed = [key for key in fresh if key not in second or (key in repeated and key not in kept)]
    others = [
        _by_likeness(renamed, fresh, first, ()),
        _by_likeness(renamed, fresh, second, ()),
        _by_likeness(renamed, fresh, kept, [key for key in repeated if key in kept]),
        _by_likeness(renamed, fresh, repeated, [key for key in repeated if key in kept]),
    ]
    for key, obj in fresh.items():
        yield Renders(obj, *(each.get(key, _ABSENT) for each in others))


def _by_likeness(
    renamed: list[_Key], fresh: dict[_Key, Json], other: dict[_Key, Json], static: Sequence[_Key]
) -> dict[_Key, Json]:
    """Also files each object that `fresh` lacks under the renamed one that it is most like."""
    result, unused = dict(other), [key for key in other if key not in fresh and key not in static]
    for key in (key for key in renamed if key not in other):
        identity, events = key
        stem = identity.name[: max(identity.name.rfind("-"), 0)].partition("-")[0]
        alike = [
            each
            for each in unused
            if (each[0][:3], each[1]) == (identity[:3], events) and each[0].name.startswith(stem)
        ]
        if alike:
            # A few generated characters may agree by chance, so only whole words count.
            best = max(alike, key=lambda each: _common_words(identity.name, each[0].name))
            result[key] = other[best]
            unused.remove(best)
    return result


def _common_words(name: str, other: str) -> int:
    return len(set(name.split("-")) & set(other.split("-")))


def _key(obj: Json) -> _Key:
    """The hooks of two events may share a name."""
    annotations = obj["metadata"].get("annotations") or {}
    return ObjectRef.of(obj).identity, annotations.get(HELM_HOOK_ANNOTATION)


def _shape(value: Any) -> object:
    return set(value) if isinstance(value, dict) else isinstance(value, list) and len(value)


def _at(value: Any, fresh: Any, step: str | int) -> Any:
    """The part of `value` that stands for `fresh[step]`."""
    if isinstance(step, str):
        return value.get(step, _ABSENT) if isinstance(value, dict) else _ABSENT
    if not isinstance(value, list):
        return _ABSENT
    name = name_of(fresh[step])
    if len(named := [item for item in value if name is not None and name_of(item) == name]) == 1:
        return named[0]
    # An item that is new must not take the values of the one that had its position.
    is_taken = step < len(value) and (
        name is not None and name != name_of(value[step]) in map(name_of, fresh)
    )
    return value[step] if step < len(value) and not is_taken else _ABSENT
