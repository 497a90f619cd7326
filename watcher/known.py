"""Defines the little that the watcher remembers of each Template, set and instance."""

import sys
import zlib
from array import array
from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain, filterfalse
from typing import NamedTuple, Self

import orjson

from crds.base import Json
from crds.conditions import ConditionType, Reason
from crds.names import (
    APPLIED_AS_ANNOTATION,
    FIRST_KINDS_ANNOTATION,
    FROZEN_ANNOTATION,
    INSTANCE_FINALIZER,
    SET_FINALIZER,
    SET_STAMP_ANNOTATION,
    SET_TURN_ANNOTATION,
    TEMPLATE_FINALIZER,
    TURN_ANNOTATION,
    tracked_gvk,
)
from crds.raw import at
from crds.refs import Subject, dependencies_of, subject_of, template_ref_of
from crds.rollout import Phase, edition_of, needs_workflow, newest_revision_of, settings_in
from crds.sources import source_of
from crds.times import seconds_at
from objects.applied_as import applied_as_of
from objects.first_kinds import first_kinds_of
from objects.freezing import freezes, sync_mode_of
from objects.health import condition_of
from objects.ownership import annotations_of, owner_uid
from objects.set_marks import SetStamp, set_of, stamp_of
from rendering.object_rules import IgnoredFields
from rollouts.member import MESSAGE_LIMIT, Member
from sets.members import Generators

OVERDUE_SECONDS = 5
"""A change that is younger than this is not reported as unhandled."""
SET_COUNTS = ("members", "ready", "failed", "suspended", "pinned", "leaving")
NAMESPACES = tracked_gvk("v1", "Namespace")
_NO_INPUTS = dict.fromkeys(
    (
        TURN_ANNOTATION,
        APPLIED_AS_ANNOTATION,
        SET_STAMP_ANNOTATION,
        SET_TURN_ANNOTATION,
        FIRST_KINDS_ANNOTATION,
        FROZEN_ANNOTATION,
    ),
    "",
)


class Source(NamedTuple):
    """Names what a parameter reads. An empty namespace or name stands for all."""

    gvk: str
    namespace: str
    name: str


def digest(*values: object) -> int:
    return hash(orjson.dumps(values, option=orjson.OPT_SORT_KEYS))


def checksum(kind: str, place: Json) -> int:
    """`place` is an object's metadata, or its entry in an inventory."""
    return zlib.crc32(f"{kind} {place.get('namespace')} {place['name']}".encode())


def _must_exist(entry: Json) -> bool:
    """A hook or a finished Job may have been removed, and still be listed."""
    return "uid" in entry and not (entry.get("hook") or entry.get("outcome"))


def _inventory(entries: list[Json]) -> "array[int]":
    """Returns the entries' checksums in two sorted parts. Those that must exist come first."""
    parts = filter(_must_exist, entries), filterfalse(_must_exist, entries)
    return array("I", chain(*(sorted(checksum(e["kind"], e) for e in part) for part in parts)))


def _changed_at(obj: Json) -> float:
    """Returns when someone last wrote its spec, or began to delete it."""
    metadata = obj["metadata"]
    times = [metadata["creationTimestamp"], metadata.get("deletionTimestamp", "")]
    entries = metadata.get("managedFields", ())
    times += [entry.get("time", "") for entry in entries if "f:spec" in entry.get("fieldsV1", ())]
    return seconds_at(max(times))


def _inputs(obj: Json) -> int:
    """Returns a digest of what a pass reads, without the turn and without our own annotations."""
    metadata = obj["metadata"]
    annotations = annotations_of(obj) | _NO_INPUTS
    return digest(annotations, *map(metadata.get, ("generation", "labels", "deletionTimestamp")))


class KnownRollout(NamedTuple):
    settings: int
    """This is a digest of the settings that hold at once for all instances."""
    phase: str
    stable_revision: int
    is_stalled: bool
    needs_workflow: bool
    id: str
    edition: str
    report_request: str
    approval: str
    """This is the kind of approval that it waits for, such as `stage` or `analysis`."""
    newest_revision: int = 0

    @classmethod
    def of(cls, template: Json) -> "KnownRollout | None":
        spec, status = template["spec"], template.get("status", {}).get("rollout", {})
        if "rollout" not in spec:
            return None
        settings = map(spec.get, ("targetNamespaces", "applyAs", "sync"))
        return cls(
            digest(*settings, spec["rollout"].get("oldestRevision")),
            status.get("phase", ""),
            status.get("stableRevision", 0),
            status.get("stalled", False),
            needs_workflow(template),
            status.get("id", ""),
            edition_of(template),
            status.get("reportRequest", ""),
            status.get("approval", "").partition("/")[0],
            newest_revision_of(template),
        )


