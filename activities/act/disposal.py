"""Gets rid of an instance's objects: deletes or releases each, or says what is in the way."""

import time
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from functools import partial

from activities.act.attempt import Attempt
from activities.act.gate import DeleteRefused, delete, delete_along_with
from activities.act.marks import drop_finalizers, release, take_back, unblock_namespace
from activities.plan.consent import Consent
from activities.plan.fates import RELEASED, Fate, fate_of
from activities.report.inventory import REMOVE_THE_OBSTACLE
from activities.runtime.concurrency import each
from activities.runtime.contracts.instances import PendingDelete
from activities.runtime.failure import is_new_outage, outage_has_lasted
from activities.store.instance import Instance
from activities.store.inventory import FAILED
from activities.store.record import CONFLICT_ATTEMPTS
from crds.base import Json
from crds.conditions import ConditionType, Reason, find_condition
from crds.instance import RenderedResource
from crds.names import (
    GROUP,
    INSTANCE_FINALIZER,
    INSTANCE_NAMESPACE_LABEL,
    JOB_FINALIZER,
    UPSTREAM_OBJECT_FINALIZER,
)
from crds.refs import BINDINGS, CRD, INSTANCE, NAMESPACE, Identity, ObjectRef
from kube.errors import Conflict, Forbidden, KindNotServed, KubeError, NotFound
from objects.ordering import in_cleanup_order, in_tiers
from objects.ownership import finalizers_of, is_restored, labels_of, owner_uid, unreadable_policy
from objects.workloads import grace_period_of, may_run_pods

_FINALIZER_PATIENCE = 10.0
_POD_PATIENCE = 20.0  # The garbage collector and the kubelet need time besides the grace period.
_UNSEEN = (
    "{ref} was released instead of deleted: the operator may not list every kind in it, so it may"
    " hold something that must stay. Delete it yourself. To let the operator look, give it the"
    " verb list on all resources, as the chart's rbac.lookInsideNamespaces does."
)

_Handling = Callable[[ObjectRef, Json, float], Awaitable[PendingDelete | None]]
"""A handling takes an owned object, and the time by which it had been read."""


