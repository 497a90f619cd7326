"""Runs the rollout of a Template or set. It decides on each report, and awaits the next or a timer.

The rules are in `rollouts/`, and run in a step. The ledger is in Kubernetes, so a run may begin
at any point. The rule for recorded histories in `workflows/instance.py` holds here too.
"""

from contextlib import suppress
from typing import TypeVar

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from activities.runtime.contracts.rollouts import (
        ADVANCE_ROLLOUT,
        ASK_FOR_REPORT,
        MEASURE,
        PREFLIGHT,
        AdvanceRequest,
        MeasureRequest,
        PreflightRequest,
        RolloutRequest,
        RolloutView,
    )
    from crds.names import TEMPLATE_KIND
    from crds.refs import Subject
    from rollouts.events import Event, Reported
    from workflows import steps
    from workflows.markdown import as_text
    from workflows.schedule import Backoff
    from workflows.signals import CURRENT_STEP, REPORT, PackedReport

ROLLOUT_WORKFLOW = "StagedRollout"
REPLACED_WORKFLOWS = ("Rollout",)
"""A run of these types of earlier versions is ended, and one of today's goes on from the ledger."""

_RETRY = Backoff(1, 15)
_OUTAGE_SECONDS = 8
_MEMBERS_PER_OBJECT = 10  # A decision on this many costs about as much as applying one object.
_BAR = 20

EventT = TypeVar("EventT", bound=Event)


@workflow.defn(name=ROLLOUT_WORKFLOW)
class RolloutWorkflow:
    @workflow.init
    def __init__(
        self, subject: Subject, was_held_up: bool = False, kind: str = TEMPLATE_KIND
    ) -> None:
        self._subject, self._kind = subject, kind
        self._report: PackedReport | None = None
        self._is_report_new = False
        self._was_held_up = was_held_up
        self._failures = 0
        self._view = RolloutView(ask_in=0)
        self._step = "Starting"

    @workflow.run
    async def run(
        self, subject: Subject, was_held_up: bool = False, kind: str = TEMPLATE_KIND
    ) -> str:
        while not self._view.is_over or self._is_report_new:
            # The next run asks for a report, so none is lost.
            if steps.history_is_long():
                workflow.continue_as_new(args=[subject, self._was_held_up, kind])
            try:
                if event := await self._next_event():
                    await self._decide(event)
            except steps.StepFailed:
                self._view = RolloutView(ask_in=_RETRY.delay(self._failures))
                self._failures, self._was_held_up = self._failures + 1, True
        return self._view.phase

    @workflow.signal(name=REPORT)
    def report(self, report: PackedReport) -> None:
        """Each report is complete, so it takes the place of one that has not been used yet."""
        self._report, self._is_report_new = report, True

    @workflow.query(name=CURRENT_STEP)
    def current_step(self) -> str:
        return self._step

    async def _next_event(self) -> Event | None:
        subject, kind = self._subject, self._kind
        if batch := self._view.batch:
            self._step = f"Preflight: dry-run revision {batch.revision}"
            request = PreflightRequest(subject, batch, kind)
            return await self._result_of(steps.start(PREFLIGHT, request, self._step))
        if measure := self._view.measure:
            self._step = f"Measure stage {self._view.stage}"
            measuring = steps.start(MEASURE, MeasureRequest(subject, measure, kind), self._step)
            return await self._result_of(measuring)
        return await self._next_report()

    async def _next_report(self) -> Event | None:
        """Waits for a report, and asks for one when a soak, a deadline or a closed window ends."""
        self._step = "Waiting for a report"
        seconds = self._view.ask_in
        is_due = seconds is not None and not await self._reported_within(seconds)
        request = RolloutRequest(self._subject, self._kind)
        if is_due and not await steps.run(ASK_FOR_REPORT, request, "Ask for a report"):
            self._view = RolloutView(is_over=True)
            return None
        await workflow.wait_condition(lambda: self._is_report_new)
        return Reported(after_outage=self._was_held_up)

    async def _reported_within(self, seconds: float) -> bool:
        if seconds and not self._is_report_new:
            due_at = workflow.time() + seconds
            with suppress(TimeoutError):
                await workflow.wait_condition(
                    lambda: self._is_report_new, timeout=seconds, timeout_summary=self._view.phase
                )
            self._was_held_up |= workflow.time() > due_at + _OUTAGE_SECONDS
        return self._is_report_new

    async def _result_of(self, started: workflow.ActivityHandle[EventT]) -> Event:
        """An edit or a request, such as `abort`, cuts the step short."""
        edition = self._report and self._report.edition
        await workflow.wait_condition(
            lambda: started.done() or (self._report and self._report.edition) != edition
        )
        if started.done():
            return await steps.result_of(started)
        started.cancel()
        started.add_done_callback(lambda done: done.cancelled() or done.exception())  # It is moot.
        return Reported(after_outage=self._was_held_up)

    async def _decide(self, event: Event) -> None:
        assert self._report is not None
        stage = self._view.stage
        self._step = f"Decide at stage {stage}" if stage else "Decide"
        self._is_report_new &= not isinstance(event, Reported)
        request = AdvanceRequest(self._subject, self._report.packed, event, self._kind)
        size = self._report.size // _MEMBERS_PER_OBJECT
        self._view = await steps.run(ADVANCE_ROLLOUT, request, self._step, size)
        if self._view.phase:
            self._failures = 0
            self._was_held_up &= not isinstance(event, Reported)
            workflow.set_current_details(_details(self._view))


def _details(view: RolloutView) -> str:
    stage = f", at stage **{view.stage}**" if view.stage else ""
    parts = [
        f"**{view.phase}**{stage}. Revision {view.revision}; {view.stable_revision} is stable.",
        as_text(view.message),
        "\n".join(
            f"- `{_bar(done, total)}` {done} of {total} in {name}"
            for name, done, total in view.stages
        ),
    ]
    parts.append("\n".join(f"- {as_text(each)}" for each in view.metrics))
    if view.failures:
        lines = (f"- {as_text(instance)} {as_text(cause)}" for instance, cause in view.failures)
        parts += ["**Failed:**", "\n".join(lines)]
    return "\n\n".join(filter(None, parts))


def _bar(done: int, total: int) -> str:
    return ("█" * (done * _BAR // max(total, 1))).ljust(_BAR, "░")
