"""Edits the inventory of a status that is being drafted."""

from collections.abc import Collection, Iterable, Mapping

from activities.store.inventory import FAILED, Inventory, is_of_run
from activities.target.target import Owned
from crds.instance import RenderedResource
from crds.refs import Identity, ObjectRef
from rendering.masking import plain_text

MESSAGES_KEPT = 20
MESSAGE_LIMIT = 600
REMOVE_THE_OBSTACLE = ". Remove the obstacle, and cleanup goes on by itself."
_OBSTACLES_NAMED = 3


class InventoryDraft(Inventory):
    """Every kind in the inventory is also in `trackedGVKs`. An entry that is added is copied."""

    def include(self, entries: Iterable[RenderedResource]) -> None:
        """Adds the entries that are new, and leaves the others as they are."""
        self.replace([entry for entry in entries if not self.get(entry.ref)])

    def replace(self, entries: Iterable[RenderedResource]) -> None:
        """Keeps the order, and adds new entries at the end."""
        self._store(self.by_identity | {e.ref.identity: e.model_copy() for e in entries})

    def put_first(self, entries: Iterable[RenderedResource]) -> None:
        first = {entry.ref.identity: entry.model_copy() for entry in entries}
        self._store(first | self.by_identity | first)

    def mark_pending(self, refs: Iterable[ObjectRef], step_id: str | None) -> None:
        """Records which step may write or delete these objects. None says that none will."""
        for entry in filter(None, map(self.get, refs)):
            entry.pending_write = step_id

    def mark_awaited(self, refs: Iterable[ObjectRef]) -> None:
        awaited = {ref.identity for ref in refs}
        for identity, entry in self.by_identity.items():
            entry.awaited = identity in awaited or None

    def drop(self, gone: Collection[Identity]) -> None:
        self._store({key: entry for key, entry in self.by_identity.items() if key not in gone})
        self._status.held_orphans = self.approval_request

    def mark_blocked(self, obstacles: Mapping[Identity, str | None]) -> None:
        """An obstacle of None says that the object is on its way out."""
        for identity, obstacle in obstacles.items():
            entry = self.by_identity[identity]
            entry.status, entry.message = (FAILED if obstacle else None), obstacle
        self._store(self.by_identity)

    def untrack(self, searched: Iterable[str]) -> None:
        """Forgets the kinds that no entry has, of those that were just searched by label."""
        unused = set(searched) - self.kinds
        self._status.tracked_gvks = sorted(set(self._status.tracked_gvks or []) - unused)

    def record_live(self, objects: Iterable[Owned]) -> None:
        """Records the objects' UIDs, and how hooks and Jobs with a TTL have ended."""
        for owned in objects:
            entry, live = self.get(owned.entry.ref), owned.live
            if entry and live and (not entry.hook or is_of_run(live, entry)):
                entry.uid, entry.outcome = live["metadata"]["uid"], owned.outcome

    def obstacles(self) -> str:
        failed = self.failed()
        named = [f"{e.ref} can't be deleted: {e.message}" for e in failed[:_OBSTACLES_NAMED]]
        if len(failed) > len(named):
            named.append(f"and {len(failed) - len(named)} more in status.renderedResources")
        return "; ".join(named) + REMOVE_THE_OBSTACLE

    def _store(self, entries: dict[Identity, RenderedResource]) -> None:
        self.by_identity, self._status.rendered_resources = entries, list(entries.values())
        self._status.tracked_gvks = sorted(self.kinds.union(self._status.tracked_gvks or []))
        for position, entry in enumerate(self.failed()):
            kept = entry.message if position < MESSAGES_KEPT else None
            entry.message = plain_text(kept, MESSAGE_LIMIT) if kept else None
