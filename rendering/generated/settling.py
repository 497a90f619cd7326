"""Renders a template so that every generated value is the one that its field already has."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from crds.names import APPLY_POLICY_ANNOTATION
from crds.raw import Json
from rendering.fault import Fault
from rendering.generated.aliases import StandIns
from rendering.generated.matching import match
from rendering.generated.memory import NOW, Call, Memory
from rendering.generated.places import Layout, object_of
from rendering.generated.reading import Reader
from rendering.generated.tape import Tape
from rendering.generated.texts import decoded
from rendering.generated.tracing import Program

# Each round settles the calls whose arguments the last one has settled, as a CA does a certificate.
_MOST_ROUNDS = 12
_MOST_RETIRED = 10_000
EVERY_OBJECT = "*"
IGNORED = "hasOnlyIgnoredFields"
"""This key marks a live object from which all fields but the ignored ones have been taken."""


class Unrecorded(NamedTuple):
    """A rendered object that gets a new value, which its live version may already have one for."""

    number: int
    """Its position in the render."""
    api_version: str
    kind: str
    namespace: str
    name_pieces: list[str]
    """Its name or, if parts of that are generated, the pieces around them."""
    is_create_only: bool


@dataclass(frozen=True)
class History:
    """What is known of the instance's earlier renders."""

    memory: str = field(default="", repr=False)
    inventory: Collection[str] = ()
    """The objects that exist, as `object_key` names them."""
    keeps_retired: bool = False
    """A rollback may come, so values are kept even if their objects are gone."""
    rotated: Collection[str] = ()
    """The objects that are to get new values, as `kind/name` in lower case, or EVERY_OBJECT."""
    live: Mapping[int, Json] = field(default_factory=dict, repr=False)
    """Objects to read values from, each under the number of an `Unrecorded`."""
    is_unchanged: bool = False
    """The live objects were rendered from the present inputs."""
    is_estimate: bool = False
    """There may be a record that the caller can't read, so a lost value is no failure."""

    def rotates(self, objects: Collection[str]) -> bool:
        names = {"/".join(key.lower().split("/")[:2]) for key in objects}
        return not names.union([EVERY_OBJECT]).isdisjoint(self.rotated)

    def usable(self) -> Memory:
        """The memory, without the values that are to be renewed or whose objects are gone."""
        memory, inventory = Memory.loads(self.memory), set(self.inventory)
        calls = [c for c in memory.calls if c.function == NOW or not self.rotates(c.objects)]
        retired = [
            call
            for call in memory.retired
            if not self.rotates(call.objects)
            and (self.keeps_retired or not inventory.isdisjoint(call.objects))
        ]
        return replace(memory, calls=calls, retired=retired)


class Settled(NamedTuple):
    objects: list[Json]
    memory: str
    unrecorded: list[Unrecorded]
    with_random_values: list[int]
    """The positions of the objects that a random value reaches."""


def settle(program: Program, history: History, drawn: list[Call]) -> Settled:
    """`drawn` are new values to use before drawing more. Raises Fault."""
    memory = history.usable()
    layout, recorded = _replay(program, memory, drawn)
    new = [position for position, call in enumerate(recorded) if call is None]
    if not history.is_unchanged:  # Then the time has moved, whatever the live objects show.
        new = [position for position in new if layout.run.calls[position].function != NOW]
    unrecorded = _unrecorded(layout, new)
    live = {number: decoded(obj) for number, obj in history.live.items()}
    if live:
        layout = _take_live_values(layout, new, live, history)
    stand_ins = StandIns(layout)
    found = stand_ins.aliases_in(
        live, is_unchanged=history.is_unchanged, is_estimate=history.is_estimate
    )
    has_lost = any(call.lost for call in (*memory.calls, *memory.retired))
    in_use = memory.aliases.keys() if has_lost else stand_ins.texts & memory.aliases.keys()
    aliases = found | {text: memory.aliases[text] for text in sorted(in_use)}

    def is_written(number: int) -> bool:
        exists = number in live or layout.key_of(number) in history.inventory
        return not history.is_estimate and not (
            exists and is_create_only(layout.run.objects[number])
        )

    objects = stand_ins.replaced(aliases, is_written)
    random = (i for i, call in enumerate(layout.run.calls) if call.function != NOW)
    reached = sorted({object_of(line) for position in random for line in layout.spans[position]})
    remembered = _remember(layout, recorded, replace(memory, aliases=aliases))
    return Settled(objects, remembered.dumps(), unrecorded, reached)


