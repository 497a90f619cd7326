"""Validates and writes one object: what to do with it, and under which precondition."""

import asyncio
import time
from contextlib import suppress

from activities.inputs.owners import find_owner
from activities.runtime.failure import Failure
from activities.runtime.toolbox import Toolbox
from activities.status.record import InstanceRecord
from activities.sync import recreate
from activities.sync.admission import looks_unchanged
from activities.sync.change import Action, Change
from activities.sync.fence import Fence
from activities.sync.fingerprint import Fingerprints
from activities.sync.nulls import Nulls
from activities.sync.ownership import drop_upstream_finalizer, touch
from activities.sync.reset import reset, reset_patch
from activities.sync.shared_crds import action_for_shared
from activities.sync.stamp import missing_stamp, stale_stamp
from crds import names
from crds.base import Json
from crds.conditions import Reason
from crds.refs import CRD, ObjectRef
from kube.errors import Immutable, Invalid, Rejected, WebhookDown, is_from_admission
from objects.co_owners import sole_ownership_patch
from objects.fields import content_of
from objects.jobs import has_ttl, is_task, outcome_of, with_finalizer
from objects.ownership import (
    annotations_of,
    ignored_but_ours,
    is_owned,
    is_terminating,
    owned_fields,
    with_annotation,
)
from rendering.hooks import is_hook
from rendering.ignore_fields import keep_live_values
from rendering.object_rules import IgnoredFields
from rendering.offload import in_thread_if, is_large

# No object has this resourceVersion, so an apply with it creates or conflicts.
_ONLY_IF_MISSING = "1"
# A create can't be fenced by a precondition, so a step checks this often that it is current.
_CHECK_SECONDS = 2.0


