"""Answers questions about the inventory: what an instance owns, or is about to create."""

from collections.abc import Iterable

from crds.base import Json
from crds.instance import RenderedResource, TemplateInstanceStatus
from crds.names import HOOK_RUN_ANNOTATION
from crds.refs import ObjectRef
from objects.ownership import annotations_of
from rendering.hooks import is_hook
from rendering.objects import declared_wave

FAILED = "Failed"
PRUNE = "prune"
"""This is the `pendingWrite` of an orphan that a pass has left to the prune."""
AWAITING_APPROVAL = ("Limit", "Data", "Rollback")
"""`approve-prune` ends these holds."""
NOT_READY_WHILE_HELD = ("Limit", "Data")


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
    """Tells the hook that the entry is about from one that an earlier run has left."""
    return annotations_of(live).get(HOOK_RUN_ANNOTATION) == entry.render_digest


class Inventory:
    def __init__(self, status: TemplateInstanceStatus) -> None:
        self._status = status
        self.by_identity = {entry.ref.identity: entry for entry in status.rendered_resources or []}

    @property
    def entries(self) -> list[RenderedResource]:
        return list(self.by_identity.values())

    @property
    def kinds(self) -> set[str]:
        return {entry.ref.gvk for entry in self.entries}

    @property
    def is_settled(self) -> bool:
        """No write is pending, and no kind is tracked only because an object may turn up in it."""
        is_pending = any(entry.pending_write for entry in self.entries)
        return not is_pending and sorted(self.kinds) == self._status.tracked_gvks

    def get(self, ref: ObjectRef) -> RenderedResource | None:
        return self.by_identity.get(ref.identity)

    def together_with(self, found: Iterable[RenderedResource]) -> list[RenderedResource]:
        """Returns the entries, followed by those of `found` that name other objects."""
        return [*self.entries, *(entry for entry in found if not self.get(entry.ref))]

    def held(self, *causes: str) -> list[ObjectRef]:
        """Returns the orphans that are held for one of these causes, or for any."""
        return [each.ref for each in self.entries if (each.held in causes if causes else each.held)]

    @property
    def approval_request(self) -> str | None:
        """Gives `heldOrphans`. It is void without the list that shows what it lets go."""
        return self._status.held_orphans if self.held(*AWAITING_APPROVAL) else None

    def pending(self) -> list[ObjectRef]:
        """Returns the objects that a pass or its prune has yet to deal with."""
        return [e.ref for e in self.entries if e.pending_write and not (e.held or e.hook)]

    def failed(self) -> list[RenderedResource]:
        return [entry for entry in self.entries if entry.status == FAILED]
