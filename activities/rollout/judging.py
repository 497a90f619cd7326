"""How each instance is doing in a rollout, and the counts of that."""

from collections import Counter
from collections.abc import Iterable, Mapping
from enum import Enum, auto

from activities.rollout.clock import Clock
from activities.rollout.member import Member
from activities.store.ledger import Progress
from crds.base import seconds_in
from crds.conditions import Reason
from crds.rollout import FAILURES_LISTED, Counts, InstanceFailure, Rollout, StageStatus

# An instance whose turn has come may queue for a worker, which uses up none of its own deadline.
LONGEST_QUEUE = 600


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
    """Judges one moment. It notes in `progress` who has missed the deadline."""

    def __init__(
        self, progress: Progress, fleet: Mapping[str, Member], rollout: Rollout, clock: Clock
    ) -> None:
        self._progress = progress
        self._fleet = fleet
        self._rollout = rollout
        self._clock = clock
        self._deadline = seconds_in(rollout.progress_deadline)
        self._excused = set(progress.unhealthy_before)
        self._overdue = set(progress.overdue)
        self.verdicts = {key: Verdict.UNRELEASED for _, keys in progress.stages for key in keys}
        self.verdicts |= dict.fromkeys(progress.skipped, Verdict.SKIPPED)
        self.verdicts |= {key: self._verdict(key, fleet[key]) for key in progress.released}
        progress.overdue = sorted(self._overdue)

    def those(self, verdict: Verdict, among: Iterable[str] | None = None) -> list[str]:
        keys = self.verdicts if among is None else among
        return [key for key in keys if self.verdicts[key] is verdict]

    def failures(self) -> list[InstanceFailure]:
        late = f"It has not passed its gate within {self._rollout.progress_deadline}"
        failures = []
        for member in (self._fleet[key] for key in self.those(Verdict.FAILED)[:FAILURES_LISTED]):
            reason, message = member.problem or (Reason.DEADLINE_EXCEEDED, f"{late}: {member.lack}")
            name = str(member.subject)
            failures.append(InstanceFailure(instance=name, reason=reason, message=message))
        return failures

    def counts(self, keys: Iterable[str]) -> Counts:
        listed = list(keys)
        found = Counter(self.verdicts[key] for key in listed)
        return Counts(
            total=len(listed),
            updated=found[Verdict.PASSED] + found[Verdict.STILL_UNHEALTHY],
            failed=found[Verdict.FAILED],
            skipped=found[Verdict.SKIPPED],
            unhealthy_before=len(self._excused.intersection(listed)),
        )

    def stages(self) -> list[StageStatus]:
        """Leaves out a last stage that is empty."""
        *named, last = self._progress.stages
        return [
            StageStatus(name=name, **vars(self.counts(keys)))
            for name, keys in (*named, *[last] * bool(last[1]))
        ]

    def _verdict(self, key: str, member: Member) -> Verdict:
        has_tried = member.observed_turn == self._progress.id
        has_applied = has_tried and member.applied == self._progress.revision
        is_excused, timer = key in self._excused, f"{key} {has_tried}"
        if has_applied and member.is_healthy and member.soaks_until:
            # The soak uses up no deadline, but a brief spell of health does not renew it either.
            self._clock.pause(timer)
            return Verdict.PASSED
        if has_applied and member.is_healthy:
            self._overdue.discard(key)
            self._clock.stop(timer)
            return Verdict.PASSED
        if has_applied and is_excused:
            return Verdict.STILL_UNHEALTHY
        if not (has_tried and member.problem) and key not in self._overdue:
            allowed = self._deadline if has_tried else max(self._deadline, LONGEST_QUEUE)
            if self._clock.seconds_of(timer) < allowed:
                return Verdict.UNFINISHED
            self._overdue.add(key)
        # One that waits for a dependency has not tried the revision, so it says nothing against it.
        return Verdict.STILL_FAILING if is_excused or member.lacks_dependency else Verdict.FAILED
