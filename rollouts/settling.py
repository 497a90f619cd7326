"""Ends a rollout or a rollback: waits until every member has had a pass on the stable revision."""

from collections.abc import Iterator

from crds.base import seconds_in
from crds.rollout import FAILURES_LISTED, Phase
from rollouts.clock import Clock
from rollouts.course import Course, Wait
from rollouts.judging import LONGEST_QUEUE
from rollouts.ledger import Step
from rollouts.turns import turns_due

# An object may keep the bad revision's verdict for a while after it has seen the stable one.
_RECOVERY_SECONDS = 30


def settle(course: Course, clock: Clock) -> None:
    progress, stable, fleet = course.progress, course.ledger.stable, course.fleet
    told = {key: member.turn for key, member in fleet.items()} | dict(turns_due(course))
    untried = [key for key, turn in told.items() if fleet[key].observed_turn != turn]
    unwell = [
        key
        for key in progress.returning
        if (member := fleet.get(key)) and member.observed_turn == told[key]
        if not (member.applied == stable and member.is_healthy)
    ]
    if not progress.stages:  # It has ended before any member was dealt out.
        progress.status.total = len(course.report.members)
        progress.status.pinned = sum(bool(m.pin) for m in course.report.members.values())
        progress.status.skipped = len(course.report.members) - len(fleet) - progress.status.pinned
        progress.status.updated = sum(m.applied == progress.revision for m in fleet.values())
    deadline = seconds_in(course.rollout.progress_deadline)
    grace = min(deadline, _RECOVERY_SECONDS)
    failed = progress.overdue = [
        key
        for key in unwell
        if clock.has_run_for(f"{key} returning", grace if fleet[key].problem else deadline)
    ]
    if untried and clock.has_run_for(f"{len(untried)} untried", LONGEST_QUEUE):
        failed = failed + untried

    phase = Phase.PROGRESSING if progress.revision == stable else Phase.ROLLING_BACK
    if failed:
        who = course.names(failed, FAILURES_LISTED)
        lack = fleet[failed[0]].lack or "it has had no pass since it was told"
        message = f"{progress.cause} The return to revision {stable} fails for {who}: {lack}"
        course.say(Wait(phase, message.strip(), is_stalled=True))
    elif awaited := untried + unwell:
        message = f"{progress.cause} All go to revision {stable}: {course.waiting_for(awaited)}"
        course.say(Wait(phase, message.strip()))
    else:
        _end(course)


def _end(course: Course) -> None:
    progress, status, stable = course.progress, course.progress.status, course.ledger.stable
    not_reverted, progress.returning = list(_not_reverted(course)), []
    if progress.revision == stable:
        progress.step, status.stage = Step.OVER, None
        course.say(Wait(Phase.COMPLETE, " ".join([*_completion(course), *not_reverted])))
        return
    for counts in (status, *status.stages):
        counts.updated = 0
    who = "All that had their turn" if any(m.stays for m in course.fleet.values()) else "All"
    result = [progress.cause, f"{who} run revision {stable} again.", *not_reverted]
    course.refuse(Phase.ROLLED_BACK, " ".join(result).strip())


def _completion(course: Course) -> Iterator[str]:
    status, stable, members = course.progress.status, course.ledger.stable, course.report.members
    away = [key for key, m in members.items() if key not in course.fleet and m.applied != stable]
    why = "sync.mode is off" if course.settings.freezes else "they are suspended, pinned or leaving"
    if away and len(away) == len(members):
        yield f"Revision {stable} is stable, but no instance has been updated, as {why}."
    else:
        yield f"Revision {stable} is rolled out."
        if away:
            yield f"These were skipped, as {why}: {course.names(away)}."
    if status.unhealthy_before:
        yield f"{status.unhealthy_before} were unhealthy before their turn, and were not judged."
    if status.preflight and (dropped := status.preflight.dropped_parameters):
        yield f"Parameters that it does not declare are ignored: {dropped[0]}."


def _not_reverted(course: Course) -> Iterator[str]:
    if keys := [key for key, member in course.fleet.items() if member.not_reverted]:
        yield f"Not all could go back in {course.names(keys)}. {course.fleet[keys[0]].not_reverted}"
