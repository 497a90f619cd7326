"""Keeps the fields that were made from a lost value as they are in the live objects.

The template runs with a stand-in for that value. An alias says which real text belongs wherever
the stand-in gives a certain text, such as its hash. So the field can be moved, copied and edited
around, but the value can't be used in a new way.

A checksum on a Pod template gets an alias too if the live one differs although nothing has changed,
so that finding a value again restarts no Pod.
"""

import copy
from collections.abc import Callable, Mapping
from typing import Any

from crds.raw import Json
from rendering.fault import Fault
from rendering.generated.memory import NOW
from rendering.generated.places import Layout, literal_of, object_of
from rendering.generated.texts import (
    DIGEST,
    Line,
    Span,
    counterpart,
    encoded,
    is_pod_checksum,
    lines_of,
    read_spans,
    text_at,
    widened,
)


class StandIns:
    """The texts of a run that come from stand-ins."""

    def __init__(self, layout: Layout) -> None:
        run = self._run = layout.run
        lost = [position for position, call in enumerate(run.calls) if call.lost]
        random = [position for position in lost if run.calls[position].function != NOW]
        self._spans = self._reach(lost)
        self._random_lines = set(self._spans if random == lost else self._reach(random))
        self._literals = {literal_of(run.uses[position]) for position in random}
        for line, [span, *_] in layout.in_line.items():
            if line not in self._spans and is_pod_checksum(line.path, run.text_of(line)):
                self._spans[line] = span

    @property
    def texts(self) -> set[str]:
        return {self._run.text_of(line)[slice(*span)] for line, span in self._spans.items()}

    def aliases_in(
        self, live: Mapping[int, Json], *, is_unchanged: bool, is_estimate: bool
    ) -> dict[str, str]:
        """A live text of another length may have other inputs in it, unless those are unchanged."""
        aliases: dict[str, str] = {}
        for line, span in self._spans.items():
            number, text = object_of(line), self._run.text_of(line)[slice(*span)]
            other = counterpart(self._run.plain[number], live.get(number), line.path[1:])
            if not other or (is_pod_checksum(line.path, text) and not is_unchanged):
                continue
            same_length = is_estimate or not (is_unchanged or text in self._literals)
            rendered = self._run.lines_at(line.path)
            if found := read_spans(rendered, line.number, [span], other, same_length=same_length):
                aliases.setdefault(text, found[0])
        return aliases

    def replaced(self, aliases: Mapping[str, str], is_written: Callable[[int], bool]) -> list[Json]:
        """The objects with the real texts. Raises Fault if one that is to be written lacks one."""
        edited: dict[int, Json] = {}
        for line, span in self._spans.items():
            number, text = object_of(line), self._run.text_of(line)[slice(*span)]
            if text in aliases and line.path[-1] is not None:
                if number not in edited:
                    edited[number] = copy.deepcopy(self._run.plain[number])
                _replace(edited[number], line, span, aliases[text])
            # A digest without an alias has another input that has changed, so it was bound to
            # change too, and nobody can tell what it is made from.
            elif line in self._random_lines and not DIGEST.search(text) and is_written(number):
                raise _lost(self._run.objects[number], line)
        objects = enumerate(self._run.objects)
        return [encoded(edited[number]) if number in edited else obj for number, obj in objects]

    def _reach(self, positions: list[int]) -> dict[Line, Span]:
        changed = self._run.altering(positions, lost_parts=True) if positions else {}
        return {line: widened(self._run.text_of(line), span) for line, span in changed.items()}


def _replace(obj: Any, line: Line, span: Span, real: str) -> None:
    parent = obj
    for step in line.path[1:-1]:
        parent = parent[step]
    lines = lines_of(text_at(obj, line.path[1:]))
    lines[line.number] = lines[line.number][: span[0]] + real + lines[line.number][span[1] :]
    text, is_number = "\n".join(lines), type(parent[line.path[-1]]) is int
    parent[line.path[-1]] = int(text) if is_number and text.lstrip("-").isdecimal() else text


def _lost(obj: Json, line: Line) -> Fault:
    steps = ("data" if step == "plainData" else str(step) for step in line.path[1:])
    return Fault(
        "lost",
        f"{obj['kind']} {obj['metadata']['name']}: {'.'.join(steps)} needs a generated value that"
        " has no record, and that can't be read from the live objects. To replace the value, run"
        " template-operator rotate",
    )
