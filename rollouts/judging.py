"""Judges how each member is doing in the stages, and counts the verdicts."""

from collections import Counter
from collections.abc import Iterable
from enum import Enum, auto

from crds.base import seconds_in
from crds.conditions import Reason
from crds.rollout import FAILURES_LISTED, Counts, InstanceFailure, StageStatus
from rollouts.clock import Clock
from rollouts.course import Course
from rollouts.member import Member

LONGEST_QUEUE = 600
"""Members queue for a worker, which uses up no deadline unless none gets through for this long."""


class Verdict(Enum):
    UNRELEASED = auto()
    UNFINISHED = auto()
    PASSED = auto()
    FAILED = auto()
    SKIPPED = auto()
    STILL_UNHEALTHY = auto()
    """It has the revision, and was no better before."""
    STILL_FAILING = auto()


class Judgement:
    """Judges one moment. It notes in the ledger who has passed and who has missed the deadline."""

    def __init__(self, course: Course, clock: Clock) -> None:
        progress, fleet = course.progress, course.fleet
        self._course, self._clock = course, clock
        self._deadline = seconds_in(course.rollout.progress_deadline)
        self._excused = set(progress.unhealthy_before).intersection(progress.released)
        self._overdue = set(progress.overdue)
        self._tried = sum(member.observed_turn == progress.id for member in fleet.values())
        # A member that was away when its stage ended gets the revision once that is stable.
        self.verdicts = {
            key: Verdict.UNRELEASED if key in fleet and index >= progress.stage else Verdict.SKIPPED
            for index, (_, keys) in enumerate(progress.stages)
            for key in keys
        }
        self.verdicts |= {k: self._verdict(k, fleet[k]) for k in progress.released if k in fleet}
        progress.overdue = sorted(self._overdue)
        progress.passed = sorted({*progress.passed, *self.those(Verdict.PASSED)})

    def those(self, verdict: Verdict, among: Iterable[str] | None = None) -> list[str]:
        keys = self.verdicts if among is None else among
        return [key for key in keys if self.verdicts[key] is verdict]

    def update_status(self) -> None:
        """Writes the counts and the failures. It leaves out a last stage that is empty."""
        progress, status = self._course.progress, self._course.progress.status
        for field, count in self._counts(list(self.verdicts)):
            setattr(status, field, count)
        shown = progress.stages if progress.stages[-1][1] else progress.stages[:-1]
        status.stages = [StageStatus(name=name, **vars(self._counts(keys))) for name, keys in shown]
        status.failures = list(map(self._failure, self.those(Verdict.FAILED)[:FAILURES_LISTED]))
        status.stage = progress.stages[progress.stage][0]

    def _failure(self, key: str) -> InstanceFailure:
        member, deadline = self._course.fleet[key], self._course.rollout.progress_deadline
        late = f"It has not passed its gate within {deadline}: {member.lack}"
        return InstanceFailure(
            instance=member.place,
            reason=member.problem or Reason.DEADLINE_EXCEEDED,
            message=member.lack if member.problem else late,
        )

    def _counts(self, keys: list[str]) -> Counts:
        found = Counter(self.verdicts[key] for key in keys)
        members = self._course.report.members
        pinned = sum(bool(members[key].pin) for key in keys if key in members)
        return Counts(
            total=len(keys),
            updated=found[Verdict.PASSED] + found[Verdict.STILL_UNHEALTHY],
            failed=found[Verdict.FAILED],
            skipped=found[Verdict.SKIPPED] - pinned,
            pinned=pinned,
            unhealthy_before=len(self._excused.intersection(keys)),
        )

    def _verdict(self, key: str, member: Member) -> Verdict:
        progress = self._course.progress
        has_tried = member.observed_turn == progress.id
        has_applied = has_tried and member.applied == progress.revision and not member.stays
        is_excused = key in self._excused
        # The time in the queue starts anew whenever another member has got through.
        stopwatch = f"{key} tried" if has_tried else f"{key} queued after {self._tried}"
        if has_applied and member.is_healthy:
            if member.soaks_until:
                # The soak uses up no deadline, but a brief spell of health does not renew it.
                self._clock.pause(stopwatch)
            else:
                self._overdue.discard(key)
            return Verdict.PASSED
        if has_applied and is_excused:
            return Verdict.STILL_UNHEALTHY
        if not (has_tried and member.problem) and key not in self._overdue:
            allowed = self._deadline if has_tried else max(self._deadline, LONGEST_QUEUE)
            if not self._clock.has_run_for(stopwatch, allowed):
                return Verdict.UNFINISHED
            self._overdue.add(key)
        # One that waits for a dependency has not tried the revision, so it says nothing against it.
        return Verdict.STILL_FAILING if is_excused or member.lacks_dependency else Verdict.FAILED
