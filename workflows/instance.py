"""The life of one TemplateInstance.

Recorded histories must keep replaying: put any change to the order or number of activities,
timers or search attribute updates behind `workflow.patched`.
"""

from dataclasses import dataclass, field, replace
from functools import partial

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from activities.contracts import (
        APPLY,
        OBSERVE,
        RENDER,
        Observation,
        ObserveRequest,
        Outcome,
        PassRequest,
        Subject,
        Verdict,
        Watches,
        WatchState,
    )
    from workflows import steps
    from workflows.agenda import RECHECK_SECONDS, Agenda
    from workflows.cleanup import Cleanup
    from workflows.display import Display, Stage
    from workflows.signals import CURRENT_STEP, LOOK_AGAIN, Cause, Nudge

INSTANCE_WORKFLOW = "TemplateInstance"

# By then, a step of an earlier workflow that was terminated or lost has stopped writing.
_PREDECESSOR_SECONDS = 10


@dataclass
class InstanceState:
    """Carried across continue-as-new. Losing it loses nothing: Kubernetes holds the truth."""

    subject: Subject
    agenda: Agenda = field(default_factory=Agenda)
    watches: Watches = field(default_factory=Watches)
    indexed: bool = False
    last: Outcome | None = None
    sole_writer_at: float = 0
    outputs_pending: bool = False
    abandoned: tuple[str, ...] = ()


