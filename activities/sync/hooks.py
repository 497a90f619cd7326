"""Runs a chart's hooks as Helm does: by weight, one at a time, with Jobs and Pods awaited.

The status says which hook is next before it is created, and each object bears the ID of its run.
So a step that starts again after a crash neither skips a hook nor starts a second one.
"""

import asyncio
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from activities.runtime.contracts import Obstacle
from activities.runtime.failure import Failure, failing_as
from activities.runtime.toolbox import Toolbox
from activities.status.audit import Audit
from activities.status.hooks import deadline_in, hook_obstacle
from activities.status.inventory import by_identity, entry_for, is_of_run
from activities.status.record import InstanceRecord
from activities.sync.change import Action, Change
from activities.sync.consent import Consent, objection_to_deleting
from activities.sync.fence import Fence
from activities.sync.orphans import Fate, fate_of
from activities.sync.ownership import drop_finalizers, let_jobs_go
from activities.sync.recreate import make_way
from activities.sync.refusals import refusal_of
from activities.sync.writer import Writer
from crds.base import Json
from crds.conditions import Reason
from crds.instance import HookRun, Release, RenderedResource
from crds.names import HOOK_RUN_ANNOTATION, JOB_FINALIZER
from crds.refs import CRD, ObjectRef
from kube.errors import Conflict, KindNotServed, KubeError, NotFound
from objects.health import condition_of
from objects.jobs import is_task, outcome_of
from objects.ownership import (
    allows_deletion,
    asks_to_be_kept,
    is_owned,
    is_terminating,
    with_annotation,
)
from rendering.hooks import hooks_for, states_delete_policy
from rendering.masking import Masker, plain_text
from rendering.object_rules import IgnoredFields

_CATCH_UP_SECONDS = 3.0
_CONFLICT_ATTEMPTS = 5
_WAY_OUT = "It is tried again on a new input, or on template-operator reconcile."


@dataclass(frozen=True)
class HookSet:
    hooks: Sequence[Json]
    timeout: str
    masker: Masker
    inputs: str
    """A digest. A hook that has failed is tried again when it changes."""


class _HookFailed(Exception):
    pass


