"""The inventory in an instance's status: what it owns, or is about to create."""

from collections.abc import Iterable

from crds.base import Json
from crds.instance import RenderedResource, TemplateInstanceStatus
from crds.names import HOOK_RUN_ANNOTATION
from crds.refs import Identity, ObjectRef
from objects.jobs import outcome_of
from objects.ownership import annotations_of
from rendering.hooks import is_hook
from rendering.masking import plain_text
from rendering.objects import declared_wave

FAILED = "Failed"
PRUNE = "prune"
"""The `pendingWrite` of an orphan that a pass has left to the prune."""
AWAITING_APPROVAL = ("Limit", "Data", "Rollback")
"""The holds that `approve-prune` ends."""
MESSAGES_KEPT = 20
REMOVE_THE_OBSTACLE = ". Remove the obstacle, and cleanup goes on by itself."
_MESSAGE_LIMIT = 600
_OBSTACLES_NAMED = 3


def entry_for(ref: ObjectRef, live: Json | None, failure: str | None = None) -> RenderedResource:
    metadata = live["metadata"] if live else {}
    return RenderedResource(
        api_version=ref.api_version,
        kind=ref.kind,
        namespace=ref.namespace or None,
        name=ref.name,
        uid=metadata.get("uid"),
        observed_generation=metadata.get("generation"),
        status=FAILED if failure else None,
        message=failure,
        wave=(declared_wave(live) or None) if live else None,
        hook=bool(live and is_hook(live)) or None,
    )


def is_of_run(live: Json, entry: RenderedResource) -> bool:
    """Whether it is the hook that the entry is about, and not one that an earlier run has left."""
    return annotations_of(live).get(HOOK_RUN_ANNOTATION) == entry.render_digest


def by_identity(status: TemplateInstanceStatus) -> dict[Identity, RenderedResource]:
    return {ObjectRef.of_entry(entry).identity: entry for entry in status.rendered_resources or []}