class Disposal:
    """Makes one try at all the objects. A blocked one holds up only those of earlier waves."""

    def __init__(
        self, attempt: Attempt, doomed: Sequence[RenderedResource], *, is_prune: bool = False
    ) -> None:
        self.patience_ends_in: float | None = None
        """After this many seconds, the first object that is taking its time counts as blocked."""
        self.lacks_consent = False
        """An orphan has turned out to need consent, so a new pass has to hold it."""
        self._attempt = attempt
        self._target, self._owner = attempt.target, (owner := attempt.instance)
        self._is_prune = is_prune
        self._doomed = {entry.ref.identity: entry for entry in doomed}
        staying = [e for key, e in owner.inventory.by_identity.items() if key not in self._doomed]
        # Two API groups may serve one object, under a wanted name and a doomed one.
        self._wanted_uids = {entry.uid for entry in staying}
        self._in_use = [entry.ref for entry in staying if not (entry.hook or owner.deleting)]
        self._stuck: set[Identity] = set()
        self._read_ahead: dict[ObjectRef, Json] = {}
        self._read_ahead_at = 0.0

    async def run(self) -> list[PendingDelete]:
        if self._is_prune:  # If all objects are read first, they need only one check between them.
            found = await self._target.read(list(self._doomed.values()))
            self._read_ahead = {entry.ref: live for entry, live, _ in found if live}
            self._read_ahead_at = time.monotonic()
            await self._attempt.fence.check_since(self._read_ahead_at)
        pending: list[PendingDelete] = []
        dispose = partial(self._handle, self._dispose_of_owned)
        waves = {key: entry.wave or 0 for key, entry in self._doomed.items()}
        for group in in_cleanup_order([entry.ref for entry in self._doomed.values()], waves):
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

    async def give_up(self, rights: Sequence[Json]) -> list[PendingDelete]:
        """Deletes the account's own roles and bindings, of which each may be needed for the rest.

        So in each namespace, and last outside them, all are hung on one binding, which then goes.
        """
        refs = list(map(ObjectRef.of, rights))
        for namespace in sorted({ref.namespace for ref in refs}, reverse=True):
            here = [ref for ref in refs if ref.namespace == namespace]
            last = next((ref for ref in here if ref.group_kind in BINDINGS), None)
            handling: _Handling = self._dispose_of_owned
            if last:
                handling = partial(self._hang_on, rights[refs.index(last)])
            tries = await each([r for r in here if r != last], partial(self._handle, handling))
            if last and not any(tries):
                tries = [await self._handle(self._dispose_of_owned, last)]
            if pending := list(filter(None, tries)):
                after = f"it goes after {pending[0].ref}"
                left = (r for r in refs if r.namespace <= namespace and r != pending[0].ref)
                return [pending[0], *(PendingDelete(ref, after) for ref in left)]
        return []

    async def _hang_on(self, binding: Json, ref: ObjectRef, live: Json, _: float) -> None:
        await delete_along_with(self._attempt, live, binding)
        self._attempt.note("deleted", ref)

    async def _read(self, ref: ObjectRef) -> tuple[Json | None, float]:
        """Returns the object, and the time by which it had been read."""
        if live := self._read_ahead.pop(ref, None):
            return live, self._read_ahead_at
        try:
            return await self._target.kube.find(ref), time.monotonic()
        except Forbidden as error:
            entry = self._doomed.get(ref.identity)
            if await self._target.goes_with_namespace(ref.namespace, error):
                await unblock_namespace(self._target, ref)
            # If such an object exists after all, the finalization's search is blocked by it.
            elif self._is_prune or entry is None or entry.may_exist:
                raise
            return None, time.monotonic()

    async def _handle(self, handling: _Handling, ref: ObjectRef) -> PendingDelete | None:
        for _ in range(CONFLICT_ATTEMPTS):
            try:
                live, read_at = await self._read(ref)
                if live is None or live["metadata"]["uid"] in self._wanted_uids:
                    return None
                # To an instance that is gone, the objects of its successor look restored too.
                if self._owner.protected and is_restored(live, self._owner.subject):
                    await take_back(self._attempt, live)
                    continue
                return await handling(ref, live, read_at) if self._target.owns(live) else None
            except DeleteRefused as objection:
                self.lacks_consent = True
                return PendingDelete(ref, str(objection))
            except (Conflict, NotFound, KindNotServed, _LookAgain):
                continue
            except KubeError as error:
                was_blocked = (entry := self._owner.inventory.get(ref)) and entry.status == FAILED
                blocked = not is_new_outage(error) or bool(was_blocked)
                # The client has masked what a refused write or delete quotes from the object.
                return PendingDelete(ref, str(error), blocked)
        return PendingDelete(ref, "it keeps changing", outage_has_lasted())

    async def _dispose_of_owned(
        self, ref: ObjectRef, live: Json, read_at: float
    ) -> PendingDelete | None:
        target, ours = self._target, (UPSTREAM_OBJECT_FINALIZER, JOB_FINALIZER)
        if await drop_finalizers(target, live, *ours) is not live:
            raise _LookAgain
        fate = await fate_of(target, live, self._doomed, stuck=self._stuck, incoming=self._in_use)
        if fate in RELEASED:
            await self._release(ref, live, read_at)
        match fate:
            case Fate.KEEP_UNSEEN:
                await self._attempt.announce("NamespaceKept", _UNSEEN.format(ref=ref), warning=True)
            case Fate.TERMINATING if not self._waits_for_us(ref, live):
                return self._kept_by_finalizers(ref, live)
            case Fate.INVALID_POLICY:
                return PendingDelete(ref, unreadable_policy(live), blocked=True)
            case Fate.WAIT_FOR_CONTENTS:
                return PendingDelete(ref, "it waits for the cleanup of what it holds")
            case Fate.DELETE:
                answer = await delete(self._attempt, live, self._consent_for(ref), read_at)
                self._attempt.note("deleted", ref)
                if answer.get("kind") != "Status":
                    raise _LookAgain
        return None

    async def _release(self, ref: ObjectRef, live: Json, read_at: float) -> None:
        if self._is_prune:
            await self._attempt.fence.check_since(read_at)
        await release(self._target, live)
        self._attempt.note("released", ref)

    def _consent_for(self, ref: ObjectRef) -> Consent:
        """A prune leaves the data of an instance that is being deleted to its finalization."""
        if self._owner.deleting and not self._is_prune:
            return Consent.INSTANCE_DELETED
        return Consent.APPROVAL if self._doomed[ref.identity].approved else Consent.NONE

    def _waits_for_us(self, ref: ObjectRef, live: Json) -> bool:
        """Tells whether it can't go before this instance does, so that waiting would deadlock."""
        owner = self._owner
        waiting = {
            owner.template_ref.identity,
            Identity(*NAMESPACE, "", owner.subject.namespace),
            Identity(*NAMESPACE, "", labels_of(owner.raw).get(INSTANCE_NAMESPACE_LABEL, "")),
            Identity(*CRD, "", f"templateinstances.{GROUP}"),
        }
        return ref.identity in waiting or owner_uid(owner.raw) == live["metadata"]["uid"]

    def _kept_by_finalizers(self, ref: ObjectRef, live: Json) -> PendingDelete:
        if ref.group_kind == INSTANCE and INSTANCE_FINALIZER in finalizers_of(live):
            return instance_at_work(ref, live)
        # The deletionTimestamp already includes the object's own grace period.
        due = datetime.fromisoformat(live["metadata"]["deletionTimestamp"])
        grace = grace_period_of(live) + _POD_PATIENCE if _waits_for_pods(live) else 0
        patience = _FINALIZER_PATIENCE + grace - (datetime.now(UTC) - due).total_seconds()
        if patience > 0:
            self.patience_ends_in = min(patience, self.patience_ends_in or patience)
        return PendingDelete(ref, _what_keeps(ref, live), blocked=patience <= 0)


class _LookAgain(Exception):
    """We changed the object, and only a new read tells whether it is gone."""


def instance_at_work(ref: ObjectRef, child: Json) -> PendingDelete:
    """An instance that is being deleted is blocked only if it says so itself."""
    ready = find_condition(Instance(child).status.conditions, ConditionType.READY)
    if ready and ready.reason in (Reason.DELETION_BLOCKED, Reason.INTERNAL_ERROR):
        obstacle = ready.message.removesuffix(REMOVE_THE_OBSTACLE)
        return PendingDelete(ref, f"its own cleanup is blocked: {obstacle}", blocked=True)
    return PendingDelete(ref, "it is deleting its own objects")


def _waits_for_pods(live: Json) -> bool:
    return may_run_pods(live) and finalizers_of(live) == ["foregroundDeletion"]


def _what_keeps(ref: ObjectRef, live: Json) -> str:
    if _waits_for_pods(live):
        return "its Pods have yet to end"
    if finalizers := finalizers_of(live):
        return f"it is held by the finalizer {', '.join(finalizers)}"
    if ref.group_kind != NAMESPACE:
        return "it is still terminating"
    conditions = live.get("status", {}).get("conditions") or []
    causes = [each.get("message", "") for each in conditions if each.get("status") == "True"]
    return "; ".join(["it is still being emptied", *causes])
