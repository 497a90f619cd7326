"""Gets rid of an instance's objects: deletes or releases each, or says what is in the way."""

import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from activities.runtime.concurrency import each
from activities.runtime.contracts import PendingDelete
from activities.runtime.failure import is_outage
from activities.status.audit import Audit
from activities.status.events import announce
from activities.status.inventory import FAILED, REMOVE_THE_OBSTACLE, by_identity
from activities.status.record import CONFLICT_ATTEMPTS, InstanceRecord
from activities.sync.consent import Consent, NoConsent, delete
from activities.sync.fence import Fence
from activities.sync.orphans import RELEASED, Fate, fate_of
from activities.sync.ownership import drop_finalizers, release, take_back
from crds.base import Json
from crds.conditions import ConditionType, Reason, find_condition
from crds.instance import RenderedResource, TemplateInstanceStatus
from crds.names import (
    GROUP,
    INSTANCE_FINALIZER,
    INSTANCE_NAMESPACE_LABEL,
    JOB_FINALIZER,
    UPSTREAM_OBJECT_FINALIZER,
)
from crds.refs import CRD, INSTANCE, NAMESPACE, Identity, ObjectRef
from kube.errors import Conflict, KindNotServed, KubeError, NotFound
from objects.ordering import in_cleanup_order, in_tiers
from objects.ownership import (
    is_owned,
    is_restored,
    labels_of,
    owner_uid,
    unreadable_policy,
)

_FINALIZER_PATIENCE = 10.0
_UNSEEN = (
    "{ref} was released instead of deleted: the operator may not list every kind in it, so it may"
    " hold something that must stay. Delete it yourself. To let the operator look, give it the"
    " verb list on all resources, as the chart's rbac.lookInsideNamespaces does."
)

_Handling = Callable[[ObjectRef, Json, float], Awaitable[PendingDelete | None]]
"""Takes an owned object, and the time by which it had been read."""