@workflow.defn(name=INSTANCE_WORKFLOW)
class InstanceWorkflow:
    @workflow.init
    def __init__(self, state: InstanceState) -> None:
        self._state = state
        self._agenda = state.agenda
        self._cleanup = Cleanup(state.subject)
        self._display = Display(state.subject)
        self._over = False

    @workflow.run
    async def run(self, state: InstanceState) -> None:
        while not self._over:
            now = await self._wait_for_work()
            if steps.history_is_long():
                await self._continue_as_new()
            elif self._cleanup.has_news:
                await self._cleanup.take_news()
                self._after_cleanup()
            elif self._agenda.pass_is_due(now):
                await self._pass(now)
            else:
                await self._observe(now)
        self._display.ended()

    async def _pass(self, now: float) -> None:
        await self._cleanup.stop()  # A blocked orphan may be back in the render.
        for_drift = self._agenda.begin_pass(now)
        outcome = await self._render_and_apply()
        self._plan_next(outcome, for_drift)
        match outcome.verdict:
            case Verdict.APPLIED if outcome.orphans:
                self._display.working("Deleting orphans")
                await self._cleanup.prune(outcome.orphans, outcome.applied)
                self._after_cleanup()
            case Verdict.DELETING:
                await self._finalize()
            case Verdict.GONE if self._state.abandoned:
                await self._finalize()
            case Verdict.GONE:
                self._over = True

    async def _render_and_apply(self) -> Outcome:
        request = PassRequest(self._state.subject, self._state.watches, self._agenda.contested)
        try:
            outcome = await steps.run(RENDER, request, self._display.working("Render the Template"))
            self._note_predecessor(outcome)
            if outcome.verdict != Verdict.RENDERED:
                return outcome
            summary = self._display.working(f"Validate and apply the objects ({outcome.size})")
            request = replace(request, render_key=outcome.render_key)
            return await steps.run(APPLY, request, summary, outcome.size)
        except steps.StepFailed as error:
            return Outcome(Verdict.FAILED, reason="Outage", message=str(error))

    async def _observe(self, now: float) -> None:
        state, agenda = self._state, self._agenda
        sourced = state.last.sourced if agenda.begin_observation(now) and state.last else ""
        request = ObserveRequest(
            state.subject, state.watches, agenda.contested, self._cleanup.orphans, sourced
        )
        summary = self._display.working("Read outputs and health")
        try:
            seen = await steps.run(OBSERVE, request, summary)
        except steps.StepFailed:
            seen = Observation(sources_changed=bool(sourced), outputs_pending=True)
            agenda.stop_polling()
        self._plan_polling(seen.outputs_pending)
        if seen.sources_changed or (seen.pass_needed and self._cleanup.finalizing):
            self._agenda.pass_by(now)
        elif seen.pass_needed and not self._agenda.failures:
            self._agenda.drifted(workflow.time())
        elif seen.orphan_gone:
            await self._cleanup.hurry()
            self._after_cleanup()

    async def _finalize(self) -> None:
        if (wait := self._state.sole_writer_at - workflow.time()) > 0:
            await workflow.sleep(wait, summary="Let an earlier workflow's last step end")
        self._display.working("Deleting all objects")
        await self._cleanup.finalize(
            self._state.last.size if self._state.last else 0, self._state.abandoned
        )
        self._after_cleanup()

    @workflow.signal(name=LOOK_AGAIN)
    def look_again(self, nudge: Nudge) -> None:
        self._state.watches, self._state.indexed = nudge.watches, nudge.indexed
        self._state.abandoned = nudge.abandoned or self._state.abandoned
        self._agenda.nudge(nudge.cause, workflow.time())

    @workflow.query(name=CURRENT_STEP)
    def current_step(self) -> str:
        return self._display.step

    def _after_cleanup(self) -> None:
        if self._cleanup.running:
            return
        self._over = self._cleanup.finalizing
        if self._cleanup.outdated or (self._state.last and self._state.last.freezes):
            self._agenda.pass_by(workflow.time())

    def _note_predecessor(self, outcome: Outcome) -> None:
        if self._state.sole_writer_at == 0:
            overlap = _PREDECESSOR_SECONDS if outcome.inherited else 0
            self._state.sole_writer_at = workflow.info().workflow_start_time.timestamp() + overlap

    def _plan_next(self, outcome: Outcome, for_drift: bool) -> None:
        state, agenda, now = self._state, self._agenda, workflow.time()
        if outcome.verdict in (Verdict.DELETING, Verdict.GONE):
            return
        state.last = replace(outcome, orphans=())
        if outcome.verdict == Verdict.FAILED:
            agenda.pass_failed(now, lasting=outcome.lasting)
        else:
            agenda.pass_succeeded(now, repaired=outcome.written if for_drift else "")
        if outcome.verdict == Verdict.APPLIED:
            self._plan_polling(outcome.outputs_pending)
        else:
            agenda.nudge(Cause.STATUS, now)
        blind = state.watches.unwatched or state.watches.sources == WatchState.INACTIVE
        if outcome.verdict != Verdict.HELD and (outcome.recheck or blind):
            agenda.pass_by(now + RECHECK_SECONDS)
        if outcome.verdict == Verdict.APPLIED and now < state.sole_writer_at:
            agenda.pass_by(state.sole_writer_at)  # Mends whatever a predecessor still wrote.

    def _plan_polling(self, outputs_pending: bool) -> None:
        self._state.outputs_pending = outputs_pending
        if outputs_pending or self._state.watches.unwatched:
            self._agenda.keep_polling(workflow.time(), watched=not self._state.watches.unwatched)
        else:
            self._agenda.stop_polling()

    async def _wait_for_work(self) -> float:
        """Returns the time by which work is due."""
        while not self._cleanup.has_news:
            due = self._agenda.next_at
            if due is not None and due <= workflow.time():
                break
            self._show_waiting(due)
            try:
                await workflow.wait_condition(
                    partial(self._has_changed, due),
                    timeout=None if due is None else max(due - workflow.time(), 0.001),
                    timeout_summary="Wait for the next look",
                )
            except TimeoutError:
                return max(due or 0, workflow.time())
        return workflow.time()

    def _has_changed(self, due: float | None) -> bool:
        return self._agenda.next_at != due or self._cleanup.has_news

    def _show_waiting(self, due: float | None) -> None:
        state, leftovers = self._state, self._cleanup.leftovers
        failure = state.last if self._agenda.failures and not self._cleanup.running else None
        what = "all objects" if self._cleanup.finalizing else "orphans"
        if any(leftover.blocked for leftover in leftovers):
            stage, step = Stage.BLOCKED, f"Blocked while deleting {what}"
        elif self._cleanup.running:
            stage, step = Stage.CLEANING, f"Deleting {what}"
        elif failure:
            stage, step = Stage.FAILING, f"Waiting to retry after attempt {self._agenda.failures}"
        elif state.outputs_pending:
            stage, step = Stage.POLLING, "Polling for outputs"
        else:
            stage, step = Stage.ACTIVE, "Waiting for changes"
        problem = f"{failure.reason}: {failure.message}" if failure else ""
        self._display.waiting(step, problem, leftovers, due)
        if state.indexed:
            self._display.index(stage, state.last.template if state.last else "")

    async def _continue_as_new(self) -> None:
        """Signals only write to the state, so none is lost, even while the cleanup stops."""
        if self._cleanup.running:
            await self._cleanup.stop()
            self._agenda.pass_by(0)
        self._display.ended()
        workflow.continue_as_new(self._state)
