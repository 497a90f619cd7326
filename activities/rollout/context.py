"""Keeps one step's view of a rollout current by watches, and does all writes for it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta

from temporalio import activity
from temporalio.service import RPCError

from activities.report.template import TemplateRecord
from activities.rollout.clock import Clock
from activities.rollout.course import Course
from activities.rollout.member import Member
from activities.rollout.watches import FleetWatches
from activities.runtime.concurrency import each
from activities.runtime.contracts import SHOW, RolloutView, Task, rollout_workflow_id
from activities.runtime.failure import SubjectGone, failing_as
from activities.runtime.toolbox import Toolbox
from activities.store.ledger import Ledger, LedgerStore, Progress
from crds.base import Json
from crds.conditions import Reason
from crds.names import TURN_ANNOTATION
from crds.refs import ObjectRef, Subject
from crds.rollout import (
    RevisionStatus,
    Rollout,
    RolloutStatus,
    content_digest,
    content_in,
    is_retry_asked,
)
from kube.errors import Conflict, NotFound, Rejected
from objects.freezing import freezes, sync_mode_of
from objects.ownership import annotations_of

_SHORTEST_TICK = 0.1
_LONGEST_TICK = 0.5
_INSTANCES_JUDGED_A_SECOND = 2000
_VIEWS_SHOWN = 40  # One step shows at most this many, as each is a few events in the history.
_SECONDS_BETWEEN_VIEWS = 2


class RolloutContext:
    """Its methods raise SubjectGone, Superseded and KubeError."""

    def __init__(
        self, tools: Toolbox, record: TemplateRecord, store: LedgerStore, ledger: Ledger
    ) -> None:
        self.tools = tools
        self.record = record
        self.ledger = ledger
        self.watches = FleetWatches(tools.kube, record.raw)
        self.members = self.watches.members
        self._store = store
        self._edits = _edits_of(record.raw)
        self._clock = Clock()
        self._told: dict[str, tuple[str, Member]] = {}
        self._saved_task = self.progress.task
        self._saved_status = self.progress.status.model_copy(deep=True)
        self._shown: list[RolloutView] = []
        self._shown_at = 0.0

    @property
    def progress(self) -> Progress:
        assert self.ledger.progress is not None
        return self.ledger.progress

    @property
    def rollout(self) -> Rollout:
        with failing_as(Reason.VALIDATION_FAILED, "spec.rollout"):
            return Rollout.model_validate(self.record.raw["spec"]["rollout"])

    @property
    def freezes(self) -> bool:
        return freezes(sync_mode_of(self.record.raw))

    @property
    def is_outdated(self) -> bool:
        """The Template has moved on from the revision, or from this try at it."""
        spec = self.record.raw["spec"]
        digest = self.ledger.record(self.progress.revision).digest
        if is_retry_asked(self.record.raw, self.progress.id, self.progress.status.phase):
            return True
        return "rollout" not in spec or content_digest(content_in(spec)) != digest

    @property
    def course(self) -> Course:
        freezes, requests = self.freezes, annotations_of(self.record.raw)
        fleet = {k: m for k, m in self.members.items() if m.is_reachable(freezes=freezes)}
        return Course(self.ledger, self.rollout, requests, fleet, self._clock)

    async def wait_for_news(self) -> None:
        """Waits until a watch has news, or a timer may have run out."""
        await asyncio.sleep(max(len(self.members) / _INSTANCES_JUDGED_A_SECOND, _SHORTEST_TICK))
        while not await self.watches.wait(_LONGEST_TICK) and not self._clock.is_needed:
            pass
        await self._clock.look(self.tools)
        if (seen := self.watches.template) is None:
            raise SubjectGone
        # Read afresh, since our own write of the status may be newer than what the watch has seen.
        if _edits_of(seen) != self._edits:
            self.record = await TemplateRecord.load(self.tools.kube, self.record.subject)
            self._edits = _edits_of(seen)

    async def commit(self) -> None:
        """The ledger goes first: an instance that is told of its turn must find it there."""
        progress, status = self.progress, self.progress.status
        if progress.task != self._saved_task:
            self._saved_task, self._saved_status = progress.task, status.model_copy(deep=True)
        # Counts change far more often than decisions, and can be worked out again.
        progress.status = self._saved_status
        try:
            await self._store.save(self.ledger)
        finally:
            progress.status = status
        await self.record.write_rollout(self._status(), self.ledger.revision_key)
        if self.is_outdated:  # The write has read the Template again.
            return
        await each(list(self.course.turns_due().items()), self._tell)

    def view(self) -> RolloutView:
        status = self._status()
        return RolloutView(
            self.progress.task,
            status.phase,
            status.revision,
            status.stable_revision,
            status.stage or "",
            status.message,
            tuple((stage.name, stage.updated, stage.total) for stage in status.stages),
            tuple((each.instance, f"{each.reason}: {each.message}") for each in status.failures),
        )

    async def show(self) -> None:
        """Brings Temporal's UI up to date while the step runs, less often the longer it does."""
        view, count = self.view(), len(self._shown)
        last = self._shown[-1] if self._shown else None
        is_news = last is None or (view.phase, view.failures) != (last.phase, last.failures)
        is_due = time.monotonic() - self._shown_at > _SECONDS_BETWEEN_VIEWS * 1.25**count
        if view != last and (is_news or is_due) and count < _VIEWS_SHOWN:
            self._shown.append(view)
            self._shown_at = time.monotonic()
            workflow = activity.client().get_workflow_handle(
                rollout_workflow_id(self.record.subject)
            )
            with suppress(RPCError):
                await workflow.signal(SHOW, view, rpc_timeout=timedelta(seconds=2))

    def _status(self) -> RolloutStatus:
        ledger, progress = self.ledger, self.progress
        facts = {
            "id": progress.id,
            "observed_generation": self.record.generation,
            "revision": progress.revision,
            "stable_revision": ledger.stable,
            "history": [RevisionStatus(**each.model_dump()) for each in ledger.revisions],
            "workflow_id": rollout_workflow_id(self.record.subject),
        }
        return progress.status.model_copy(update=facts)

    async def _tell(self, due: tuple[str, str]) -> None:
        key, turn = due
        member = self.members.get(key)
        # The watch lags behind our own write.
        if member is None or member.turn == turn or self._told.get(key) == (turn, member):
            return
        subject = member.subject
        patch = {"metadata": {"uid": subject.uid, "annotations": {TURN_ANNOTATION: turn}}}
        # One that refuses the annotation misses its deadline, and is named then.
        with suppress(NotFound, Conflict, Rejected):
            await self.tools.kube.merge(ObjectRef.instance(subject.namespace, subject.name), patch)
        self._told[key] = turn, member