class Writer:
    """Its methods raise Conflict or NotFound if `change.live` is out of date."""

    def __init__(
        self, tools: Toolbox, record: InstanceRecord, ignored: IgnoredFields, fence: Fence
    ) -> None:
        self.fingerprints: Fingerprints | None = None
        self._kube = tools.kube
        self._adopts = tools.adopt_existing
        self._subject = record.subject
        self._first_pass = not record.first_applied
        self._ignored = ignored
        self._fence = fence
        self._nulls = Nulls(tools.kube)

    async def dry_run(self, change: Change) -> None:
        action, change.fingerprint = await self._decide(change), None
        if action == Action.UPDATE and await self._is_as_last_applied(change):
            action = Action.NONE
        if action in (Action.CREATE, Action.UPDATE):
            try:
                predicted = await self._predict(change)
            except Immutable as refusal:
                await self._validate_recreation(change, refusal)
                action = Action.RECREATE
            except (Rejected, WebhookDown) as error:
                live = change.live
                if not (
                    live
                    and is_from_admission(error)
                    and looks_unchanged(change, await self._body(change), live)
                ):
                    raise
                action = Action.NONE
            else:
                if change.live and self._same(change, change.live, predicted):
                    action = Action.NONE
                    await self._take_fingerprint(change)
                elif change.live:
                    change.predicted = predicted
        change.action = action

    async def write(self, change: Change) -> None:
        if change.moved and (change.action == Action.RECREATE or change.invalid_fields):
            # It may be another object by now, one to be kept, or one that is already reset.
            await self.dry_run(change)
        before = change.live
        # One in doubt may have been written, or deleted, since it was validated.
        is_settled = change.action == Action.NONE and not change.moved
        action = Action.NONE if is_settled else await self._decide(change)
        if action != Action.NONE:
            await self._fence.check_since(time.monotonic() - _CHECK_SECONDS)
        if action == Action.UPDATE and before and change.action == Action.RECREATE:
            consent = recreate.consent_to_recreate(change.desired, before)
            change.live = await recreate.make_way(self._kube, before, consent)
            change.replaced = change.written = True
            action = Action.NONE if change.live else Action.CREATE
        if action == Action.UPDATE:
            await self._oust_co_owners(change)
        if action == Action.UPDATE and change.live and change.invalid_fields:
            patch = reset_patch(await self._body(change), change.live, change.invalid_fields)
            change.live = await reset(self._kube, patch) if patch else change.live
        if action in (Action.CREATE, Action.UPDATE):
            change.live = await self._kube.apply(await self._body(change), manager=_manager(change))
            await self._oust_co_owners(change)
            await self._take_fingerprint(change)
        elif action == Action.STAMP and before:
            stamp = missing_stamp(change.desired, before)
            change.live = await self._kube.merge_metadata(
                before, stamp, manager=names.FIELD_MANAGER
            )
        if change.live and not change.is_shared and not is_terminating(change.live):
            await self._drop_stale_stamp(change, change.live)
        change.created |= action == Action.CREATE
        change.written |= change.live != before
        if change.live and change.in_doubt and change.live == before:
            with suppress(
                Rejected, WebhookDown
            ):  # Admission that refuses this refuses a late update too.
                change.live = await touch(self._kube, change.live)
        if change.live and not change.is_shared:
            change.live = await drop_upstream_finalizer(self._kube, change.live)
            if action != Action.NONE and names.RELEASED_BY_ANNOTATION in annotations_of(
                change.live
            ):
                forgotten = {"annotations": {names.RELEASED_BY_ANNOTATION: None}}
                change.live = await self._kube.merge_metadata(change.live, forgotten)

    async def _drop_stale_stamp(self, change: Change, live: Json) -> None:
        if patch := stale_stamp(change.desired, live):
            await self._fence.check_since(time.monotonic() - _CHECK_SECONDS)
            change.live = await self._kube.merge_metadata(live, patch)

    async def _is_as_last_applied(self, change: Change) -> bool:
        live, recorded = change.live, change.recorded and change.recorded.fingerprint
        if not (self.fingerprints and live and recorded) or self._sole_ownership_patch(
            change, live
        ):
            return False
        body = await self._body(change)
        if await in_thread_if(is_large(body), self.fingerprints.holds, recorded, body, live):
            change.fingerprint = recorded
        return change.fingerprint is not None

    async def _take_fingerprint(self, change: Change) -> None:
        """Of the body that the next pass will build, which depends on the live object."""
        if self.fingerprints and change.live:
            body = await self._body(change)
            change.fingerprint = await in_thread_if(
                is_large(body), self.fingerprints.of, body, change.live
            )

    async def _oust_co_owners(self, change: Change) -> None:
        if change.live and (patch := self._sole_ownership_patch(change, change.live)):
            change.live = await self._kube.merge_metadata(change.live, patch)

    def _sole_ownership_patch(self, change: Change, live: Json) -> Json:
        return (
            {}
            if change.is_shared
            else sole_ownership_patch(live, self._ignored.paths_in(change.ref))
        )

    async def _decide(self, change: Change) -> Action:
        live = change.live
        if change.is_shared:
            return action_for_shared(change, self._subject.uid)
        if live is None:
            return Action.NONE if change.has_run else Action.CREATE
        await self.require_ours_to_take(change, live)
        if is_terminating(live):
            # A frozen instance would never create it again.
            if self._first_pass and not (change.has_run or change.awaits_deletion):
                message = f"{change.ref} is terminating; it is created again once it is gone"
                raise Failure(Reason.APPLY_FAILED, message)
            return Action.NONE
        if change.policy == "CreateOnly":
            return Action.STAMP if missing_stamp(change.desired, live) else Action.NONE
        return Action.UPDATE

    async def require_ours_to_take(self, change: Change, live: Json) -> None:
        ref = change.ref
        if is_owned(live, self._subject, change.recorded.uid if change.recorded else None):
            return
        if other := await find_owner(self._kube, live):
            raise Failure(
                Reason.OWNERSHIP_CONFLICT,
                f"{ref} belongs to {ObjectRef.of(other)}; rename it in one of the two",
            )
        invitations = (names.INSTANCE_REF_ANNOTATION, names.RELEASED_BY_ANNOTATION)
        invited = str(self._subject) in map(annotations_of(live).get, invitations)
        if not invited and not self._adopts:
            raise Failure(
                Reason.OWNERSHIP_CONFLICT,
                f"{ref} exists and is not this instance's; to adopt it, annotate it"
                f" {names.INSTANCE_REF_ANNOTATION}={self._subject}",
            )

    async def _predict(self, change: Change) -> Json:
        body, change.invalid_fields = await self._body(change), ()
        try:
            return await self._kube.apply(body, dry_run=True, manager=_manager(change))
        except Invalid as invalid:
            if change.live and (patch := reset_patch(body, change.live, invalid.fields)):
                with suppress(Rejected):
                    predicted = await self._kube.merge(change.ref, patch, dry_run=True)
                    change.invalid_fields = invalid.fields
                    return predicted
            raise

    async def _validate_recreation(self, change: Change, refusal: Immutable) -> None:
        if change.live is None:
            raise refusal
        if change.policy != "Recreate":
            raise Immutable(f"{refusal}{recreate.advice(change, change.live)}", refusal.fields)
        if objection := recreate.why_not_recreate(change, change.live):
            raise Immutable(f"{refusal}; {objection}", refusal.fields)
        await recreate.validate_replacement(self._kube, await self._nulls.settled(change.desired))

    async def _body(self, change: Change) -> Json:
        """What to apply, with a precondition on the version at which ownership was checked."""
        body, live = await self._nulls.settled(change.desired), change.live
        if live is None:
            preconditions = {"resourceVersion": _ONLY_IF_MISSING}
        else:
            if ignored := self._ignored.paths_in(change.ref):
                once_set = ignored_but_ours(live, ignored)
                body = await asyncio.to_thread(keep_live_values, body, live, ignored, once_set)
            preconditions = {key: live["metadata"][key] for key in ("uid", "resourceVersion")}
        if change.ref.group_kind == CRD and not change.is_shared:
            body = with_annotation(body, names.EXCLUSIVE_ANNOTATION, "true")
        is_recorded = live and outcome_of(live) and change.recorded and change.recorded.outcome
        if (has_ttl(body) or (is_hook(body) and is_task(body))) and not is_recorded:
            body = with_finalizer(body)
        return body | {"metadata": body["metadata"] | preconditions}

    def _same(self, change: Change, live: Json, predicted: Json) -> bool:
        """Compares values and ownership: drift shows only in fields that we manage."""
        if change.invalid_fields or content_of(live) != content_of(predicted):
            return False
        if self._sole_ownership_patch(change, live):
            return False
        ignored = self._ignored.paths_in(change.ref)
        return owned_fields(live, ignored) == owned_fields(predicted, ignored)


def _manager(change: Change) -> str:
    return names.SHARED_MANAGER if change.is_shared else names.FIELD_MANAGER
