"""The life of one set: survey its members, write their instances, report, and in the end let go.

Kubernetes holds the truth, so a run may begin at any point. The rule for recorded histories in
`workflows/instance.py` holds here too.
"""

from contextlib import suppress
from dataclasses import dataclass, field

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from activities.runtime.contracts.sets import (
        CHECK_SET,
        FINALIZE_SET,
        REPORT_SET,
        SURVEY_SET,
        SYNC_MEMBERS,
        SetReport,
        SyncRequest,
    )
    from crds.instance_set import MOST_MEMBERS
    from crds.refs import Subject
    from sets.tally import Tally
    from workflows import steps
    from workflows.schedule import RETRY
    from workflows.signals import CURRENT_STEP, LOOK_AGAIN, Cause, SetSignal

SET_WORKFLOW = "TemplateInstanceSet"

_BATCH = 25
_SHORTEST_TIMER = 0.01
_MEMBERS_PER_OBJECT = 10  # A survey of this many costs about as much as applying one object.


@dataclass
class SetState:
    """Carried across continue-as-new."""

    subject: Subject
    must_check: bool = True
    must_survey: bool = True
    must_report: bool = False
    namespaces: list[str] = field(default_factory=list)
    """The instances in these have yet to be written, in this order."""
    outdated: set[str] = field(default_factory=set)
    """The last survey has found work in these, so the set is not Ready before that is done."""
    troubled: list[str] = field(default_factory=list)
    """These are tried again when the next timer fires."""
    is_unguarded: bool = False
    grace_ends_at: float | None = None
    retry_at: float | None = None
    retries: int = 0
    trouble: str = ""
    """This says why the last step failed."""
    tally: Tally | None = None
    version: str = ""


@workflow.defn(name=SET_WORKFLOW)
class SetWorkflow:
    @workflow.init
    def __init__(self, state: SetState) -> None:
        self._state = state
        self._is_signalled = False
        self._step = "Starting"

    @workflow.run
    async def run(self, state: SetState) -> None:
        while True:
            if steps.history_is_long():
                workflow.continue_as_new(state)
            self._is_signalled = False
            try:
                if state.must_check and not await self._check():
                    return
                if state.must_survey:
                    await self._survey()
                elif state.namespaces:
                    await self._sync()
            except steps.StepFailed as failure:
                state.trouble, state.must_report = str(failure), True
                state.must_check = state.must_survey = False
                state.namespaces = []
            if state.must_report:
                await self._report()
            await self._wait()

    @workflow.signal(name=LOOK_AGAIN)
    def look_again(self, signal: SetSignal) -> None:
        state, self._is_signalled = self._state, True
        if signal.cause == Cause.CHANGE:
            state.must_check = state.must_survey = True
            state.retries = 0
        parts = [signal.namespaces, state.namespaces]
        first, second = parts if signal.cause == Cause.SOURCE else parts[::-1]
        state.namespaces = list(dict.fromkeys([*first, *second]))
        if signal.tally:
            state.must_survey |= signal.tally.members > MOST_MEMBERS >= self._members
            state.tally, state.must_report = signal.tally, True

    @workflow.query(name=CURRENT_STEP)
    def current_step(self) -> str:
        return self._step

    async def _check(self) -> bool:
        """Returns False once the set is gone."""
        state, self._step = self._state, "Check the set"
        state.must_check = False
        checked = await steps.run_patiently(CHECK_SET, state.subject, self._step)
        state.is_unguarded = checked.is_unguarded
        if checked.is_deleting:
            await self._finalize()
        return not (checked.is_gone or checked.is_deleting)

    async def _survey(self) -> None:
        state, self._step = self._state, "Survey the members"
        state.must_survey, state.namespaces, state.troubled = False, [], []
        size = self._members // _MEMBERS_PER_OBJECT
        found = await steps.run(SURVEY_SET, state.subject, self._step, size)
        # Signals that came meanwhile may be newer than the survey, so their namespaces stay.
        state.namespaces = list(dict.fromkeys([*state.namespaces, *found.namespaces]))
        state.outdated = set(found.namespaces)
        state.grace_ends_at = None if found.next_in is None else workflow.time() + found.next_in
        state.must_check |= found.is_over
        state.trouble, state.must_report = "", True

    async def _sync(self) -> None:
        state = self._state
        batch, state.namespaces = state.namespaces[:_BATCH], state.namespaces[_BATCH:]
        self._step = f"Write the instances in {len(batch)} of the namespaces, first {batch[0]}"
        synced = await steps.run(SYNC_MEMBERS, SyncRequest(state.subject, tuple(batch)), self._step)
        troubled = sorted(set(state.troubled).difference(batch).union(synced.troubled))
        has_caught_up = not state.outdated.isdisjoint(batch) and state.outdated <= set(batch)
        state.outdated.difference_update(batch)
        # What a write changes comes with the watcher's next tally.
        state.must_report |= has_caught_up or bool(synced.troubled) or troubled != state.troubled
        state.troubled, state.version = troubled, synced.version or state.version
        state.must_survey |= synced.needs_survey
        if synced.next_in is not None:
            state.grace_ends_at = workflow.time() + synced.next_in

    async def _report(self) -> None:
        state, self._step = self._state, "Write the status"
        state.must_report = False
        has_work = state.must_survey or bool(state.outdated)
        report = SetReport(state.subject, state.tally, state.version, has_work, state.trouble)
        try:
            is_sound = await steps.run(REPORT_SET, report, self._step)
        except steps.StepFailed as failure:
            state.trouble = state.trouble or str(failure)
        else:
            state.must_check |= not is_sound
            state.must_survey |= not is_sound

    async def _wait(self) -> None:
        """Returns at once if there is work, and otherwise on a signal or at the next timer."""
        state = self._state
        if not (state.trouble or state.troubled or state.is_unguarded):
            state.retry_at, state.retries = None, 0
        elif state.retry_at is None:
            state.retry_at = workflow.time() + RETRY.delay(state.retries)
        if state.must_check or state.must_survey or state.namespaces:
            return
        self._step = "Waiting for changes" if state.retry_at is None else "Waiting to retry"
        due_at = min(filter(None, (state.retry_at, state.grace_ends_at)), default=None)
        if await self._is_signalled_before(due_at):
            return
        if due_at == state.grace_ends_at:
            state.must_survey, state.grace_ends_at = True, None
        else:
            state.must_check = state.is_unguarded or bool(state.trouble)
            state.must_survey, state.namespaces = bool(state.trouble), list(state.troubled)
            state.retry_at, state.retries = None, state.retries + 1

    async def _finalize(self) -> None:
        """Each instance that goes brings a signal."""
        state, tries = self._state, 0
        while not steps.history_is_long():
            self._is_signalled, self._step = False, "Release or delete the instances"
            with suppress(steps.StepFailed):
                if await steps.run_patiently(FINALIZE_SET, state.subject, self._step):
                    return
            self._step, tries = "Waiting for the instances to go", tries + 1
            await self._is_signalled_before(workflow.time() + RETRY.delay(tries))
        workflow.continue_as_new(SetState(state.subject))

    async def _is_signalled_before(self, moment: float | None) -> bool:
        timeout = None if moment is None else max(moment - workflow.time(), _SHORTEST_TIMER)
        with suppress(TimeoutError):
            await workflow.wait_condition(lambda: self._is_signalled, timeout=timeout)
            return True
        return False

    @property
    def _members(self) -> int:
        return self._state.tally.members if self._state.tally else 0
