"""Runs the life of one TemplateInstance. Each step is the file of that name in `activities/`.

Recorded histories must keep replaying: put any change to the order or number of activities,
timers or search attribute updates behind `InstanceState.version`, or behind a result that no
released step returns.
"""

from dataclasses import replace
from functools import partial

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from activities.runtime.contracts.instances import (
        APPLY,
        OBSERVE,
        RENDER,
        REPAIR,
        Applied,
        Deleting,
        Failed,
        Gone,
        Observation,
        PassRequest,
        PassResult,
        Rendered,
        Repaired,
    )
    from workflows import steps
    from workflows.cleanup import Cleanup
    from workflows.display import Display
    from workflows.signals import CURRENT_STEP, LOOK_AGAIN, Signal
    from workflows.state import VERSION, InstanceState

INSTANCE_WORKFLOW = "TemplateInstance"


@workflow.defn(name=INSTANCE_WORKFLOW)
class InstanceWorkflow:
    @workflow.init
    def __init__(self, state: InstanceState) -> None:
        self._state = state
        self._schedule = state.schedule
        self._cleanup = Cleanup(state)
        self._display = Display(state)

    @workflow.run
    async def run(self, state: InstanceState) -> None:
        while not self._cleanup.finalized:
            now = await self._wait_for_work()
            if steps.history_is_long():
                await self._continue_as_new()
            if self._cleanup.has_result:  # A prune or a finalization had to retry.
                await self._cleanup.take_result()
                continue
            if state.repair_is_due(now):  # Passes fail or wait, and an object has drifted.
                await self._repair(now)
                continue
            if not self._schedule.pass_is_due(now):
                await self._observe(now)
                continue

            await self._cleanup.cancel()  # A blocked orphan may be back in the render.
            request = state.begin_pass(now)
            result = await self._render(request)
            if isinstance(result, Rendered):
                result = await self._apply(request, result)
            state.pass_ended(request, result, workflow.time())

            match result:  # After any other, the state knows when to look again.
                case Applied() if result.orphans:
                    await self._prune(request, result)
                case Gone() if not state.unfinalized_kinds:
                    break
                case Deleting() | Gone():
                    await self._finalize()
        self._display.ended()

    @workflow.signal(name=LOOK_AGAIN)
    def look_again(self, signal: Signal) -> None:
        self._state.signalled(signal, workflow.time())

    @workflow.query(name=CURRENT_STEP)
    def current_step(self) -> str:
        return self._display.step

    async def _render(self, request: PassRequest) -> PassResult:
        summary = self._display.working("Render the Template")
        try:
            result = await steps.run(RENDER, request, summary)
        except steps.StepFailed as error:
            return Failed(reason=error.reason, message=str(error))
        self._state.note_predecessor(result, workflow.info().workflow_start_time.timestamp())
        return result

    async def _apply(self, request: PassRequest, rendered: Rendered) -> PassResult:
        summary = self._display.working(f"Validate and apply the objects ({rendered.size})")
        request = replace(request, render_key=rendered.render_key)
        try:
            return await steps.run(APPLY, request, summary, rendered.size)
        except steps.StepFailed as error:
            return Failed(reason=error.reason, message=str(error))

    async def _prune(self, request: PassRequest, applied: Applied) -> None:
        self._display.working("Deleting orphans")
        await self._cleanup.prune(applied, request.cause)

    async def _repair(self, now: float) -> None:
        request = self._state.begin_repair(now)
        summary = self._display.working("Repair drift from the saved render")
        try:
            result = await steps.run(REPAIR, request, summary, self._state.repair_size)
        except steps.StepFailed:  # The next failed pass brings another try.
            result = Repaired()
        self._state.repair_ended(result, workflow.time())

    async def _observe(self, now: float) -> None:
        by_feedback = self._schedule.only_feedback
        request = self._state.begin_observation(now, self._cleanup.orphans)
        summary = self._display.working("Read outputs and health")
        try:
            seen = await steps.run(OBSERVE, request, summary)
            self._schedule.failed_observations = 0
        except steps.StepFailed:  # Assume the worst, and poll again soon.
            seen = Observation(sources_changed=bool(request.sources_digest), outputs_pending=True)
            self._state.observation_failed(workflow.time())
        self._state.progress.unsettled = seen.unsettled_kinds
        self._state.plan_polling(seen.outputs_pending, workflow.time())
        self._schedule.read_pods_in(seen.next_look_in, workflow.time())
        self._state.follow_wait(seen, workflow.time())
        if seen.sources_changed:
            self._state.sources_changed(now, by_feedback=by_feedback)
        elif seen.pass_needed and self._cleanup.finalizing:
            self._schedule.pass_due_by(now)
        elif seen.pass_needed and (self._state.repair_size or not self._schedule.failures):
            self._schedule.drifted(workflow.time())
        elif seen.is_unfinished and self._state.applied:
            self._state.take_up_lost_work(workflow.time())
        elif seen.orphan_gone:
            await self._cleanup.retry_now()

    async def _finalize(self) -> None:
        if (wait := self._state.predecessor_ends_at - workflow.time()) > 0:
            await workflow.sleep(wait, summary="Let an earlier workflow's last step end")
        self._display.working("Deleting all objects")
        await self._cleanup.finalize()

    async def _wait_for_work(self) -> float:
        """Waits until something is due or a cleanup has a result. Returns the time."""
        while not self._cleanup.has_result:
            due = self._schedule.next_at
            if due is not None and due <= workflow.time():
                break
            self._display.waiting(self._cleanup, due)
            try:
                await workflow.wait_condition(
                    partial(self._has_changed, due),
                    timeout=None if due is None else max(due - workflow.time(), 0.001),
                    timeout_summary="Wait for the next look",
                )
            except TimeoutError:  # A timer may fire a moment before its time.
                return max(due or 0, workflow.time())
        return workflow.time()

    def _has_changed(self, due: float | None) -> bool:
        return self._schedule.next_at != due or self._cleanup.has_result

    async def _continue_as_new(self) -> None:
        """Signals only write to the state, so none is lost, even while the cleanup is cancelled."""
        if self._cleanup.running:
            await self._cleanup.cancel()
            self._schedule.pass_due_by(0)
        self._display.ended()
        workflow.continue_as_new(replace(self._state, version=VERSION))
