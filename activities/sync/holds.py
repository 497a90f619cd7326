"""Which orphans stay for now: too many at once, or ones that may hold data and lack consent."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from activities.inputs.basis import digest_of
from activities.inputs.revision import staging_of
from activities.runtime.concurrency import each
from activities.runtime.toolbox import Toolbox
from activities.status.inventory import AWAITING_APPROVAL, PRUNE, by_identity
from activities.status.record import InstanceRecord
from activities.sync.children import objects_below
from activities.sync.containers import would_hold
from activities.sync.fence import new_step_id
from activities.sync.limits import PruneLimits
from activities.sync.orphans import is_shared_crd
from activities.sync.search import list_in_bulk
from crds import names
from crds.base import Json
from crds.instance import Hold, RenderedResource, TemplateInstanceStatus
from crds.refs import ObjectRef
from crds.template import Template
from kube.errors import KubeError
from objects.data import why_needs_consent
from objects.ownership import annotations_of, asks_to_be_kept, is_ours, is_terminating

_Entries = Mapping[ObjectRef, RenderedResource]


def digest_of_set(refs: Iterable[ObjectRef]) -> str:
    return digest_of(sorted(ref.identity for ref in refs))[:10]


def digest_of_deletions(refs: Iterable[ObjectRef]) -> str:
    """For a rollout's last approval. It differs from the digest that only lifts a limit."""
    return f"deletions-{digest_of_set(refs)}"