class Hooks:
    def __init__(self, tools: Toolbox, record: InstanceRecord, audit: Audit) -> None:
        self._kube = tools.kube
        self._record = record
        self._audit = audit
        self._writer = Writer(tools, record, IgnoredFields(), Fence(record))

    async def begin(self, release: Release) -> None:
        """Records a new release, after clearing away what the hooks of the last one have left."""
        known = self._record.status.release
        if known and known.run and not release.run:
            await self._tidy(known.run)
        await self._store(release)

    async def run(self, phase: str, of: HookSet) -> Obstacle | None:
        """Runs the `pre` or `post` hooks that are due. None once they have all succeeded.

        Raises Failure.
        """
        release = self._record.status.release
        if release is None or not release.pending or not release.pending[0].startswith(phase):
            return None
        run = release.run = await self._attempt(release, of)
        for hook in hooks_for(release.pending[0], of.hooks):
            if str(ObjectRef.of(hook)) in run.done:
                continue
            try:
                if obstacle := await self._advance(release, run, hook, of):
                    return obstacle
            except _HookFailed as failed:
                message = f"The {release.pending[0]} hook {failed}. {_WAY_OUT}"
                run.failure, run.inputs, run.deadline = plain_text(message), of.inputs, None
                await self._store(release)
                await self._tidy(run)
                raise Failure(Reason.HOOK_FAILED, run.failure) from None
        await self._tidy(run)
        if release.pending == ["post-delete"]:
            release.has_delete_hooks = None
        await self._store(release.model_copy(update={"pending": release.pending[1:], "run": None}))
        return None

    async def _attempt(self, release: Release, of: HookSet) -> HookRun:
        run = release.run
        if run is None or run.failure is None:
            return run or HookRun(id=secrets.token_hex(6))
        await self._tidy(run)
        if run.inputs == of.inputs:
            raise Failure(Reason.HOOK_FAILED, run.failure)
        # What has run does not run again, but what it needed is put back.
        standing = {
            str(ObjectRef.of_entry(e)) for e in self._record.status.rendered_resources or []
        }
        ran = {str(ObjectRef.of(hook)) for hook in of.hooks if is_task(hook)}
        return HookRun(
            id=secrets.token_hex(6), done=[key for key in run.done if key in standing | ran]
        )

    async def _advance(
        self, release: Release, run: HookRun, hook: Json, of: HookSet
    ) -> Obstacle | None:
        """Takes one hook as far as it goes now."""
        ref = ObjectRef.of(hook)
        if run.current != str(ref):
            run.current, run.deadline = str(ref), deadline_in(of.timeout)
            await self._store(release, _entry(ref, run))
        entry = by_identity(self._record.status).get(ref.identity) or _entry(ref, run)
        live = await self._start(hook, entry, of.masker)
        if live and is_of_run(live, entry):
            entry.uid, entry.outcome = (
                live["metadata"]["uid"],
                outcome_of(live) if is_task(live) else "Complete",
            )
        if entry.outcome == "Complete":
            run.done, run.current, run.deadline = [*run.done, str(ref)], None, None
        await self._store(release, entry)
        await let_jobs_go(self._kube, [live])
        if entry.outcome == "Complete":
            return None
        if obstacle := hook_obstacle(release, entry, live):
            return obstacle
        raise _HookFailed(f"{ref} {_problem(entry, live, of.timeout)}")

    async def _start(self, hook: Json, entry: RenderedResource, masker: Masker) -> Json | None:
        """The live object: this run's, an earlier one that is terminating, or none if it went."""
        marked = with_annotation(hook, HOOK_RUN_ANNOTATION, entry.render_digest or "")
        change = Change(marked, ObjectRef.of(hook))
        deadline = time.monotonic() + _CATCH_UP_SECONDS
        while True:
            try:
                return await self._create_once(change, entry)
            except Failure as failure:
                if failure.reason != Reason.OWNERSHIP_CONFLICT:
                    raise
                raise _HookFailed(failure.message) from None
            except KubeError as error:
                # The API server follows a hook's new CRD or role by a moment.
                if not isinstance(error, Conflict | KindNotServed) or time.monotonic() > deadline:
                    refusal = await refusal_of(self._kube, change, error, masker, [])
                    break
            await asyncio.sleep(0.1)
        raise refusal if refusal.outage else _HookFailed(refusal.message)

    async def _create_once(self, change: Change, entry: RenderedResource) -> Json | None:
        live = change.live = await self._kube.get_if_exists(change.ref)
        if entry.uid or (live and is_of_run(live, entry)):
            return live
        if live:
            await self._writer.require_ours_to_take(change, live)
            consent = _consent_to_replace(change.desired)
            if await self._is_replaced(change, live, consent):
                live = await drop_finalizers(self._kube, live, JOB_FINALIZER)
                with suppress(NotFound):
                    change.live = (
                        live if is_terminating(live) else await make_way(self._kube, live, consent)
                    )
                if change.live:
                    return change.live
        change.action = Action.UPDATE if change.live else Action.CREATE
        await self._writer.write(change)
        self._audit.note("started the hook", change.ref)
        return change.live

    async def _is_replaced(self, change: Change, live: Json, consent: Consent) -> bool:
        """If not, it is updated in place. A Job or Pod has to be replaced to run again."""
        if is_terminating(live):
            return True
        if is_task(live):
            objection = await objection_to_deleting(self._kube, live, consent)
            return not (objection and change.policy == "CreateOnly")
        is_kept = asks_to_be_kept(change.desired) or change.ref.group_kind == CRD
        return not is_kept and await self._may_go(live, consent)

    async def _may_go(self, live: Json, consent: Consent) -> bool:
        """False for what a prune would not delete either, such as a CRD or a kept object."""
        fate = await fate_of(self._record, live, {ObjectRef.of(live).identity})
        if fate not in (Fate.DELETE, Fate.TERMINATING):
            return False
        return not await objection_to_deleting(self._kube, live, consent)

    async def _tidy(self, run: HookRun) -> None:
        """Deletes by the policies `hook-succeeded` and `hook-failed`, the last hook first."""
        entries = {
            str(ObjectRef.of_entry(e)): e
            for e in self._record.status.rendered_resources or []
            if e.hook
        }
        ended = [(key, "hook-succeeded") for key in run.done]
        if run.current in entries:
            succeeded = entries[run.current].outcome == "Complete"
            ended.append((run.current, "hook-succeeded" if succeeded else "hook-failed"))
        gone = set()
        for key, policy in reversed(ended):
            if entry := entries.get(key):
                with failing_as(Reason.APPLY_FAILED, f"can't delete the hook {key}"):
                    if await self._delete_by(policy, entry):
                        gone.add(ObjectRef.of_entry(entry).identity)
        if gone:
            report = self._record.new_report()
            report.inventory.settle(gone, {})
            await self._record.write(report)

    async def _delete_by(self, policy: str, entry: RenderedResource) -> bool:
        """Whether the object is gone."""
        ref = ObjectRef.of_entry(entry)
        for _ in range(_CONFLICT_ATTEMPTS):
            live = await self._kube.find(ref)
            if live is None or not is_owned(live, self._record.subject, entry.uid):
                return True
            # If the run could not even write the hook, what is there is an earlier run's data.
            consent = Consent.MANIFEST if is_of_run(live, entry) else Consent.NONE
            if not (states_delete_policy(live, policy) and await self._may_go(live, consent)):
                return False
            with suppress(Conflict, NotFound):
                left = await make_way(
                    self._kube, await drop_finalizers(self._kube, live, JOB_FINALIZER), consent
                )
                self._audit.note("deleted", ref)
                return left is None
        raise Conflict(f"{ref} keeps changing")

    async def _store(self, release: Release, entry: RenderedResource | None = None) -> None:
        report = self._record.new_report()
        report.status.release = release
        if entry:
            report.inventory.replace(entry)
        with failing_as(Reason.APPLY_FAILED, "can't record a hook in the instance"):
            await self._record.write(report)


def _entry(ref: ObjectRef, run: HookRun) -> RenderedResource:
    return entry_for(ref, None).model_copy(update={"hook": True, "render_digest": run.id})


def _consent_to_replace(hook: Json) -> Consent:
    is_stated = states_delete_policy(hook, "before-hook-creation") or allows_deletion(hook)
    return Consent.MANIFEST if is_stated else Consent.NONE


def _problem(entry: RenderedResource, live: Json | None, timeout: str) -> str:
    if entry.outcome:
        reason = live and condition_of(live, "Failed", "reason")
        return f"has failed ({reason})" if reason else "has failed"
    if live is None or (is_terminating(live) and is_of_run(live, entry)):
        return "was deleted before it had ended"
    return (
        f"has not ended within {timeout}"
        if is_of_run(live, entry)
        else "is still terminating from its last run"
    )
