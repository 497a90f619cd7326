"""What an instance's workflow remembers, and how each signal and result changes its schedule."""

from dataclasses import dataclass, field, replace
from typing import Annotated

from pydantic import Field

from activities.runtime.contracts.instances import (
    Applied,
    Deleting,
    Failed,
    Gone,
    Observation,
    ObserveRequest,
    Obstacle,
    PassRequest,
    PassResult,
    Refusal,
    Repaired,
    UnfinalizedKinds,
    Waiting,
    Watches,
    WatchState,
)
from crds.refs import ObjectRef, Subject
from workflows.progress import Progress
from workflows.schedule import RECHECK_SECONDS, Schedule
from workflows.signals import Cause, Signal

# By then, a step of an earlier workflow that was terminated or lost has stopped writing.
_PREDECESSOR_SECONDS = 10

DRIFT = "an object was edited or deleted"
VERSION = 2
"""This numbers the workflow's rules. A run keeps those it began with, so that it replays."""


@dataclass
class InstanceState:
    """Carried across continue-as-new. Losing it loses nothing: Kubernetes holds the truth."""

    subject: Subject
    schedule: Annotated[Schedule, Field(alias="agenda")] = field(default_factory=Schedule)
    watches: Watches = field(default_factory=Watches)
    indexed: bool = False
    """The search attributes are registered."""
    last: PassResult | None = None
    predecessor_ends_at: Annotated[float, Field(alias="sole_writer_at")] = 0
    """From then on this workflow is the instance's only writer. 0 until the first render."""
    outputs_pending: bool = False
    unfinalized_kinds: UnfinalizedKinds = ()
    version: int = 1
    attributes: dict[str, str] = field(default_factory=dict)
    """These search attributes were last set. What the server says may differ on replay."""
    cause: str = ""
    """This says why the next pass is due."""
    late_kinds: tuple[str, ...] = ()
    refusals: tuple[Refusal, ...] = ()
    """These came since the last change, and name an object in the way. A pass reports one."""
    dependent_namespaces: tuple[str, ...] = ()
    applied_as: str = ""
    progress: Progress = field(default_factory=Progress)

    @property
    def applied(self) -> Applied | None:
        """Gives the last pass, if it applied."""
        return self.last if isinstance(self.last, Applied) else None

    @property
    def repair_size(self) -> int:
        """While passes fail or wait: the number of objects whose drift can still be repaired."""
        return self.last.repair_size if isinstance(self.last, Failed | Waiting) else 0

    @property
    def obstacle(self) -> Obstacle | None:
        """Gives what the instance waits for."""
        return self.last.obstacle if isinstance(self.last, Waiting) else None

    @property
    def must_finalize_again(self) -> bool:
        """An object may have come after the finalization's search."""
        is_signalled = self.schedule.pass_at is not None
        return self.version >= 2 and is_signalled and bool(self.unfinalized_kinds)

    def signalled(self, signal: Signal, now: float) -> None:
        self.watches, self.indexed = signal.watches, signal.indexed
        self.dependent_namespaces = signal.dependent_namespaces
        self.unfinalized_kinds = tuple(sorted({*self.unfinalized_kinds, *signal.unfinalized_kinds}))
        self.applied_as = signal.applied_as or self.applied_as
        self.late_kinds = tuple(sorted({*self.late_kinds, *signal.late_kinds}))
        self.progress.signalled(signal.progress_in)
        if signal.cause == Cause.CHANGE and not (self.cause and self.schedule.pass_is_due(now)):
            self.cause = signal.reason
        if signal.cause == Cause.CHANGE:
            self.refusals = ()
        compares = bool(self._sources_digest)
        self.schedule.signalled(
            signal.cause, now, feedback=signal.feedback, compares_sources=compares
        )

    def begun_by(self, signal: Signal) -> "InstanceState":
        """A new workflow's state, as it would be after that signal."""
        state = replace(self, schedule=Schedule(), progress=Progress())
        state.signalled(signal, 0)
        return state

    def repair_is_due(self, now: float) -> bool:
        return bool(self.repair_size) and self.schedule.only_repair_is_due(now)

    def begin_pass(self, now: float) -> PassRequest:
        for_drift = self.schedule.begin_pass(now)
        self.progress.begin_step()
        cause, self.cause = self.cause or (DRIFT if for_drift else ""), ""
        return replace(self._request(cause), late_kinds=self.late_kinds, for_drift=for_drift)

    def begin_repair(self, now: float) -> PassRequest:
        self.schedule.begin_repair(now)
        self.progress.begin_step()
        in_the_way = tuple(filter(None, (refusal.in_the_way for refusal in self.refusals)))
        return replace(self._request(DRIFT), in_the_way=in_the_way)

    def repair_ended(self, result: Repaired, now: float) -> None:
        self.schedule.count_repair(now, result.written)
        if self.schedule.drift_reported or result.written:
            self.schedule.count_futile(now, wrote=bool(result.written))
        self.schedule.drift_reported = False
        if result.way_is_clear:
            self.schedule.pass_due_by(now)

    def note_predecessor(self, result: PassResult, started_at: float) -> None:
        if self.predecessor_ends_at == 0:
            overlap = _PREDECESSOR_SECONDS if result.has_predecessor else 0
            self.predecessor_ends_at = started_at + overlap

    def pass_ended(self, request: PassRequest, result: PassResult, now: float) -> None:
        schedule = self.schedule
        if not isinstance(result, Failed):
            self.refusals = ()
        elif new := result.refusal:
            others = (each for each in self.refusals if each.ref != new.ref)
            self.refusals = (*others, new) if new.in_the_way else tuple(others)
        awaited = result.obstacle.awaited if isinstance(result, Waiting) else None
        if self.obstacle is None or self.obstacle.awaited != awaited:
            schedule.false_starts = 0
        match result:
            case Deleting() | Gone():
                return
            case Applied():
                self.last = replace(result, orphans=(), unannounced="")  # The cleanup keeps those.
                self.progress.unsettled = result.unsettled_kinds
                if schedule.pass_at is None:  # Otherwise an object may have come after the search.
                    self.late_kinds = ()
                schedule.pass_succeeded(now, repaired=result.written if request.for_drift else "")
                if self.version >= 2 and (request.for_drift or result.written):
                    schedule.count_futile(now, wrote=bool(result.written))
                self.plan_polling(result.outputs_pending, now)
                schedule.read_pods_in(result.next_look_in, now)
                if result.recheck or self._misses_events:
                    schedule.pass_due_by(now + RECHECK_SECONDS)
                if now < self.predecessor_ends_at:  # To mend whatever that one still writes.
                    schedule.pass_due_by(self.predecessor_ends_at)
            case Failed():
                self.last, self.cause = result, self.cause or request.cause
                compares = bool(result.sources_digest)
                schedule.pass_failed(now, terminal=result.terminal, compares_sources=compares)
                schedule.observe_at = now
                if result.repair_size:
                    schedule.repair_at = now
                if self._misses_events:
                    schedule.pass_due_by(now + RECHECK_SECONDS)
            case Waiting():
                self.last, self.outputs_pending = result, False
                schedule.pass_succeeded(now, repaired=result.written if request.for_drift else "")
                if request.for_drift or result.written:
                    schedule.count_futile(now, wrote=bool(result.written))
                schedule.observe_at = now
                if result.repair_size:
                    schedule.repair_at = now
                if self._misses_events:
                    schedule.pass_due_by(now + RECHECK_SECONDS)
            case _:
                self.last = result
                schedule.pass_succeeded(now, repaired="")
                schedule.observe_at = now

    def begin_observation(self, now: float, orphans: tuple[ObjectRef, ...]) -> ObserveRequest:
        digest = self._sources_digest if self.schedule.begin_observation(now) else ""
        fight_over, kinds = self.schedule.fight_over, self.progress.begin_step()
        return ObserveRequest(self.subject, self.watches, fight_over, orphans, digest, kinds)

    def follow_wait(self, seen: Observation, now: float) -> None:
        """Watches end a wait. The only timer is that of its timeout."""
        if not isinstance(self.last, Waiting):
            return
        if seen.wait_is_over or (seen.is_unfinished and not seen.obstacle):
            self.cause = self.cause or f"the wait for {self.last.obstacle.awaited} ended"
            self.schedule.wait_ended(now)
        elif seen.obstacle:
            self.last = replace(self.last, obstacle=seen.obstacle)
            self.schedule.time_out_in(seen.obstacle.fails_in, now)

    def take_up_lost_work(self, now: float) -> None:
        """An attempt that Temporal had given up has run all the same, and nobody heard its result.

        The pass goes as a repair does, which slows down if it keeps changing nothing.
        """
        self.cause = self.cause or "an earlier attempt left work unfinished"
        self.schedule.drifted(now)

    def observation_failed(self, now: float) -> None:
        if self.version >= 2:
            self.schedule.observation_failed(now)
        else:
            self.schedule.stop_polling()

    def sources_changed(self, now: float, *, by_feedback: bool) -> None:
        """A loop through an instance's own writes is slowed down like a drift fight."""
        self.cause = self.cause or "a source changed"
        if by_feedback and not self.schedule.failures:
            self.schedule.drifted(now)
        else:
            self.schedule.pass_due_by(now)

    def plan_polling(self, outputs_pending: bool, now: float) -> None:
        self.outputs_pending = outputs_pending
        if outputs_pending or self.watches.unwatched:
            self.schedule.keep_polling(now, watched=not self.watches.unwatched)
        else:
            self.schedule.stop_polling()

    @property
    def _misses_events(self) -> bool:
        return bool(self.watches.unwatched) or self.watches.sources == WatchState.INACTIVE

    @property
    def _sources_digest(self) -> str:
        return self.last.sources_digest if isinstance(self.last, Applied | Failed | Waiting) else ""

    def _request(self, cause: str) -> PassRequest:
        return PassRequest(self.subject, self.watches, self.schedule.fight_over, cause=cause)
