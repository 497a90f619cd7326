"""When the return to the stable revision counts as failed."""

import pytest

from activities.rollout.clock import Clock
from activities.rollout.course import Course
from activities.rollout.member import Member
from activities.runtime.contracts import Task
from activities.store.ledger import Ledger, Progress
from crds.refs import Subject
from crds.rollout import Phase, Rollout

CAUSE = "Deployment team/app has exceeded its progress deadline"


class StoppedClock(Clock):
    def __init__(self, seconds):
        super().__init__()
        self._seconds = seconds

    def seconds_of(self, timer):
        return self._seconds


@pytest.mark.parametrize(
    ("is_degraded", "deadline", "seconds", "is_stalled"),
    [
        (True, "10m", 0, False),
        (True, "10m", 30, True),
        (True, "5s", 5, True),
        (False, "10m", 599, False),
        (False, "10m", 600, True),
    ],
)
def test_an_instance_gets_time_to_shed_the_bad_revisions_verdict(
    is_degraded, deadline, seconds, is_stalled
):
    """A Deployment's controller sees the rollback first, and drops that condition later."""
    member = Member(
        Subject("team", "app", "uid"),
        turn="1-after-2-try",
        observed_turn="1-after-2-try",
        applied=1,
        is_healthy=False,
        problem=("Degraded", CAUSE) if is_degraded else None,
        lack=CAUSE,
    )
    progress = Progress(id="2-try", revision=2, task=Task.SETTLE, returning=[member.key])
    ledger = Ledger(stable=1, progress=progress)
    for generation in (1, 2):
        ledger.add({"gotemplate": str(generation)}, generation, Phase.PROGRESSING)
    rollout = Rollout(progress_deadline=deadline)

    Course(ledger, rollout, {}, {member.key: member}, StoppedClock(seconds)).advance()

    status = progress.status
    assert (status.phase, bool(status.is_stalled)) == (Phase.ROLLING_BACK, is_stalled)
    assert CAUSE in status.message
