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
from typing import Self

from activities.act.attempt import Attempt
from activities.act.gate import make_way
from activities.act.marks import drop_finalizers, let_jobs_go
from activities.act.writer import Writer
from activities.plan.consent import Consent, objection_to_deleting
from activities.plan.decider import Decider
from activities.plan.decisions import Refuse, Wanted
from activities.plan.fates import Fate, fate_of
from activities.plan.stray_fields import stray_fields_message
from activities.read.snapshot import Snapshot
from activities.read.waits import deadline_in, hook_obstacle
from activities.report.passes import HookProgress
from activities.runtime.contracts.instances import Obstacle
from activities.runtime.failure import Failure, failing_as, masked
from activities.store.inventory import entry_for, is_of_run
from activities.store.record import CONFLICT_ATTEMPTS
from crds.base import Json
from crds.conditions import Reason
from crds.instance import HookRun, Release, RenderedResource
from crds.names import HOOK_RUN_ANNOTATION, JOB_FINALIZER
from crds.refs import CRD, ObjectRef
from kube.errors import Conflict, KindNotServed, KubeError, NotFound, UnknownFields
from objects.health import condition_of
from objects.jobs import is_task, outcome_of
from objects.ownership import allows_deletion, asks_to_be_kept, is_terminating, with_annotation
from rendering.hooks import hooks_for, states_delete_policy
from rendering.masking import Masker, plain_text

_CATCH_UP_SECONDS = 3.0
_CATCHING_UP = (Conflict, KindNotServed, UnknownFields)
_WAY_OUT = "It is tried again on a new input, or on template-operator reconcile."


@dataclass(frozen=True)
class HookSet:
    hooks: Sequence[Json]
    timeout: str
    masker: Masker
    inputs: str
    """A hook that has failed is tried again when this digest changes."""
    drops_stray_fields: bool

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        assert snapshot.template.spec.helm is not None
        timeout = snapshot.template.spec.helm.hook_timeout
        render, inputs = snapshot.render, snapshot.basis.own_digest
        return cls(render.hooks, timeout, snapshot.masker, inputs, render.drops_stray_fields)


class _HookFailed(Exception):
    pass


