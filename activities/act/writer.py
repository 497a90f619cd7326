"""Carries out decisions on rendered objects, and gives one outcome for each."""

import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby

from activities.act.attempt import Attempt
from activities.act.fence import recently
from activities.act.gate import make_way
from activities.act.marks import drop_finalizers, touch
from activities.plan.decider import Decider
from activities.plan.decisions import (
    Decision,
    Defer,
    Leave,
    Recreate,
    Refuse,
    Stamp,
    Update,
    Wanted,
)
from activities.plan.recreate import consent_to_recreate
from activities.plan.rules import ousting_patch
from activities.report.outcomes import Outcome, Result
from activities.runtime.concurrency import each
from activities.runtime.failure import Failure
from crds.base import Json
from crds.names import RELEASED_BY_ANNOTATION, UPSTREAM_OBJECT_FINALIZER
from crds.refs import Identity, ObjectRef
from kube.client import BOOKKEEPER
from kube.errors import Rejected, WebhookDown
from objects.ordering import in_tiers
from objects.ownership import annotations_of, is_terminating, without_manager
from objects.reset import reset_patch
from objects.stamp import missing_stamp, stale_stamp
from rendering.hooks import is_hook


class Writer:
    def __init__(self, attempt: Attempt, decider: Decider) -> None:
        self.outcomes: dict[Identity, Outcome] = {}
        self._attempt = attempt
        self._decider = decider
        self._kube = decider.target.kube
        self._results: dict[ObjectRef, Result] = {}

    @property
    def done(self) -> set[Identity]:
        return {key for key, outcome in self.outcomes.items() if outcome.is_done}

    async def write_all(self, decisions: Sequence[Decision]) -> Failure | None:
        """Returns the first Failure. A refused object stops no other, but an outage stops all."""
        self.outcomes |= {decision.key: Outcome.untried(decision) for decision in decisions}
        with suppress(Failure):
            for _, wave in groupby(decisions, lambda decision: decision.wanted.wave):
                for tier in in_tiers(wave, lambda decision: decision.wanted.ref):
                    await each(tier, self._write_current_version)
        return next(filter(None, (self.outcomes[d.key].failure for d in decisions)), None)

    async def write(self, decision: Decision) -> Leave | Refuse:
        """Returns the object as it is left. Raises KubeError, also if the decision is outdated."""
        if isinstance(decision, Refuse):
            return decision
        wanted, left = decision.wanted, await self._write_content(decision)
        if (live := left.live) is None or wanted.is_shared:
            return left
        if wanted.is_placeholder and is_hook(live):  # Its stamps are the hook's.
            return left
        if not is_terminating(live) and (stale := stale_stamp(wanted.manifest, live)):
            await self._attempt.fence.check_since(recently())
            live = await self._kube.merge_metadata(live, stale)
        if live != decision.live:
            self._results.setdefault(wanted.ref, Result.UPDATED)
        elif decision.is_in_doubt:
            # Admission that refuses this write would refuse a late update too.
            with suppress(Rejected, WebhookDown):
                live = await touch(self._decider.target, live)
        # Stakater's operator has put that finalizer there, and nobody else would remove it.
        live = await drop_finalizers(self._decider.target, live, UPSTREAM_OBJECT_FINALIZER)
        if not isinstance(decision, Leave) and RELEASED_BY_ANNOTATION in annotations_of(live):
            forgotten = {"annotations": {RELEASED_BY_ANNOTATION: None}}
            live = await self._kube.merge_metadata(live, forgotten)
        return Leave(wanted, live, left.fingerprint)

    async def _write_current_version(self, decision: Decision) -> None:
        is_current = not isinstance(decision, Defer)

        async def try_once(_: Wanted, live: Json | None) -> Decision:
            nonlocal is_current
            if is_current:
                is_current = False
                return await self.write(decision)
            await self._attempt.fence.check_since(time.monotonic())
            return await self.write(await self._decider.revise(decision, live))

        key, ref = decision.key, decision.wanted.ref
        last = await self._decider.on_current_version(decision.wanted, decision.live, try_once)
        if isinstance(last, Refuse):
            self.outcomes[key] = Outcome(decision, Result.FAILED, last.live, failure=last.failure)
            if last.failure.outage:
                raise last.failure
        elif isinstance(last, Leave):
            result = self._results.get(ref, Result.UNCHANGED)
            self.outcomes[key] = Outcome(decision, result, last.live, last.fingerprint)
            if result != Result.UNCHANGED:
                self._attempt.note(result, ref)

    async def _write_content(self, decision: Decision) -> Leave:
        if isinstance(decision, Leave):
            return decision
        wanted, live = decision.wanted, decision.live
        await self._attempt.fence.check_since(recently())
        if live and isinstance(decision, Stamp):
            stamp = missing_stamp(wanted.manifest, live)
            stamped = await self._kube.merge_metadata(live, stamp, manager=wanted.manager)
            return Leave(wanted, stamped)
        if live and isinstance(decision, Recreate):
            consent = consent_to_recreate(wanted.manifest, live)
            live = await make_way(self._attempt, live, consent)
            self._results[wanted.ref] = Result.DELETED
            if live:
                return Leave(wanted, live)
        elif live and isinstance(decision, Update):
            live = await self._reset(decision, await self._oust_co_owners(wanted, live))
        return await self._apply(wanted, live)

    async def _apply(self, wanted: Wanted, before: Json | None) -> Leave:
        body = await self._decider.body(wanted, before)
        live = await self._kube.apply(body, manager=wanted.manager)
        if before is None:
            self._attempt.created.add(wanted.ref)
            was_deleted = self._results.get(wanted.ref) == Result.DELETED
            self._results[wanted.ref] = Result.RECREATED if was_deleted else Result.CREATED
        elif live != before:
            self._results.setdefault(wanted.ref, Result.UPDATED)
        live = await self._oust_co_owners(wanted, live)
        return Leave(wanted, live, await self._decider.fingerprint(wanted, live))

    async def _oust_co_owners(self, wanted: Wanted, live: Json) -> Json:
        patch = ousting_patch(wanted, live)
        return await self._kube.merge_metadata(live, patch) if patch else live

    async def _reset(self, update: Update, live: Json) -> Json:
        """Leaves the patched fields to no manager, so that the apply after it owns them alone."""
        if update.invalid_fields:
            body = await self._decider.body(update.wanted, live)
            if patch := reset_patch(body, live, update.invalid_fields):
                live = await self._kube.merge(update.wanted.ref, patch)
                return await self._kube.merge_metadata(live, without_manager(live, BOOKKEEPER))
        return live