def _edits_of(template: Json) -> object:
    return template["metadata"]["generation"], annotations_of(template)


async def run_step(
    tools: Toolbox, template: Subject, task: Task, work: Callable[[RolloutContext], Awaitable[None]]
) -> RolloutView:
    """Does the work if `task` is the one that is due. The result names the next."""
    try:
        record = await TemplateRecord.load(tools.kube, template)
        store = LedgerStore(tools, template)
        ledger = await store.load()
        if ledger is None or ledger.progress is None or not ledger.revision_key:
            return RolloutView(Task.BEGIN)
        context = RolloutContext(tools, record, store, ledger)
        if context.is_outdated:
            return RolloutView(Task.BEGIN)
        if ledger.progress.task == task:
            async with context.watches.running():
                await work(context)
        else:  # An earlier attempt may have ended between the ledger and the status.
            await context.commit()
        return RolloutView(Task.BEGIN) if context.is_outdated else context.view()
    except SubjectGone:
        return RolloutView()
    except Rejected as error:
        await report_refusal(tools, template, error)
        raise


async def report_refusal(tools: Toolbox, template: Subject, error: Rejected) -> None:
    """The step is retried without end, so its obstacle has to show."""
    with suppress(SubjectGone):
        record = await TemplateRecord.load(tools.kube, template)
        await record.report_on_rollout(f"The rollout can't go on: {error}")