class Hooks:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt

    async def begin(self, release: Release) -> None:
        """Records a new Helm release, after clearing away what the last one's hooks have left."""
        known = self._attempt.instance.status.release
        if known and known.run and not release.run:
            await self._tidy(known, known.run)
        await self._store(HookProgress(release))

    async def run(self, phase: str, of: HookSet) -> Obstacle | None:
        """Runs the `pre` or `post` hooks that are due, and returns None once all have succeeded.

        Raises Failure.
        """
        known = self._attempt.instance.status.release
        if known is None or not known.pending or not known.pending[0].startswith(phase):
            return None
        run = await self._run_for(known, of)
        release = known.model_copy(update={"run": run})
        for hook in hooks_for(release.pending[0], of.hooks):
            if str(ObjectRef.of(hook)) in run.done:
                continue
            try:
                if obstacle := await self._advance(release, run, hook, of):
                    return obstacle
            except _HookFailed as failed:
                message = f"The {release.pending[0]} hook {failed}. {_WAY_OUT}"
                run.failure, run.inputs, run.deadline = plain_text(message), of.inputs, None
                await self._store(HookProgress(release))
                await self._tidy(release, run)
                raise Failure(Reason.HOOK_FAILED, run.failure) from None
        await self._tidy(release, run)
        if release.pending == ["post-delete"]:
            release.has_delete_hooks = None
        release.pending, release.run = release.pending[1:], None
        await self._store(HookProgress(release))
        return None

    async def _run_for(self, release: Release, of: HookSet) -> HookRun:
        run = release.run
        if run is None or run.failure is None:
            return run.model_copy() if run else HookRun(id=secrets.token_hex(6))
        await self._tidy(release, run)
        if run.inputs == of.inputs:
            raise Failure(Reason.HOOK_FAILED, run.failure)
        # What has run does not run again, but what it needed is put back.
        over = {str(entry.ref) for entry in self._attempt.instance.inventory.entries}
        over |= {str(ObjectRef.of(hook)) for hook in of.hooks if is_task(hook)}
        return HookRun(id=secrets.token_hex(6), done=[key for key in run.done if key in over])

    async def _advance(
        self, release: Release, run: HookRun, hook: Json, of: HookSet
    ) -> Obstacle | None:
        """Takes one hook as far as it goes now."""
        ref = ObjectRef.of(hook)
        entry = entry_for(ref, None).model_copy(update={"hook": True, "render_digest": run.id})
        if run.current != str(ref):
            run.current, run.deadline = str(ref), deadline_in(of.timeout)
            await self._store(HookProgress(release, entry))
        entry = (self._attempt.instance.inventory.get(ref) or entry).model_copy()
        live = await self._start(hook, entry, of)
        if live and is_of_run(live, entry):
            entry.uid = live["metadata"]["uid"]
            entry.outcome = outcome_of(live) if is_task(live) else "Complete"
        if entry.outcome == "Complete":
            run.done, run.current, run.deadline = [*run.done, str(ref)], None, None
        await self._store(HookProgress(release, entry))
        await let_jobs_go(self._attempt.target, [live])
        if entry.outcome == "Complete":
            return None
        if obstacle := hook_obstacle(release, entry, live):
            return obstacle
        raise _HookFailed(f"{ref} {_problem(entry, live, of.timeout)}")

    async def _start(self, hook: Json, entry: RenderedResource, of: HookSet) -> Json | None:
        """Returns this run's object, an earlier one that is terminating, or None if it has gone."""
        marked = with_annotation(hook, HOOK_RUN_ANNOTATION, entry.render_digest or "")
        wanted, target = Wanted(marked, entry.ref), self._attempt.target
        decider = Decider(target, of.masker, drops_stray_fields=of.drops_stray_fields)
        live, deadline = None, time.monotonic() + _CATCH_UP_SECONDS
        while True:
            try:
                live = await self._attempt.target.kube.get_if_exists(entry.ref)
                if entry.uid or (live and is_of_run(live, entry)):
                    return live
                return await self._write(decider, wanted, live)
            except KubeError as error:
                if mended := await decider.mended(wanted, error):
                    wanted, said = mended, await masked(stray_fields_message([mended]), of.masker)
                    await self._attempt.announce(Reason.UNKNOWN_FIELDS, said, warning=True)
                    continue
                # The API server follows a hook's new CRD or role by a moment.
                if not isinstance(error, _CATCHING_UP) or time.monotonic() > deadline:
                    failure = (await decider.refuse(wanted, live, error)).failure
                    break
            await asyncio.sleep(0.1)
        raise failure if failure.outage else _HookFailed(failure.message)

    async def _write(self, decider: Decider, wanted: Wanted, live: Json | None) -> Json | None:
        target, consent = decider.target, _consent_to_replace(wanted.manifest)
        if live and (conflict := await target.objection_to_taking(live)):
            raise _HookFailed(conflict)
        if live and await self._is_replaced(wanted, live, consent):
            live = await drop_finalizers(target, live, JOB_FINALIZER)
            try:
                if not is_terminating(live):
                    live = await make_way(self._attempt, live, consent)
            except NotFound:
                live = None
            if live:
                return live
        decision = await decider.without_dry_run(wanted, live)
        if isinstance(left := await Writer(self._attempt, decider).write(decision), Refuse):
            raise left.failure
        self._attempt.note("started the hook", wanted.ref)
        return left.live

    async def _is_replaced(self, wanted: Wanted, live: Json, consent: Consent) -> bool:
        """A hook that is not replaced is updated in place. A Job or Pod must be, to run again."""
        if is_terminating(live):
            return True
        if is_task(live):
            objection = await objection_to_deleting(self._attempt.target, live, consent)
            return not (objection and wanted.policy == "CreateOnly")
        is_kept = asks_to_be_kept(wanted.manifest) or wanted.ref.group_kind == CRD
        return not is_kept and await self._may_go(live, consent)

    async def _may_go(self, live: Json, consent: Consent) -> bool:
        """What a prune would not delete may not go, such as a CRD or a kept object."""
        fate = await fate_of(self._attempt.target, live, {ObjectRef.of(live).identity})
        if fate not in (Fate.DELETE, Fate.TERMINATING):
            return False
        return not await objection_to_deleting(self._attempt.target, live, consent)

    async def _tidy(self, release: Release, run: HookRun) -> None:
        """Deletes by the policies `hook-succeeded` and `hook-failed`, the last hook first."""
        entries = {str(e.ref): e for e in self._attempt.instance.inventory.entries if e.hook}
        ended = [(key, "hook-succeeded") for key in run.done]
        if run.current in entries:
            succeeded = entries[run.current].outcome == "Complete"
            ended.append((run.current, "hook-succeeded" if succeeded else "hook-failed"))
        gone = []
        for key, policy in reversed(ended):
            with failing_as(Reason.APPLY_FAILED, f"can't delete the hook {key}"):
                if key in entries and await self._delete_by(policy, entries[key]):
                    gone.append(entries[key].ref)
        if gone:
            await self._store(HookProgress(release, deleted=gone))

    async def _delete_by(self, policy: str, entry: RenderedResource) -> bool:
        """Returns whether the object is gone."""
        target = self._attempt.target
        for _ in range(CONFLICT_ATTEMPTS):
            live = await target.kube.find(entry.ref)
            if live is None or not target.owns(live):
                return True
            # If the run could not even write the hook, what is there is an earlier run's data.
            consent = Consent.MANIFEST if is_of_run(live, entry) else Consent.NONE
            if not (states_delete_policy(live, policy) and await self._may_go(live, consent)):
                return False
            with suppress(Conflict, NotFound):
                live = await drop_finalizers(target, live, JOB_FINALIZER)
                left = await make_way(self._attempt, live, consent)
                self._attempt.note("deleted", entry.ref)
                return left is None
        raise Conflict(f"{entry.ref} keeps changing")

    async def _store(self, progress: HookProgress) -> None:
        with failing_as(Reason.APPLY_FAILED, "can't record a hook in the instance"):
            await self._attempt.publish(progress)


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