@dataclass(frozen=True, slots=True)
class KnownTemplate:
    subject: Subject
    generation: int
    inputs: int
    protected: bool
    deleting: bool
    ignored: IgnoredFields
    has_outputs: bool
    freezes: bool
    changed_at: float
    rollout: KnownRollout | None = None
    is_chart: bool = False
    apply_as: Json | None = None

    @classmethod
    def of(cls, obj: Json) -> Self:
        metadata, spec, rollout = obj["metadata"], obj["spec"], KnownRollout.of(obj)
        # Some instances may run a revision with other rules and outputs.
        is_mixed = rollout is not None and rollout.phase != Phase.COMPLETE
        return cls(
            subject_of(obj),
            metadata["generation"],
            _inputs(obj),
            TEMPLATE_FINALIZER in metadata.get("finalizers", ()),
            "deletionTimestamp" in metadata,
            IgnoredFields.of_json(settings_in(spec) if is_mixed else spec),
            bool(spec.get("outputs")) or is_mixed,
            freezes(sync_mode_of(obj)),
            _changed_at(obj),
            rollout,
            "helm" in spec,
            spec.get("applyAs"),
        )

    @property
    def place(self) -> str:
        return str(self.subject)


@dataclass(frozen=True, slots=True)
class KnownSet:
    subject: Subject
    generation: int
    inputs: int
    protected: bool
    deleting: bool
    generators: Generators
    template: str
    rollout: KnownRollout | None
    reason: str
    """This is the reason of Ready."""
    counts: tuple[int, ...]
    """These are the status's SET_COUNTS."""
    freezes = False

    @classmethod
    def of(cls, obj: Json, generators: Generators) -> Self:
        metadata, status = obj["metadata"], obj.get("status", {})
        template = template_ref_of(obj | {"spec": obj["spec"]["template"]["spec"]})
        return cls(
            subject_of(obj),
            metadata["generation"],
            _inputs(obj),
            SET_FINALIZER in metadata.get("finalizers", ()),
            "deletionTimestamp" in metadata,
            generators,
            f"{template.namespace}/{template.name}",
            KnownRollout.of(obj),
            condition_of(obj, ConditionType.READY, "reason") or "",
            tuple(status.get(count, 0) for count in SET_COUNTS),
        )

    @property
    def place(self) -> str:
        return str(self.subject)


Rolled = KnownTemplate | KnownSet
"""Each of these can have a rollout."""


class InSet(NamedTuple):
    """Holds what the watcher remembers of an instance that a set owns."""

    place: str
    """This is the set's `namespace/name`."""
    stamp: SetStamp
    turn: str
    """The rollout has told the set of this turn. The stamp shows whether the set has acted."""
    observed_turn: str

    @classmethod
    def of(cls, instance: Json) -> "InSet | None":
        if not (place := set_of(instance)) or (stamp := stamp_of(instance)) is None:
            return None
        turn = annotations_of(instance).get(SET_TURN_ANNOTATION, "")[:MESSAGE_LIMIT]
        observed = at(instance, "status", "observedSetTurn") or ""
        stamp = stamp._replace(content=sys.intern(stamp.content), turn=sys.intern(stamp.turn))
        return cls(sys.intern(place), stamp, sys.intern(turn), sys.intern(observed))


