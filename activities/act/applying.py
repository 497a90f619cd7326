"""Carries out the plan of a pass, batch by batch. The intent and the render are stored first."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

from activities.act.attempt import Attempt
from activities.act.hooks import Hooks, HookSet
from activities.act.saving import Saver
from activities.act.writer import Writer
from activities.plan.decisions import Create, Decision
from activities.plan.planner import Plan, Planner
from activities.read.basis import still_holds
from activities.read.snapshot import Snapshot
from activities.report.outcomes import Outcome, Outcomes
from activities.report.passes import HookProgress, Intent, PassWrites
from activities.runtime.contracts.instances import Obstacle
from activities.runtime.failure import Failure, Superseded, failing_as, outage_has_lasted
from crds.conditions import Reason
from crds.names import APPLIED_AS_ANNOTATION
from objects.first_kinds import MOST_KINDS, first_kinds_annotation
from objects.jobs import has_ttl
from objects.ownership import labels_of

_CATCH_UP_SECONDS = 3.0
_MOST_UNLISTED = 50


class Applying:
    """Its methods raise Failure."""

    def __init__(self, attempt: Attempt, snapshot: Snapshot, planner: Planner) -> None:
        self._attempt = attempt
        self._snapshot = snapshot
        self._planner = planner
        self._writer = Writer(attempt, planner.decider)
        self._saver = Saver(attempt.tools, snapshot)

    @property
    def plan(self) -> Plan:
        return self._planner.plan

    @property
    def outcomes(self) -> Outcomes:
        in_order = map(self._writer.outcomes.get, self.plan.by_identity)
        return Outcomes(list(filter(None, in_order)), self._attempt.id, self._saver.is_saved)

    async def run_pre_hooks(self) -> Obstacle | None:
        """As under Helm, only the shared objects are written before them."""
        snapshot, known = self._snapshot, self._snapshot.instance.status.release
        due = snapshot.helm_release.release if snapshot.helm_release else None
        if due is None or not ((due.pending and snapshot.render.hooks) or (known and known.run)):
            return None
        await self._write([each for each in self.plan.decisions if each.wanted.is_shared])
        begun = due.model_copy(update={"pending": self.plan.events_due(snapshot)})
        begun.has_delete_hooks = known.has_delete_hooks if known else None
        await Hooks(self._attempt).begin(begun)
        return await Hooks(self._attempt).run("pre", HookSet.of(snapshot))

    async def resume_post_hooks(self) -> Obstacle | None:
        """Once they have begun, no object is written until they have ended or are tried again."""
        stored = self._attempt.instance.status.release
        if stored is None or stored.run is None:
            return None
        is_retry = stored.run.failure and stored.run.inputs != self._snapshot.basis.own_digest
        return None if is_retry else await self.run_post_hooks()

    async def write_up_to(self, wave: int) -> list[Outcome]:
        plan = await self._decide_once_caught_up(wave)
        while prerequisites := plan.prerequisites(wave, self._writer.done):
            await self._write(prerequisites)
            plan = await self._decide_once_caught_up(wave)
        await self._write(batch := plan.up_to(wave))
        return [self._writer.outcomes[decision.key] for decision in batch]

    async def run_post_hooks(self) -> Obstacle | None:
        snapshot, stored = self._snapshot, self._attempt.instance.status.release
        if not (snapshot.helm_release and snapshot.render.hooks and stored and stored.pending):
            return None
        ended = snapshot.helm_release.finished(snapshot.render.hooks)
        due = stored.model_copy(update={"has_delete_hooks": ended.has_delete_hooks})
        await self._attempt.publish(HookProgress(due))
        return await Hooks(self._attempt).run("post", HookSet.of(snapshot))

    async def _write(self, batch: Sequence[Decision]) -> None:
        """`batch` may include decisions that have been carried out already."""
        attempt, plan, done = self._attempt, self.plan, self._writer.done
        due = [each for each in batch if each.key not in done]
        is_all, is_writing = len(batch) == len(plan.decisions), any(each.writes for each in due)
        with failing_as(Reason.APPLY_FAILED, "can't record the objects in the instance"):
            if not (is_all and await self._record_only_kinds(batch)):
                await attempt.record.add_finalizer()
                writes = PassWrites(self._snapshot, plan.search, self.outcomes, is_writing)
                await attempt.publish(writes, Intent(due, attempt.id))
        if is_writing and not attempt.summary:
            await self._require_current_inputs()
        before = self._saver.written_before(batch)
        await self._saver.save(before, batch, is_all=is_all)
        if failure := await self._writer.write_all(due):
            written = [each for each in batch if self._writer.outcomes[each.key].is_done]
            await self._saver.save(before, written, is_all=False)
            raise failure

    async def _record_only_kinds(self, batch: Sequence[Decision]) -> bool:
        """Records only the kinds, with the finalizer, if a search by label would tell the rest.

        That saves a new instance one write of its status.
        """
        gvks, snapshot = {each.wanted.ref.gvk for each in batch}, self._snapshot
        is_plain = (
            self._attempt.instance.status.tracked_gvks is None
            and not (snapshot.has_sources or snapshot.on_trial)
            and len(batch) <= _MOST_UNLISTED
            and 0 < len(gvks) <= MOST_KINDS
            and all(isinstance(each, Create) for each in batch)
            and not any(each.wanted.is_shared or has_ttl(each.wanted.manifest) for each in batch)
        )
        kinds = first_kinds_annotation(self._attempt.record.subject.uid, gvks)
        applied_as = {APPLIED_AS_ANNOTATION: snapshot.applied_as.text}
        return is_plain and await self._attempt.record.add_finalizer(kinds | applied_as)

    async def _require_current_inputs(self) -> None:
        """A successor leaves no trace in the status if a label or a source was changed back.

        The last attempt goes on regardless, so that a restless source can't starve the apply.
        """
        snapshot, latest = self._snapshot, self._attempt.instance
        is_relabelled = labels_of(latest.raw) != labels_of(snapshot.instance.raw)
        may_differ = (snapshot.has_sources or is_relabelled) and not outage_has_lasted()
        if may_differ and not await still_holds(self._attempt.tools, latest, snapshot.basis.digest):
            raise Superseded("an input changed before the first write")

    async def _decide_once_caught_up(self, wave: int) -> Plan:
        """The API server's discovery, schemas, RBAC and admission follow a write by a moment."""
        deadline = time.monotonic() + _CATCH_UP_SECONDS
        while time.monotonic() < deadline:
            with suppress(Failure):
                return await self._planner.decide(wave, self._writer.done)
            await asyncio.sleep(0.2)
        return await self._planner.decide(wave, self._writer.done)
