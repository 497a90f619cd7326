"""Holds a rollout up while its members are away, since skipping them all would prove nothing."""

from crds.rollout import Phase
from rollouts.approvals import UNTRIED, ask_for, is_given
from rollouts.clock import Clock
from rollouts.course import Course, Wait

_STEADY_SECONDS = 5


def count_suspended(course: Course) -> None:
    progress, members = course.progress, course.report.members.values()
    count = sum(each.is_suspended or bool(each.pin) for each in members)
    if progress.suspended not in (None, count):
        progress.suspended_since = course.report.taken_at
    progress.suspended = count


def while_nobody_can_try(course: Course) -> Wait | None:
    """Holds a rollout that has members, or has had some, but none that can take the revision."""
    has_members = course.report.members or any(keys for _, keys in course.progress.stages)
    if course.fleet or not has_members or is_given(course, UNTRIED):
        return None
    freezes = course.settings.freezes
    why = (
        "sync.mode is off. Set it to revert"
        if freezes
        else "all are suspended, pinned or gone. Resume one"
    )
    message = f"No instance can try the revision, as {why}, or approve it untried."
    return ask_for(UNTRIED, message, is_stalled=freezes)


def while_some_come_and_go(course: Course, clock: Clock, phase: Phase) -> Wait | None:
    """A fleet is suspended or resumed one by one, and the few in between must not speak for all."""
    progress = course.progress
    if not progress.suspended or clock.has_come(progress.suspended_since + _STEADY_SECONDS):
        return None
    return Wait(phase, "Instances have just been suspended or resumed, and more may follow.")
