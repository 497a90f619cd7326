"""Takes a revision through its stages: gives members their turn, and tells when a stage is over."""

from crds.base import at_least_one, at_most, seconds_in
from crds.rollout import LAST_STAGE, Phase
from rollouts import analysis, rules
from rollouts.clock import Clock
from rollouts.course import Course, Wait
from rollouts.gates import update_gates
from rollouts.judging import Judgement, Verdict
from rollouts.member import Member
from rollouts.rules import Moment


def run_stages(course: Course, clock: Clock) -> None:
    """Goes on until the rollout has to wait, has failed, or has made the revision stable."""
    progress = course.progress
    while True:
        update_gates(progress, course.rollout)
        moment = _judge(course, clock)
        if cause := _too_many_failures(course) or analysis.failure(progress):
            return _fail(course, cause)
        if wait := moment.first_wait(rules.FOR_ANY_PROGRESS) or _give_turns(moment):
            return course.say(wait)
        if wait := moment.first_wait(rules.TO_END_A_STAGE):
            return course.say(wait)
        if moment.name == LAST_STAGE:
            wait = moment.first_wait(rules.TO_BECOME_STABLE)
            return course.say(wait) if wait else course.make_stable()
        progress.stage, progress.soak_since = progress.stage + 1, None


def _judge(course: Course, clock: Clock) -> Moment:
    progress = course.progress
    name, keys = progress.stages[progress.stage]
    if name == LAST_STAGE:  # Members that have come since the preflight join it.
        keys += sorted(course.fleet.keys() - {key for _, dealt in progress.stages for key in dealt})
    judged = Judgement(course, clock)
    judged.update_status()
    moment = Moment(course, judged, clock)
    if moment.unfinished or moment.unreleased or not judged.those(Verdict.PASSED, keys):
        progress.soak_since = None
        analysis.start_anew(progress)
    analysis.update_status(progress)
    return moment


def _give_turns(moment: Moment) -> Wait | None:
    """Returns None once every member of this and the earlier stages has finished."""
    course, awaited = moment.course, moment.unfinished + moment.unreleased
    if not awaited:
        return None
    if moment.unreleased and (wait := moment.first_wait(rules.TO_GIVE_A_TURN)):
        return wait
    progress, fleet = course.progress, course.fleet
    queued = sum(fleet[key].observed_turn != progress.id for key in moment.unfinished)
    most = at_least_one(course.rollout.max_concurrent, progress.status.total)
    room = max(min(most - len(moment.unfinished), course.batch_size - queued), 0)
    if chosen := [key for key in moment.unreleased if not fleet[key].is_new][:room]:
        for key in chosen:
            _give_turn(course, key, fleet[key])
        if course.ledger.is_stable_adopted:
            course.ledger.admitted = sorted({*course.ledger.admitted, *chosen})
        # Judging starts their deadlines. After a lost ledger they may have finished long ago, and
        # then no change would bring the next report.
        if not _judge(course, moment.clock).judged.those(Verdict.UNFINISHED, chosen):
            moment.clock.has_come(moment.clock.now + 1)
    return Wait(Phase.PROGRESSING, f"Stage {moment.name}: {course.waiting_for(awaited)}")


def _give_turn(course: Course, key: str, member: Member) -> None:
    ledger, progress = course.ledger, course.progress
    others = [each for each in progress.unhealthy_before if each != key]
    progress.unhealthy_before = [*others, key] if _is_excused(course, key, member) else others
    progress.released.append(key)
    ledger.turns[key] = progress.revision


def _is_excused(course: Course, key: str, member: Member) -> bool:
    """Tells whether the member is unhealthy on the stable revision, and not merely changing."""
    progress = course.progress
    if member.is_healthy:
        return False
    if key in course.ledger.turns or key in progress.returning:  # A trial may have broken it.
        return key in progress.unhealthy_before
    deadline = seconds_in(course.rollout.progress_deadline)
    is_overdue = member.since is not None and course.report.taken_at - member.since >= deadline
    return bool(member.problem) or member.lacks_dependency or is_overdue


def _too_many_failures(course: Course) -> str:
    progress, status = course.progress, course.progress.status
    if status.failed <= at_most(course.rollout.max_failures, status.total):
        return ""
    return (
        f"Revision {progress.revision} has failed for {status.failed} of {status.total} instances,"
        f" first for {status.failures[0].instance} ({status.failures[0].reason})."
    )


def _fail(course: Course, cause: str) -> None:
    ledger = course.ledger
    if course.rollout.on_failure == "Halt":
        course.refuse(Phase.HALTED, cause)
    elif ledger.stable and ledger.record(ledger.stable).digest == course.settings.content.digest:
        course.refuse(Phase.HALTED, f"{cause} The stable revision has the same content.")
    else:
        course.roll_back(cause)