class Holds:
    """Make it before the pass adds to the inventory. It writes nothing itself."""

    def __init__(self, tools: Toolbox, record: InstanceRecord, template: Template) -> None:
        limit = template.spec.sync.prune_limit
        self.over_limit: list[ObjectRef] = []
        self.reasons: dict[ObjectRef, str] = {}
        """Why each orphan that stays does so."""
        self._record = record
        self._staging = staging_of(template)
        self._limits = PruneLimits.of(tools.prune_limit if limit is None else limit, record.status)
        self._live: dict[ObjectRef, Json] = {}
        self._unread: set[ObjectRef] = set()

    async def sort_out(
        self,
        status: TemplateInstanceStatus,
        orphans: Sequence[ObjectRef],
        rendered: Sequence[ObjectRef],
    ) -> list[ObjectRef]:
        """Marks those that stay or are approved in `status`, and returns those that may go."""
        listed = by_identity(status)
        entries = {ref: listed[ref.identity] for ref in orphans}
        self._take_rollouts_approval(entries)
        undecided = {ref: entry for ref, entry in entries.items() if not entry.approved}
        await self._read(undecided)
        held = await self._with_data(undecided, rendered)
        held |= dict.fromkeys(self._find_over_limit(undecided, is_empty=not rendered), "Limit")
        held |= self._containers_of(held, undecided, rendered)
        for ref in self._take_approval(status, held):
            entries[ref].approved = True
            del held[ref]

        for entry in listed.values():
            entry.held = None
        for ref, hold in held.items():
            self._mark(entries[ref], hold)
        self.over_limit = [ref for ref, hold in held.items() if hold == "Limit"]
        (self._limits if self.over_limit else self._limits.after(rendered)).record_in(status)
        return [ref for ref in entries if ref not in held]

    async def _read(self, entries: _Entries) -> None:
        """Keeps those that are still ours to delete."""
        kube, subject = self._record.kube, self._record.subject
        in_bulk = {}
        with suppress(KubeError):
            in_bulk = await list_in_bulk(kube, subject, list(entries))

        async def read(ref: ObjectRef) -> None:
            try:
                live = in_bulk.get(ref.identity) or await kube.find(ref)
            except KubeError:
                self._unread.add(ref)
                return
            if live is None or is_terminating(live):
                return
            if is_ours(live, subject, entries[ref].uid):
                self._live[ref] = live

        await each(list(entries), read)

    async def _with_data(
        self, entries: _Entries, rendered: Sequence[ObjectRef]
    ) -> dict[ObjectRef, Hold]:
        """One that can't be read stays held if it was. Otherwise it is left to the prune, which
        names the obstacle, and can't delete it without reading and judging it first.
        """

        async def judge(ref: ObjectRef) -> None:
            live = self._live[ref]
            try:
                why = why_needs_consent(live, await objects_below(self._record.kube, live))
                if why and not await self._is_released(live, rendered):
                    self.reasons[ref] = f"it may hold data, since {why}"
            except KubeError:
                self._unread.add(ref)

        await each(list(self._live), judge)
        self.reasons |= {ref: "it can't be read" for ref in self._unread if entries[ref].held}
        return {ref: self._hold_for(entries[ref]) for ref in self.reasons}

    async def _is_released(self, live: Json, rendered: Sequence[ObjectRef]) -> bool:
        """Whether the prune is sure to leave it in place, which needs no consent."""
        is_in_use = any(would_hold(live, ref) for ref in rendered)
        return is_in_use or asks_to_be_kept(live) or await is_shared_crd(self._record, live)

    def _hold_for(self, entry: RenderedResource) -> Hold:
        """One that waits for `approve-prune` goes on waiting, whatever the rollout does."""
        if entry.held == "Data":
            return "Data"
        if self._is_left(entry):
            return "Rollback"
        return "Rollout" if self._staging and self._staging.on_trial else "Data"

    def _is_left(self, entry: RenderedResource) -> bool:
        """Whether a revision that was rolled back has made it."""
        staging = self._staging
        return entry.held == "Rollback" or bool(staging and staging.has_left(entry.revision))

    def _find_over_limit(self, entries: _Entries, *, is_empty: bool) -> list[ObjectRef]:
        """What a rollback takes away does not count, nor what an earlier pass has let through."""
        new = [
            ref
            for ref, entry in entries.items()
            if ref in self._live or ref in self._unread
            if entry.held in (None, "Limit") and entry.pending_write != PRUNE
            if not self._is_left(entry)
        ]
        deleted = [r for r in new if r not in self._live or not asks_to_be_kept(self._live[r])]
        why = self._limits.why_exceeded(new, deleted, is_empty=is_empty)
        if not why or (self._staging and self._staging.approved_prune == digest_of_set(new)):
            return []
        self.reasons |= dict.fromkeys(new, why)
        return new

    def _containers_of(
        self, held: Mapping[ObjectRef, Hold], entries: _Entries, rendered: Sequence[ObjectRef]
    ) -> dict[ObjectRef, Hold]:
        """A Namespace or CRD waits with the held orphans in it, instead of being released."""
        found = {}
        for ref in entries.keys() & self._live.keys() - held.keys():
            live = self._live[ref]
            inside = next((each for each in held if would_hold(live, each)), None)
            if inside and not (asks_to_be_kept(live) or any(would_hold(live, r) for r in rendered)):
                found[ref], self.reasons[ref] = held[inside], f"it holds {inside}"
        return found

    def _take_rollouts_approval(self, entries: _Entries) -> None:
        """It counts once the revision is stable, and only for the very set that it listed."""
        staging, listed = self._staging, [r for r, e in entries.items() if e.held == "Rollout"]
        if staging and not staging.on_trial:
            for ref in listed if staging.approved_prune == digest_of_deletions(listed) else ():
                entries[ref].approved = True

    def _take_approval(
        self, status: TemplateInstanceStatus, held: Mapping[ObjectRef, Hold]
    ) -> list[ObjectRef]:
        """Those that `approve-prune` has let go. Otherwise the status asks for that."""
        awaiting = [ref for ref, hold in held.items() if hold in AWAITING_APPROVAL]
        digest, asked = digest_of_set(awaiting), status.held_orphans or ""
        given = annotations_of(self._record.raw).get(names.APPROVE_PRUNE_ANNOTATION)
        if not awaiting or (asked.startswith(digest) and given == asked):
            status.held_orphans = None
            return awaiting
        if not asked.startswith(digest):
            # The random part makes an old approval void for the same objects another time.
            status.held_orphans = f"{digest}-{secrets.token_hex(3)}"
        return []

    def _mark(self, entry: RenderedResource, hold: Hold) -> None:
        entry.held, entry.status, entry.message = hold, None, None
        if hold == "Rollout" and self._staging:
            entry.revision = self._staging.on_trial
        if entry.pending_write == PRUNE:  # An earlier prune has it, but this pass's does not.
            entry.pending_write = new_step_id()
