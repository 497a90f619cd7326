"""Finds the lines that each random call reaches, by rendering again with its value altered.

That works through any function, since a hash of a value changes with the value. To save renders,
calls are altered in blocks, which are halved until each is one call. Blocks that reach no line in
common share a render.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from crds.raw import Json
from rendering.fault import Fault
from rendering.generated.memory import Call
from rendering.generated.tape import Tape, Use
from rendering.generated.texts import Line, Path, Span, decoded, differences, lines_of, text_at

# A checksum over everything would make all blocks take turns. Once this many reach one line, it is
# no longer followed, and all their calls are taken to reach it.
_MOST_SHARERS = 8

Reach = dict[Line, Span | None]
"""The lines that depend on a call. Each has the characters that do, if those are known."""


@dataclass(frozen=True)
class Program:
    render: Callable[[Tape], list[Json]]
    source: str
    """A digest of the template's text."""
    edition: str
    namespace: str
    """That of an object which names none."""

    def run(self, tape: Tape) -> "Run":
        """Raises Fault."""
        return Run(self, self.render(tape), tape.uses)


@dataclass(frozen=True)
class Run:
    """One render, and the calls that it made."""

    program: Program
    objects: list[Json]
    uses: list[Use]
    _lines: dict[Path, list[str]] = field(default_factory=dict, repr=False)

    @cached_property
    def plain(self) -> list[Json]:
        return list(map(decoded, self.objects))

    @property
    def calls(self) -> list[Call]:
        return [use.call for use in self.uses]

    def lines_at(self, path: Path) -> list[str]:
        if path not in self._lines:
            self._lines[path] = lines_of(text_at(self.plain, path))
        return self._lines[path]

    def text_of(self, line: Line) -> str:
        return self.lines_at(line.path)[line.number]

    def altering(self, positions: Collection[int], *, lost_parts: bool = False) -> dict[Line, Span]:
        """What changes when the calls at these positions give other values. Raises Fault."""
        tape = Tape(self.program.edition, self.calls, (), positions, alters_lost_parts=lost_parts)
        return dict(differences(self.plain, self.program.run(tape).plain))


@dataclass
class _Block:
    positions: range
    lines: Reach | None
    """What altering it has changed or, until then, what altering the whole of its parent has."""
    set_aside: frozenset[Line] = frozenset()


def trace(run: Run) -> list[Reach]:
    """The reach of each call of the run."""
    reaches: list[Reach] = [{} for _ in run.uses]
    blocks = [_Block(range(len(run.uses)), None)] if run.uses else []
    while blocks:
        for group in _without_common_lines(blocks):
            _alter(run, group)
        _set_aside_checksums(blocks)
        halves = []
        for block in blocks:
            middle = len(block.positions) // 2
            if middle and block.lines:
                parts = block.positions[:middle], block.positions[middle:]
                halves += [_Block(part, block.lines, block.set_aside) for part in parts]
                continue
            for position in block.positions:
                reaches[position] = dict.fromkeys(block.set_aside) | (block.lines or {})
        blocks = halves
    return reaches


def _alter(run: Run, group: list[_Block]) -> None:
    try:
        changed = run.altering({position for block in group for position in block.positions})
    except Fault as fault:
        if fault.kind == "limit":
            raise
        # The template has refused an altered value. Each block is tried alone, and the one at
        # fault is taken to reach all that it might.
        if len(group) > 1:
            for block in group:
                _alter(run, [block])
        elif group[0].lines is not None:
            group[0].lines = dict.fromkeys(group[0].lines)
        else:
            group[0].lines = dict.fromkeys(dict(differences(run.plain, None)))
        return
    for block in group:
        possible = changed if block.lines is None else block.lines
        block.lines = {line: changed[line] for line in possible if line in changed}


def _without_common_lines(blocks: list[_Block]) -> Iterator[list[_Block]]:
    while blocks:
        taken: set[Line] = set()
        group, waiting = [], []
        for block in blocks:
            if taken.isdisjoint(block.lines or ()):
                taken.update(block.lines or ())
                group.append(block)
            else:
                waiting.append(block)
        yield group
        blocks = waiting


def _set_aside_checksums(blocks: list[_Block]) -> None:
    """Stops following the lines that very many blocks reach, for a block that has others.

    A block without others may hold the characters of one password, which must be followed to the
    end.
    """
    sharers = Counter(line for block in blocks for line in block.lines or ())
    for block in blocks:
        lines = block.lines or {}
        crowded = {line for line in lines if sharers[line] > _MOST_SHARERS}
        is_inside_a_value = all(sharers[line] > 2 for line in lines)
        if crowded and not is_inside_a_value:
            block.lines = {line: span for line, span in lines.items() if line not in crowded}
            block.set_aside |= crowded
