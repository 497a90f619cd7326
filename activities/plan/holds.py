"""Decides which orphans stay for now, and which an approval has let go. It does no I/O."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from activities.plan.fates import would_hold
from activities.read.revision import Staging
from activities.store.inventory import AWAITING_APPROVAL, PRUNE
from crds.base import Json, at_most
from crds.instance import Hold, RenderedResource, TemplateInstanceStatus
from crds.refs import INSTANCE, ObjectRef
from objects.digests import digest_of_deletions, digest_of_set
from objects.ownership import asks_to_be_kept

_FEW_CHILDREN, _SHARE_OF_CHILDREN = 3, "25%"


@dataclass(frozen=True)
class Orphan:
    entry: RenderedResource
    live: Json | None = None
    """This is None unless the object is still ours to delete."""
    is_unread: bool = False
    objection: str = ""
    """If deleting the object needs consent, this says why."""


class Held(NamedTuple):
    hold: Hold
    reason: str


@dataclass(frozen=True)
class PruneLimits:
    """Tells whether a prune is so large that it looks like a mistake.

    The counts are those of the last render that was not held. The inventory won't do for them:
    it also has the objects that took the orphans' place.
    """

    setting: int | str | None
    objects: int
    children: int

    @classmethod
    def of(cls, setting: int | str | None, status: TemplateInstanceStatus) -> Self:
        entries = status.rendered_resources or []
        existing = [e.ref for e in entries if e.uid and not (e.hook or e.held)]
        children = status.child_count or _children_in(existing)
        return cls(setting, status.object_count or len(existing), children)

    @property
    def counts_to_record(self) -> tuple[int | None, int | None]:
        """Gives `objectCount` and `childCount`, each only where a limit depends on it."""
        objects = self.objects if isinstance(self.setting, str) else None
        return objects, self.children if self.children > _FEW_CHILDREN else None

    def after(self, rendered: Sequence[ObjectRef]) -> Self:
        return replace(self, objects=len(rendered), children=_children_in(rendered))

    def why_exceeded(
        self, orphans: Sequence[ObjectRef], deleted: Sequence[ObjectRef], *, is_empty: bool
    ) -> str:
        """Returns why the prune may not go ahead, if so. Only the `deleted` are not released."""
        if self.setting == "100%":
            return ""
        if self.setting is not None and len(orphans) > at_most(self.setting, self.objects):
            return "the prune limit is exceeded"
        if is_empty and deleted:
            return "the render is empty"
        if _children_in(deleted) > max(_FEW_CHILDREN, at_most(_SHARE_OF_CHILDREN, self.children)):
            return "more than a quarter of the child instances would go"
        return ""


def _children_in(refs: Sequence[ObjectRef]) -> int:
    return sum(ref.group_kind == INSTANCE for ref in refs)


def approved_by_rollout(
    orphans: Iterable[RenderedResource], staging: Staging | None
) -> list[ObjectRef]:
    """The approval counts once the revision is stable, and only for the very set that it listed."""
    listed = [entry.ref for entry in orphans if entry.held == "Rollout"]
    is_approved = staging and staging.approved_prune == digest_of_deletions(listed)
    return listed if staging and is_approved and not staging.on_trial else []


def holds_for(
    orphans: Sequence[Orphan],
    rendered: Sequence[ObjectRef],
    limits: PruneLimits,
    staging: Staging | None,
) -> dict[ObjectRef, Held]:
    held: dict[ObjectRef, Held] = {}
    for orphan in orphans:
        # An orphan that can't be read stays held if it was. Otherwise it is left to the prune,
        # which names the obstacle, and can't delete it without reading and judging it first.
        reason = "it can't be read" if orphan.is_unread and orphan.entry.held else orphan.objection
        if reason:
            held[orphan.entry.ref] = Held(_hold_for_data(orphan.entry, staging), reason)
    held |= _over_limit(orphans, limits, staging, is_empty=not rendered)
    return held | _containers_of(held, orphans, rendered)


def take_approval(
    held: Mapping[ObjectRef, Held], asked: str, given: str | None, nonce: str
) -> tuple[list[ObjectRef], str | None]:
    """Returns the orphans that `approve-prune` has let go, and the ID by which to ask for others.

    The `nonce` makes an old approval void when the same objects are held another time.
    """
    awaiting = [ref for ref, each in held.items() if each.hold in AWAITING_APPROVAL]
    is_asked = asked.startswith(digest := digest_of_set(awaiting))
    if not awaiting or (is_asked and given == asked):
        return awaiting, None
    return [], asked if is_asked else f"{digest}-{nonce}"


def _hold_for_data(entry: RenderedResource, staging: Staging | None) -> Hold:
    """An orphan that waits for `approve-prune` goes on waiting, whatever the rollout does."""
    if entry.held == "Data":
        return "Data"
    if _is_from_rollback(entry, staging):
        return "Rollback"
    return "Rollout" if staging and staging.on_trial else "Data"


def _is_from_rollback(entry: RenderedResource, staging: Staging | None) -> bool:
    return entry.held == "Rollback" or bool(staging and staging.has_left(entry.revision))


def _over_limit(
    orphans: Sequence[Orphan], limits: PruneLimits, staging: Staging | None, *, is_empty: bool
) -> dict[ObjectRef, Held]:
    """What a rollback takes away does not count, nor what an earlier pass has let through."""
    new = {
        orphan.entry.ref: orphan.live
        for orphan in orphans
        if orphan.live or orphan.is_unread
        if orphan.entry.held in (None, "Limit") and orphan.entry.pending_write != PRUNE
        if not _is_from_rollback(orphan.entry, staging)
    }
    deleted = [ref for ref, live in new.items() if not (live and asks_to_be_kept(live))]
    why = limits.why_exceeded(list(new), deleted, is_empty=is_empty)
    is_approved = staging and staging.approved_prune == digest_of_set(new)
    return dict.fromkeys(new, Held("Limit", why)) if why and not is_approved else {}


def _containers_of(
    held: Mapping[ObjectRef, Held], orphans: Sequence[Orphan], rendered: Sequence[ObjectRef]
) -> dict[ObjectRef, Held]:
    """A Namespace or CRD waits with the held orphans in it, instead of being released."""
    found = {}
    for ref, live in ((o.entry.ref, o.live) for o in orphans if o.live and o.entry.ref not in held):
        inside = next((each for each in held if would_hold(live, each)), None)
        if inside and not (asks_to_be_kept(live) or any(would_hold(live, r) for r in rendered)):
            found[ref] = Held(held[inside].hold, f"it holds {inside}")
    return found
