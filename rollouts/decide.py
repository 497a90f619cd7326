"""Decides what a rollout does next.

It fails closed. A member gets a revision, and a revision becomes stable, only on evidence: a
recorded approval, a passed gate, a finished soak. What is missing is no evidence.
"""

from collections.abc import Iterator
from itertools import islice

from crds.names import ABORT_ANNOTATION
from crds.rollout import Phase
from rollouts.absence import count_suspended
from rollouts.actions import Action, AskForReport, Tell
from rollouts.analysis import next_measure, record_measurements
from rollouts.approvals import record_approvals
from rollouts.clock import Clock
from rollouts.course import Course
from rollouts.events import Event, Measured, Reported
from rollouts.ledger import NO_REVISION, Ledger, Step
from rollouts.notices import note_phase
from rollouts.preflight import next_batch, record_batch, run_preflight
from rollouts.report import Report
from rollouts.revisions import follow_content, trim_history
from rollouts.settings import Settings
from rollouts.settling import settle
from rollouts.stages import run_stages
from rollouts.turns import turns_due


def decide(
    ledger: Ledger, settings: Settings, report: Report, event: Event
) -> tuple[Ledger, list[Action]]:
    """Changes none of its arguments. It returns `ledger` itself if it can't decide yet."""
    # A request such as an approval is acted on only with a report that is no older than it.
    if report.edition != settings.edition:
        return ledger, [AskForReport()]
    course = Course(Ledger.model_validate(ledger.model_dump()), settings, report)
    if isinstance(event, Reported):
        actions = list(_go_on(course, event))
        note_phase(course, ledger)
        return course.ledger, actions
    if ledger.progress is None or ledger.generation != settings.generation:
        return ledger, [AskForReport()]
    # The report is as old as the dry runs or the queries, so the next step is left to a new one.
    if isinstance(event, Measured):
        record_measurements(course, event)
        return course.ledger, [AskForReport()]
    record_batch(course, event)
    return course.ledger, [next_batch(course) or AskForReport()]


def _go_on(course: Course, event: Reported) -> Iterator[Action]:
    ledger, report = course.ledger, course.report
    ledger.turns = {key: number for key, number in ledger.turns.items() if key in report.members}
    follow_content(course)
    progress = course.progress
    if progress.step == Step.STAGES:  # A member that leaves and comes back needs another turn.
        progress.released = [key for key in progress.released if key in ledger.turns]
    steady_since = report.taken_at if event.after_outage else report.watched_since
    clock = Clock(progress, report.taken_at, steady_since)
    record_approvals(course)
    count_suspended(course)
    if course.is_asked(ABORT_ANNOTATION) and _can_be_aborted(course):
        course.roll_back("It was aborted.")

    if progress.step == Step.PREFLIGHT:
        run_preflight(course, clock)
    if progress.step == Step.STAGES:
        run_stages(course, clock)
    if progress.step == Step.SETTLE:
        settle(course, clock)
    trim_history(course)

    untold = (Tell(*due) for due in turns_due(course) if course.fleet[due[0]].turn != due[1])
    yield from islice(untold, course.batch_size)  # Their answers bring the next report.
    if work := next_batch(course) or next_measure(course):
        yield work
    elif progress.step != Step.OVER and (seconds := clock.seconds_to_next_end) is not None:
        yield AskForReport(seconds)


def _can_be_aborted(course: Course) -> bool:
    """A rollout that has stopped can be aborted while it may have left members on its revision."""
    progress, has_stable = course.progress, course.ledger.stable != NO_REVISION
    has_stopped = progress.status.phase in (Phase.REJECTED, Phase.HALTED)
    return progress.step in (Step.PREFLIGHT, Step.STAGES) or (has_stopped and has_stable)