def _replay(
    program: Program, memory: Memory, drawn: list[Call]
) -> tuple[Layout, list[Call | None]]:
    """Renders until each call has the value of the recorded call that it is paired with.

    The first render hands the recorded values out in order, which is right unless calls have moved.
    """
    known = {*memory.calls, *memory.retired}
    run = program.run(Tape(program.edition, spare=[*memory.calls, *drawn, *memory.retired]))
    for _ in range(_MOST_ROUNDS):
        layout = Layout(run)
        located = [
            replace(use.call, site=use.site, places=layout.places_of(position))
            for position, use in enumerate(run.uses)
        ]
        pairs = match(memory, located, is_edit=memory.source != program.source)
        recorded = [pairs.get(call) for call in located]
        planned = [
            old or (None if call in known else call)
            for old, call in zip(recorded, run.calls, strict=True)
        ]
        if planned == run.calls:
            return layout, recorded
        unused = set(drawn).difference(planned)
        run = program.run(Tape(program.edition, planned, [c for c in drawn if c in unused]))
    raise Fault(
        "lost",
        "the generated values can't be kept, since they decide which other ones are generated. To"
        " replace them all, run template-operator rotate",
    )


def _unrecorded(layout: Layout, positions: list[int]) -> list[Unrecorded]:
    numbers = {object_of(line) for position in positions for line in layout.spans[position]}
    return [
        Unrecorded(
            number,
            obj["apiVersion"],
            obj["kind"],
            obj["metadata"].get("namespace") or layout.run.program.namespace,
            layout.name_pieces(number),
            is_create_only(obj),
        )
        for number, obj in enumerate(layout.run.objects)
        if number in numbers
    ]


def _take_live_values(
    layout: Layout, positions: list[int], live: Mapping[int, Json], history: History
) -> Layout:
    """Renders again with the live values. A field that is never updated is not rotated."""
    run, reader = layout.run, Reader(layout, live, same_length=history.is_estimate)
    fixed = {
        number for number in live if is_create_only(run.objects[number]) or IGNORED in live[number]
    }
    planned = run.calls
    for position in positions:
        is_rotated = planned[position].function != NOW and history.rotates(
            layout.objects_of(position)
        )
        if read := reader.call_at(position, fixed if is_rotated else live):
            planned[position] = read
    if planned == run.calls:
        return layout
    return Layout(run.program.run(Tape(run.program.edition, planned)))


def _remember(layout: Layout, recorded: list[Call | None], memory: Memory) -> Memory:
    calls = []
    for position, use in enumerate(layout.run.uses):
        places = layout.places_of(position)
        fields = [place.field for place in places]
        # A value whose first fields are all gone is at home in those that it has now.
        home = tuple(each for each in fields if each in use.call.home) or tuple(fields)
        objects = layout.objects_of(position)
        calls.append(replace(use.call, site=use.site, places=places, home=home, objects=objects))
    in_use = set(recorded)
    dropped = [c for c in memory.calls if c not in in_use and c.objects and c.function != NOW]
    retired = dropped + [call for call in memory.retired if call not in in_use][:_MOST_RETIRED]
    return Memory(calls, retired, memory.aliases, layout.run.program.source)


def is_create_only(obj: Json) -> bool:
    annotations = obj["metadata"].get("annotations") or {}
    return annotations.get(APPLY_POLICY_ANNOTATION) == "CreateOnly"