@dataclass(frozen=True, slots=True)
class KnownInstance:
    subject: Subject
    template: str
    inputs: int
    protected: bool
    deleting: bool
    behind: bool
    """Its status is of an earlier generation."""
    changed_at: float
    template_generation: int | None
    """Its status is of this generation of the Template."""
    synced: str
    parent: str
    """The instance with this UID has rendered it, if any has."""
    inventory: "array[int]"
    """This has a checksum for each entry, which takes far less memory than the entries."""
    existing: int
    """This many of the first entries must exist."""
    kinds: tuple[str, ...]
    sources: tuple[Source, ...]
    defaulted: tuple[Source, ...]
    """A `defaultValue` stands in for these sources."""
    phase: str
    reason: str
    since: float
    """Ready last changed at this time."""
    health: str
    gate: str
    dependencies: tuple[str, ...]
    """Each is written as `namespace/name`."""
    member: Member | None
    asked_apis: tuple[tuple[str, ...], str] | None
    """This has the groups and the digest of `status.askedApis`."""
    turn: str = ""
    observed_turn: str = ""
    has_pending_write: bool = False
    waits: bool = False
    """It waits for a wave, a hook, a deletion or a dependency."""
    own_account: str | None = None
    """This is the name in its `serviceAccountRef`."""
    applied_as: str = ""
    """This is the text of its `status.appliedAs`, for a cleanup after it has gone."""
    in_set: InSet | None = None
    newer_revision: int = 0

    @classmethod
    def of(cls, obj: Json) -> Self:
        metadata, status = obj["metadata"], obj.get("status", {})
        conditions = {each["type"]: each for each in status.get("conditions", ())}
        ready = conditions.get(ConditionType.READY, {})
        since = ready.get("lastTransitionTime") or metadata["creationTimestamp"]
        template, entries = template_ref_of(obj), status.get("renderedResources", [])
        resolved = status.get("resolvedParameters", ())
        defaulted = {each["name"] for each in resolved if each.get("usedDefault")}
        sources, asked = _sources(obj), status.get("askedApis")
        return cls(
            subject=subject_of(obj),
            template=sys.intern(f"{template.namespace}/{template.name}"),
            inputs=_inputs(obj),
            protected=INSTANCE_FINALIZER in metadata.get("finalizers", ()),
            deleting="deletionTimestamp" in metadata,
            behind=status.get("observedGeneration") != metadata["generation"],
            changed_at=_changed_at(obj),
            template_generation=status.get("resolvedTemplateRef", {}).get("generation"),
            synced=sys.intern(conditions.get(ConditionType.SYNCED, {}).get("reason", "")),
            parent=sys.intern(owner_uid(obj) or ""),
            inventory=_inventory(entries),
            existing=sum(map(_must_exist, entries)),
            kinds=tuple(map(sys.intern, status.get("trackedGVKs", first_kinds_of(obj) or ()))),
            sources=sources,
            defaulted=tuple({*sources} - {*_sources(obj, but=defaulted)}) if defaulted else (),
            phase=sys.intern(status.get("phase", "")),
            reason=sys.intern(ready.get("reason", "")),
            since=seconds_at(since),
            health=sys.intern(conditions.get(ConditionType.HEALTHY, {}).get("reason", "")),
            gate=sys.intern(" ".join(status.get("gate", {}).values())),
            dependencies=tuple(f"{ref.namespace}/{ref.name}" for ref in dependencies_of(obj)),
            member=Member.of(obj),
            asked_apis=asked
            and (tuple(map(sys.intern, asked["groups"])), sys.intern(asked["served"])),
            turn=sys.intern(annotations_of(obj).get(TURN_ANNOTATION, "")),
            observed_turn=sys.intern(status.get("observedTurn", "")),
            has_pending_write=any("pendingWrite" in entry for entry in entries),
            waits="wait" in status,
            in_set=InSet.of(obj),
            newer_revision=status.get("newerRevision", 0),
            own_account=at(obj, "spec", "serviceAccountRef", "name"),
            applied_as=record.text if (record := applied_as_of(obj)) else "",
        )

    def position_of(self, place: int) -> int | None:
        """Returns where the inventory has the object with this checksum."""
        split = self.existing
        for start, end in ((0, split), (split, len(self.inventory))):
            position = bisect_left(self.inventory, place, start, end)
            if position < end and self.inventory[position] == place:
                return position
        return None

    @property
    def standing(self) -> tuple[object, ...]:
        """Gives all that its dependents go by."""
        progress = (
            self.behind,
            self.template_generation,
            self.synced,
            self.deleting,
            self.observed_turn,
        )
        return self.reason, self.gate, self.dependencies, progress

    @property
    def shows_work(self) -> bool:
        return self.has_pending_write or self.phase in ("Failed", "Progressing")

    @property
    def blocked(self) -> bool:
        return self.reason in (Reason.DISPOSAL_FAILED, Reason.DELETION_BLOCKED, Reason.PRUNE_HELD)

    def unhandled_since(self, template: KnownTemplate | None) -> float | None:
        """Returns when the instance or its Template got a change that the status lacks so far."""
        if self.deleting and not self.protected:  # Our part is done.
            return None
        if self.behind:
            return self.changed_at
        if template is None or self.deleting or self.phase == "Failed":
            return None
        if self.synced == Reason.SUSPENDED or (self.synced == Reason.FROZEN and template.freezes):
            return None
        # Under a rollout, the Template's status names those that are late for their turn.
        is_current = template.rollout or self.template_generation == template.generation
        return None if is_current and self.synced != Reason.FROZEN else template.changed_at


def _sources(instance: Json, but: Collection[str] = ()) -> tuple[Source, ...]:
    home, spec = instance["metadata"]["namespace"], instance["spec"]
    sources: list[Source] = []
    defaults = instance.get("status", {}).get("defaultSources", ())
    for parameter in (*spec.get("parameters", ()), *defaults):
        if parameter["name"] not in but and (value_from := parameter.get("valueFrom")):
            ref = source_of(value_from, home)
            sources.append(Source(ref.gvk, ref.namespace, ref.name))
            if "namespaceSelector" in value_from.get("objectFieldRef", ()):
                sources.append(Source(NAMESPACES, "", ""))
    if sources and (account := spec.get("serviceAccountRef")):
        sources.append(Source(tracked_gvk("v1", "ServiceAccount"), home, account["name"]))
    return tuple(dict.fromkeys(sources))
