"""Watches the rendered objects."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

from crds.base import Json
from crds.conditions import Reason
from crds.names import (
    INSTANCE_REF_ANNOTATION,
    INSTANCE_UID_LABEL,
    TEMPLATE_UID_LABEL,
    split_tracked_gvk,
    tracked_gvk,
)
from crds.refs import ObjectRef
from kube.client import Selection
from kube.watch import Watch
from objects.ownership import (
    annotations_of,
    applied_at,
    applied_fields,
    has_hidden_writer,
    is_terminating,
    labels_of,
    owned_fields,
    owner_uid,
)
from rendering.hooks import is_hook
from watcher.catch_up import AT_START
from watcher.kind_watches import Coverage, KindWatches
from watcher.known import KnownInstance, checksum, digest
from watcher.late_objects import LateObjects, Placed
from watcher.mirror import Mirror
from watcher.queue import Lane
from workflows.signals import Cause

_SECRETS = tracked_gvk("v1", "Secret")


class KnownObject(NamedTuple):
    instance: str
    version: str
    applied_at: str
    fields: int
    terminating: bool
    feeds_outputs: bool
    hidden_writer: bool
    is_hook: bool
    place: int
    """This is its checksum, as in its instance's inventory."""


class ObjectWatches(KindWatches):
    """Tells our own writes, others' edits and status changes apart, by the managed fields."""

    purpose = "objects"

    @cached_property
    def late(self) -> LateObjects:
        return LateObjects(self._directory, self._placed)

    @cached_property
    def _mirrors(self) -> dict[str, Mirror[KnownObject]]:
        return {}

    def unwatched(self, gvks: Iterable[str]) -> tuple[str, ...]:
        return tuple(gvk for gvk in gvks if self.coverage.get(gvk) == Coverage.REFUSED)

    def compare_with_inventories(self) -> None:
        """Finds the objects that have gone, or were created late, while no watcher ran."""
        directory = self._directory
        found: Counter[str] = Counter()
        for gvk, mirror in self._mirrors.items():
            for obj in mirror.known.values():
                if (owner := directory.instances.get(obj.instance)) is None:
                    continue
                if (position := owner.position_of(obj.place)) is None:
                    directory.signal_instance(owner.subject, AT_START, Lane.BULK, late_kinds=(gvk,))
                else:
                    found[obj.instance] += position < owner.existing
        for uid, known in directory.instances.items():
            if found[uid] != known.existing:
                directory.signal_instance(known.subject, AT_START, Lane.BULK)

    def _placed(self) -> Iterator[Placed]:
        for gvk, mirror in self._mirrors.items():
            yield from (
                (gvk, o.instance, o.place) for o in mirror.known.values() if not o.terminating
            )

    def _watch(self, gvk: str) -> Watch:
        selection = Selection(
            *split_tracked_gvk(gvk), labels=INSTANCE_UID_LABEL, metadata_only=True
        )
        self._mirrors[gvk] = Mirror(
            partial(self._summarize, gvk),
            partial(self._changed, gvk),
            partial(self._health_changed, gvk),
            on_arrival=partial(self._arrived, gvk),
        )
        return Watch(
            self._kube, selection, self._mirrors[gvk], on_missed=partial(self._missed, gvk)
        )

    def _forget(self, gvk: str) -> None:
        super()._forget(gvk)
        del self._mirrors[gvk]

    def _missed(self, gvk: str, obj: Json) -> None:
        """A list can't show that someone edited an object after our own write to it."""
        if known := self._directory.instances.get(owner_uid(obj) or "") or self._heir_of(obj):
            reason = f"an object of {gvk} changed while it was not watched"
            place = checksum(split_tracked_gvk(gvk)[1], obj["metadata"])
            late_kinds = (gvk,) if known.position_of(place) is None else ()
            self._directory.signal_instance(known.subject, reason, Lane.BULK, late_kinds=late_kinds)

    def _heir_of(self, obj: Json) -> KnownInstance | None:
        """The instance that takes the object back, if both are from a backup."""
        if labels_of(obj).get(INSTANCE_UID_LABEL) in self._directory.instances:
            return None
        return self._directory.named(annotations_of(obj).get(INSTANCE_REF_ANNOTATION, ""))

    def _summarize(self, gvk: str, obj: Json) -> KnownObject:
        template = self._directory.templates.get(labels_of(obj).get(TEMPLATE_UID_LABEL, ""))
        owner = self._directory.instances.get(uid := owner_uid(obj) or "")
        if owner and owner.member and owner.member.pin:  # Its revision may have other rules.
            template = None
        ref = ObjectRef(*split_tracked_gvk(gvk), "", obj["metadata"]["name"])
        ignored = template.ignored.paths_in(ref) if template else []
        return KnownObject(
            owner.subject.uid if owner else uid,  # Shares the string, to save memory.
            obj["metadata"].get("resourceVersion", ""),
            sys.intern(applied_at(obj)),
            hash(owned_fields(obj, ignored)) if ignored else digest(applied_fields(obj)),
            is_terminating(obj),
            template is None or template.has_outputs,
            gvk == _SECRETS and has_hidden_writer(obj),
            is_hook(obj),
            checksum(ref.kind, obj["metadata"]),
        )

    def _arrived(self, gvk: str, obj: Json) -> None:
        owner, place = owner_uid(obj), checksum(split_tracked_gvk(gvk)[1], obj["metadata"])
        if owner and self.late.may_be_late(owner, obj):
            self.late.suspect(owner, place)
        elif heir := self._heir_of(obj):
            reason = f"an object of {gvk} was restored"
            if heir.position_of(place) is None:  # Only a search finds it.
                self._directory.signal_instance(heir.subject, reason, Lane.BULK, late_kinds=(gvk,))
            else:
                uids = [heir.subject.uid]
                self._directory.signal_instances(uids, Cause.STATUS, reason, paced=True)

    def _changed(self, gvk: str, old: KnownObject | None, new: KnownObject | None) -> None:
        either = old or new
        instance = self._directory.instances.get(either.instance) if either else None
        if instance is None or (old and new and old.version == new.version):
            return
        if old is None:
            cause = Cause.STATUS if instance.health == Reason.MISSING else None
        elif instance.deleting:
            # Finalization waits only for what it has left terminating, and for hooks.
            cause = Cause.STATUS if old.is_hook or (new is None and old.terminating) else None
        elif old.is_hook:
            cause = Cause.STATUS  # It is not kept in sync.
        else:
            cause = _cause(old, new)
        reason = f"an object of {gvk} {'changed' if new else 'went'}"
        if cause == Cause.STATUS and new and not new.feeds_outputs:
            self._directory.signal_progress(instance, gvk)
        elif cause:
            self._directory.signal_instances([instance.subject.uid], cause, reason, paced=True)


def _cause(old: KnownObject, new: KnownObject | None) -> Cause | None:
    if new is None:
        return Cause.STATUS  # It may be our own prune. The observation tells whether it is wanted.
    if new.applied_at > old.applied_at:
        return None  # The step that wrote it has the result.
    return Cause.DRIFT if new.fields != old.fields or new.hidden_writer else Cause.STATUS
