"""Names the lines that calls reach, in a way that holds for other values and after an edit."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from rendering.generated.memory import Place
from rendering.generated.tape import Use
from rendering.generated.texts import (
    Line,
    Path,
    Span,
    between,
    is_pod_checksum,
    merged,
    name_of,
    object_key,
    text_of,
    widened,
)
from rendering.generated.tracing import Run, trace

_CONTEXT_LENGTH = 300
_CROWD = 1_000_000
_BLANK = "\0"


def literal_of(use: Use) -> str:
    """The call's value as a template would print it. Empty for a certificate."""
    return text_of(use.call.value if use.choices is None else use.choices[use.call.value])


class Layout:
    """Where in a run's objects the generated values stand."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.spans: list[dict[Line, Span]] = []
        """For each call, the characters that it gives in each line that it reaches."""
        self.in_line: dict[Line, list[Span]] = defaultdict(list)
        self._blanked: dict[Path, list[str]] = {}
        for use, reach in zip(run.uses, trace(run), strict=True):
            self.spans.append({line: self._span(use, line, span) for line, span in reach.items()})
            for line, span in self.spans[-1].items():
                self.in_line[line].append(span)
        self.in_line = {line: merged(spans) for line, spans in self.in_line.items()}
        self._value_spans: list[dict[Line, Span]] = []
        self._sharers: Counter[tuple[str, Line, Span]] = Counter()
        for positions in self._values():
            joined = {
                line: (
                    min(self.spans[each][line][0] for each in positions),
                    max(self.spans[each][line][1] for each in positions),
                )
                for line in self.spans[positions[0]]
            }
            self._value_spans += [joined] * len(positions)
            function = run.uses[positions[0]].call.function
            self._sharers.update((function, *each) for each in joined.items())

    def sharers(self, position: int, line: Line) -> int:
        """How many values of the call's function give the same characters of the line.

        A Pod's checksum counts as crowded even if it has one value, since any may take its place.
        """
        function, span = self.run.uses[position].call.function, self._value_spans[position][line]
        is_checksum = is_pod_checksum(line.path, self.run.text_of(line))
        return self._sharers[function, line, span] + _CROWD * is_checksum

    def places_of(self, position: int) -> tuple[Place, ...]:
        """One for each field that the call reaches, by its first line there."""
        firsts = {line.path: line for line in sorted(self.spans[position], key=_last_line_first)}
        return tuple(self._place(position, line) for line in firsts.values())

    def objects_of(self, position: int) -> tuple[str, ...]:
        numbers = sorted({object_of(line) for line in self.spans[position]})
        return tuple(map(self.key_of, numbers))

    def key_of(self, number: int) -> str:
        obj = self.run.plain[number]
        namespace = obj["metadata"].get("namespace") or self.run.program.namespace
        return object_key(obj["apiVersion"], obj["kind"], namespace, obj["metadata"]["name"])

    def name_pieces(self, number: int) -> list[str]:
        """The parts of an object's name that are not generated. There is one if none is."""
        line = Line((number, "metadata", "name"), 0)
        return between(self.run.text_of(line), self.in_line.get(line, ()))

    def _values(self) -> Iterator[list[int]]:
        """Groups the calls that make one value, as a loop makes a password out of characters."""
        value: list[int] = []
        for position in range(len(self.spans)):
            if value and not self._continues(position):
                yield value
                value = []
            value.append(position)
        yield from [value] * bool(value)

    def _continues(self, position: int) -> bool:
        last, use = self.run.uses[position - 1 : position + 1]
        before, spans = self.spans[position - 1 : position + 1]

        def touches(line: Line) -> bool:
            text = self.run.text_of(line)
            first, second = sorted(widened(text, each[line]) for each in (before, spans))
            return not any(map(str.isalnum, text[first[1] : second[0]]))

        is_same_call = (last.site, last.call.arguments) == (use.site, use.call.arguments)
        return is_same_call and before.keys() == spans.keys() and all(map(touches, spans))

    def _span(self, use: Use, line: Line, changed: Span | None) -> Span:
        """The value itself if it stands there, in any case. Otherwise the words that it changes."""
        text = self.run.text_of(line)
        if changed is None:
            return 0, len(text)
        if literal := literal_of(use).lower():
            start = text.lower().find(literal, max(changed[1] - len(literal), 0))
            if 0 <= start <= changed[0]:
                return start, start + len(literal)
        return widened(text, changed)

    def _static_lines(self, path: Path) -> list[str]:
        """The lines of a field, without what is generated in them."""
        if path not in self._blanked:
            self._blanked[path] = [
                "".join(between(text, self.in_line.get(Line(path, number), ())))
                for number, text in enumerate(self.run.lines_at(path))
            ]
        return self._blanked[path]

    def _static(self, path: Path) -> str:
        return "\n".join(self._static_lines(path))

    def _place(self, position: int, line: Line) -> Place:
        spans, start = self.in_line[line], self._value_spans[position][line][0]
        pieces = between(self.run.text_of(line), spans)
        cut = sum(span[0] <= start for span in spans)
        earlier = self._static_lines(line.path)[max(line.number - 60, 0) : line.number]
        before = " ".join(" ".join([*earlier, "".join(pieces[:cut])]).split())
        field, siblings = self._field(line.path)
        after = "".join(pieces[cut:])[:_CONTEXT_LENGTH]
        return Place(
            field, self.sharers(position, line), siblings, before[-_CONTEXT_LENGTH:], after
        )

    def _field(self, path: Path) -> tuple[str, tuple[str, ...]]:
        """The name of the field, and the static fields of the nameless list items above it."""
        number, obj = path[0], self.run.plain[object_of(Line(path, 0))]
        metadata = obj["metadata"]
        namespace = metadata.get("namespace") and self._static((number, "metadata", "namespace"))
        steps = [
            object_key(
                obj["apiVersion"],
                obj["kind"],
                namespace or self.run.program.namespace,
                self._static((number, "metadata", "name")),
            )
        ]
        siblings: list[str] = []
        value: Any = obj
        for depth, step in enumerate(path[1:], 2):
            if step is None:
                steps.append(_BLANK)
                break
            here, value = path[:depth], value[step]
            if isinstance(step, str):
                steps.append(self._static((*here, None)))
            elif name_of(value) is not None:
                steps.append(f"[{self._static((*here, 'name'))}]")
            else:
                steps.append("[]")
                keys = value if isinstance(value, dict) else ()
                siblings += [
                    f"{key}={self._static((*here, key))[:_CONTEXT_LENGTH]}" for key in keys
                ]
        return _BLANK.join(steps), tuple(siblings)


def object_of(line: Line) -> int:
    """The position of the line's object in the render."""
    assert isinstance(line.path[0], int)
    return line.path[0]


def _last_line_first(line: Line) -> tuple[int, str]:
    return -line.number, repr(line.path)