class Disposal:
    """One try at all the objects. A blocked one holds up only those of earlier waves."""

    def __init__(
        self,
        record: InstanceRecord,
        refs: Sequence[ObjectRef],
        audit: Audit,
        *,
        fence: Fence | None = None,
        found: Sequence[RenderedResource] = (),
        outage_has_lasted: bool = False,
    ) -> None:
        """Finalization needs no `fence`, since nothing of a deleted instance is wanted again.

        `found` has entries for objects that the inventory may lack.
        """
        self.patience_ends_in: float | None = None
        """Seconds until the first object that is taking its time counts as blocked."""
        self.lacks_consent = False
        """An orphan has turned out to need consent, so a new pass has to hold it."""
        self._record = record
        self._kube = record.kube
        self._refs = refs
        self._audit = audit
        self._fence = fence
        self._doomed = {ref.identity for ref in refs}
        self._entries = by_identity(record.status)
        entries = [*found, *self._entries.values()]
        self._waves = {ObjectRef.of_entry(entry).identity: entry.wave or 0 for entry in entries}
        # Two API groups may serve one object, under a wanted name and a doomed one.
        self._wanted_uids = {e.uid for key, e in self._entries.items() if key not in self._doomed}
        self._in_use = [
            ObjectRef.of_entry(entry)
            for key, entry in self._entries.items()
            if key not in self._doomed and not (entry.hook or record.deleting)
        ]
        self._outage_has_lasted = outage_has_lasted
        self._stuck: set[Identity] = set()
        self._read_ahead: dict[Identity, Json] = {}
        self._read_ahead_at = 0.0

    async def run(self) -> list[PendingDelete]:
        if self._fence:  # Read first, all objects need only one check between them.
            found = filter(None, await each(self._refs, self._read_if_possible))
            self._read_ahead = {ObjectRef.of(obj).identity: obj for obj in found}
            self._read_ahead_at = time.monotonic()
            await self._fence.check_since(self._read_ahead_at)
        pending: list[PendingDelete] = []
        dispose = partial(self._handle, self._dispose_of_owned)
        for group in in_cleanup_order(self._refs, self._waves):
            if pending:
                pending += [PendingDelete(ref, f"it goes after {pending[0].ref}") for ref in group]
                continue
            for tier in reversed(in_tiers(group, lambda ref: ref)):
                pending += filter(None, await each(tier[::-1], dispose))
                self._stuck = {stuck.ref.identity for stuck in pending}
        return pending

    async def release(self, refs: Sequence[ObjectRef]) -> list[PendingDelete]:
        """Releases these objects whatever their fate would be. Returns those that it could not."""
        return list(filter(None, await each(refs, partial(self._handle, self._release))))

    async def _read_if_possible(self, ref: ObjectRef) -> Json | None:
        with suppress(KubeError):
            return await self._kube.find(ref)
        return None

    async def _read(self, ref: ObjectRef) -> tuple[Json | None, float]:
        """The object, and the time by which it had been read."""
        if live := self._read_ahead.pop(ref.identity, None):
            return live, self._read_ahead_at
        return await self._kube.find(ref), time.monotonic()

    async def _handle(self, handling: _Handling, ref: ObjectRef) -> PendingDelete | None:
        entry = self._entries.get(ref.identity)
        subject = self._record.subject
        for _ in range(CONFLICT_ATTEMPTS):
            try:
                live, read_at = await self._read(ref)
                if live is None or live["metadata"]["uid"] in self._wanted_uids:
                    return None
                # To an instance that is gone, the objects of its successor look restored too.
                if self._record.protected and is_restored(live, subject):
                    await take_back(self._record, live)
                    continue
                if not is_owned(live, subject, entry.uid if entry else None):
                    return None
                return await handling(ref, live, read_at)
            except NoConsent as objection:
                self.lacks_consent = True
                return PendingDelete(ref, str(objection))
            except (Conflict, NotFound, KindNotServed, _LookAgain):
                continue
            except KubeError as error:
                was_blocked = entry is not None and entry.status == FAILED
                blocked = not is_outage(error) or self._outage_has_lasted or was_blocked
                # The client has masked what a refused write or delete quotes from the object.
                return PendingDelete(ref, str(error), blocked)
        return PendingDelete(ref, "it keeps changing", self._outage_has_lasted)

    async def _dispose_of_owned(
        self, ref: ObjectRef, live: Json, read_at: float
    ) -> PendingDelete | None:
        if (
            await drop_finalizers(self._kube, live, UPSTREAM_OBJECT_FINALIZER, JOB_FINALIZER)
            is not live
        ):
            raise _LookAgain
        fate = await fate_of(
            self._record, live, self._doomed, stuck=self._stuck, incoming=self._in_use
        )
        if fate in RELEASED:
            await self._release(ref, live, read_at)
        match fate:
            case Fate.KEEP_UNSEEN if self._record.protected:
                message = _UNSEEN.format(ref=ref)
                await announce(self._kube, self._record.raw, "NamespaceKept", message, warning=True)
            case Fate.TERMINATING if not self._waits_for_us(ref, live):
                return self._held_by_finalizers(ref, live)
            case Fate.INVALID_POLICY:
                return PendingDelete(ref, unreadable_policy(live), blocked=True)
            case Fate.WAIT_FOR_CONTENTS:
                return PendingDelete(ref, "it waits for the cleanup of what it holds")
            case Fate.DELETE:
                await self._delete(ref, live, read_at)
        return None

    async def _release(self, ref: ObjectRef, live: Json, read_at: float) -> None:
        if self._fence:
            await self._fence.check_since(read_at)
        await release(self._kube, live, self._record.subject)
        self._audit.note("released", ref)

    async def _delete(self, ref: ObjectRef, live: Json, read_at: float) -> None:
        if self._fence:
            await self._fence.check_since(read_at)
        answer = await delete(self._kube, live, self._consent_for(ref))
        self._audit.note("deleted", ref)
        if answer.get("kind") != "Status":
            raise _LookAgain

    def _consent_for(self, ref: ObjectRef) -> Consent:
        """A prune, which has a fence, leaves a deleted instance's data to its finalization."""
        if self._record.deleting and not self._fence:
            return Consent.INSTANCE_DELETED
        entry = self._entries.get(ref.identity)
        return Consent.APPROVAL if entry and entry.approved else Consent.NONE

    def _waits_for_us(self, ref: ObjectRef, live: Json) -> bool:
        """Whether it can't go before this instance does, so that waiting would deadlock."""
        instance = self._record.raw
        parent_namespace = labels_of(instance).get(INSTANCE_NAMESPACE_LABEL, "")
        waiting = {
            self._record.template_ref.identity,
            Identity(*NAMESPACE, "", self._record.subject.namespace),
            Identity(*NAMESPACE, "", parent_namespace),
            Identity(*CRD, "", f"templateinstances.{GROUP}"),
        }
        return ref.identity in waiting or owner_uid(instance) == live["metadata"]["uid"]

    def _held_by_finalizers(self, ref: ObjectRef, live: Json) -> PendingDelete:
        if ref.group_kind == INSTANCE and INSTANCE_FINALIZER in live["metadata"].get(
            "finalizers", ()
        ):
            return instance_at_work(ref, live)
        # The deletionTimestamp already includes the object's own grace period.
        due = datetime.fromisoformat(live["metadata"]["deletionTimestamp"])
        patience = _FINALIZER_PATIENCE - (datetime.now(UTC) - due).total_seconds()
        if patience > 0:
            self.patience_ends_in = min(patience, self.patience_ends_in or patience)
        return PendingDelete(ref, _what_holds(ref, live), blocked=patience <= 0)


class _LookAgain(Exception):
    """We changed the object, and only a new read tells whether it is gone."""


def instance_at_work(ref: ObjectRef, child: Json) -> PendingDelete:
    """An instance that is being deleted is blocked only if it says so itself."""
    status = TemplateInstanceStatus.model_validate(child.get("status", {}))
    ready = find_condition(status.conditions, ConditionType.READY)
    if ready and ready.reason in (Reason.DELETION_BLOCKED, Reason.INTERNAL_ERROR):
        obstacle = ready.message.removesuffix(REMOVE_THE_OBSTACLE)
        return PendingDelete(ref, f"its own cleanup is blocked: {obstacle}", blocked=True)
    return PendingDelete(ref, "it is deleting its own objects")


def _what_holds(ref: ObjectRef, live: Json) -> str:
    if finalizers := live["metadata"].get("finalizers"):
        return f"it is held by the finalizer {', '.join(finalizers)}"
    if ref.group_kind != NAMESPACE:
        return "it is still terminating"
    conditions = live.get("status", {}).get("conditions") or []
    causes = [each.get("message", "") for each in conditions if each.get("status") == "True"]
    return "; ".join(["it is still being emptied", *causes])