class Inventory:
    """Changes the status in place. Every kind in the inventory is also in `trackedGVKs`."""

    def __init__(self, status: TemplateInstanceStatus) -> None:
        self._status = status

    @property
    def entries(self) -> list[RenderedResource]:
        return self._status.rendered_resources or []

    @property
    def is_settled(self) -> bool:
        """No write is pending, and no kind is tracked only because an object may turn up in it."""
        is_pending = any(entry.pending_write for entry in self.entries)
        return not is_pending and sorted(self._kinds()) == self._status.tracked_gvks

    def lists(self, refs: Iterable[ObjectRef]) -> bool:
        return by_identity(self._status).keys() >= {ref.identity for ref in refs}

    def forget_fingerprints(self) -> None:
        for entry in self.entries:
            entry.fingerprint = None

    def include(self, entries: Iterable[RenderedResource]) -> None:
        """Adds the entries that are new, and leaves the others as they are."""
        known = by_identity(self._status)
        for entry in entries:
            known.setdefault(ObjectRef.of_entry(entry).identity, entry)
        self._store(known.values())

    def put_first(self, entries: Iterable[RenderedResource]) -> None:
        """Replaces these entries. The others follow."""
        merged = {ObjectRef.of_entry(entry).identity: entry for entry in entries}
        for identity, entry in by_identity(self._status).items():
            merged.setdefault(identity, entry)
        self._store(merged.values())

    def mark_pending(self, refs: Iterable[ObjectRef], step_id: str | None) -> None:
        """Records which step may write or delete these objects. None says that none will."""
        entries = by_identity(self._status)
        for ref in refs:
            if entry := entries.get(ref.identity):
                entry.pending_write = step_id

    def mark_awaited(self, refs: Iterable[ObjectRef]) -> None:
        awaited = {ref.identity for ref in refs}
        for identity, entry in by_identity(self._status).items():
            entry.awaited = identity in awaited or None

    def mark_hooks(self, refs: Iterable[ObjectRef]) -> None:
        """From now on these are no orphans, and are not kept in sync."""
        entries = by_identity(self._status)
        for ref in refs:
            known = entries[ref.identity]
            self.replace(entry_for(ref, None).model_copy(update={"hook": True, "uid": known.uid}))

    def drop_aliases(self, wanted: Iterable[ObjectRef]) -> None:
        """Forgets the entries that name a wanted object through another API group."""
        identities, entries = {ref.identity for ref in wanted}, by_identity(self._status)
        uids = {entry.uid for key, entry in entries.items() if key in identities and entry.uid}
        self._store(e for key, e in entries.items() if key in identities or e.uid not in uids)

    def orphans(
        self, rendered: Iterable[ObjectRef], looked_up: Iterable[Identity] = ()
    ) -> list[ObjectRef]:
        wanted = {ref.identity for ref in rendered}.union(looked_up)
        refs = (ObjectRef.of_entry(entry) for entry in self.entries if not entry.hook)
        return [ref for ref in refs if ref.identity not in wanted]

    def replace(self, entry: RenderedResource) -> None:
        """Keeps the order, and adds a new entry at the end."""
        self._store(
            (by_identity(self._status) | {ObjectRef.of_entry(entry).identity: entry}).values()
        )

    def settle(self, gone: set[Identity], obstacles: dict[Identity, str | None]) -> None:
        """Records a cleanup. An obstacle of None means that the object is on its way out."""
        kept = {key: entry for key, entry in by_identity(self._status).items() if key not in gone}
        for identity, obstacle in obstacles.items():
            if entry := kept.get(identity):
                entry.status, entry.message = (FAILED if obstacle else None), obstacle
        self._store(kept.values())
        if not self.held(*AWAITING_APPROVAL):
            self._status.held_orphans = None

    def untrack(self, gvks: Iterable[str]) -> None:
        """Forgets the kinds that no entry has, of those that were just searched by label."""
        unused = set(gvks) - self._kinds()
        self._status.tracked_gvks = sorted(set(self._status.tracked_gvks or []) - unused)

    def record_uids(self, objects: Iterable[Json]) -> None:
        """Also the outcomes of Jobs with a TTL, and of hooks."""
        entries = by_identity(self._status)
        for obj in objects:
            entry = entries.get(ObjectRef.of(obj).identity)
            if entry and (not entry.hook or is_of_run(obj, entry)):
                entry.uid = obj["metadata"]["uid"]
                entry.outcome = outcome_of(obj) if entry.render_digest else None
        self._store(self.entries)

    def forget_uids(self, refs: Iterable[ObjectRef]) -> bool:
        """Records that these objects are gone. Returns whether that is news."""
        entries = by_identity(self._status)
        known = [entry for ref in refs if (entry := entries.get(ref.identity)) and entry.uid]
        for entry in known:
            entry.uid = None
        return bool(known)

    def held(self, *causes: str) -> list[ObjectRef]:
        """The orphans that stay, for any cause or for one of these."""
        held = (each for each in self.entries if (each.held in causes if causes else each.held))
        return list(map(ObjectRef.of_entry, held))

    @property
    def is_prune_held(self) -> bool:
        """Whether the instance is not Ready until someone decides on its orphans."""
        return bool(self.held("Limit", "Data"))

    def pending(self) -> list[ObjectRef]:
        """The objects that a pass or its prune has yet to deal with."""
        pending = (e for e in self.entries if e.pending_write and not (e.held or e.hook))
        return list(map(ObjectRef.of_entry, pending))

    def failed(self) -> list[RenderedResource]:
        return [entry for entry in self.entries if entry.status == FAILED]

    def clear_failures(self) -> None:
        for entry in self.failed():
            entry.status = entry.message = None

    def obstacles(self) -> str:
        failed = self.failed()
        named = [
            f"{ObjectRef.of_entry(entry)} can't be deleted: {entry.message}"
            for entry in failed[:_OBSTACLES_NAMED]
        ]
        if len(failed) > len(named):
            named.append(f"and {len(failed) - len(named)} more in status.renderedResources")
        return "; ".join(named) + REMOVE_THE_OBSTACLE

    def _kinds(self) -> set[str]:
        return {ObjectRef.of_entry(entry).gvk for entry in self.entries}

    def _store(self, entries: Iterable[RenderedResource]) -> None:
        self._status.rendered_resources = list(entries)
        self._status.tracked_gvks = sorted(self._kinds().union(self._status.tracked_gvks or []))
        for position, entry in enumerate(self.failed()):
            kept = entry.message if position < MESSAGES_KEPT else None
            entry.message = plain_text(kept, _MESSAGE_LIMIT) if kept else None
