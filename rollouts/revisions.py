"""Turns the subject's content into revisions, and begins a try at the newest."""

from collections import Counter

from crds.names import CHANGE_CAUSE_ANNOTATION, RETRY_ANNOTATION
from crds.rollout import RETRIABLE, SUPERSEDED, Phase
from crds.times import timestamp
from objects.digests import digest_of
from rendering.masking import plain_text
from rollouts.course import Course
from rollouts.ledger import NO_REVISION, Progress, RevisionRecord, Step
from rollouts.member import MESSAGE_LIMIT
from rollouts.pins import revisions_pinned
from rollouts.settings import Content


def follow_content(course: Course) -> None:
    """Keeps the try that is under way or over, unless an edit or a retry calls for another."""
    ledger, content = course.ledger, course.settings.content
    if not ledger.revisions:
        _adopt_what_is_running(course)
    ledger.generation, old = course.settings.generation, ledger.progress
    if old and ledger.record(old.revision).digest == content.digest:
        if course.is_asked(RETRY_ANNOTATION) and old.status.phase in RETRIABLE:
            _begin(course, old.revision)
    elif ledger.stable != NO_REVISION and ledger.record(ledger.stable).digest == content.digest:
        _begin(course, ledger.stable)
        course.roll_back("")
    else:
        _begin(course, _add(course, content, ledger.generation).revision)
    if _has_strangers(course):
        _begin(course, _add(course, content, ledger.generation).revision)
    # A ledger that was recovered from a status lacks these.
    ledger.record(course.progress.revision).parameters = list(content.parameters)


def trim_history(course: Course) -> None:
    """Drops the oldest revisions that are not in use, but not what members may need of them."""
    ledger, limit = course.ledger, course.rollout.history_limit
    in_use = {ledger.stable, *ledger.turns.values(), course.progress.revision}
    in_use |= revisions_pinned(ledger, course.report.members.values())
    for dropped in [r for r in ledger.revisions[: -limit or None] if r.revision not in in_use]:
        ledger.revisions.remove(dropped)
        ledger.trimmed_parameters = sorted({*ledger.trimmed_parameters, *dropped.parameters})
        if dropped.result == Phase.COMPLETE:
            ledger.trimmed_stable.append(dropped.revision)


def _adopt_what_is_running(course: Course) -> None:
    """The first stable revision is the known content that most members run.

    If they run only content that is not known, no revision is stable until one is rolled out.
    """
    ledger, settings = course.ledger, course.settings
    running = Counter(m.content for m in course.report.members.values() if m.content is not None)
    known = [(settings.content, settings.generation), (settings.baseline, ledger.generation)]
    content, generation = max(
        ((content, generation) for content, generation in known if content),
        key=lambda each: running[each[0].mark],
    )
    ledger.baseline = None
    if running[content.mark] or not running:
        adopted = _add(course, content, generation)
        adopted.result, adopted.adopted, ledger.stable = Phase.COMPLETE, True, adopted.revision


def _has_strangers(course: Course) -> bool:
    """Tells whether the stable content is the newest, and still has to be rolled out to some."""
    ledger, mark = course.ledger, course.settings.content.mark
    return course.progress.revision == ledger.stable and any(
        ledger.revision_for(key, member.content, mark, ledger.generation) is None
        for key, member in course.fleet.items()
        if member.content != mark
    )


def _add(course: Course, content: Content, generation: int) -> RevisionRecord:
    course.ledger.last_number += 1
    is_latest = content == course.settings.content
    cause = course.settings.requests.get(CHANGE_CAUSE_ANNOTATION, "") if is_latest else ""
    added = RevisionRecord(
        revision=course.ledger.last_number,
        digest=content.digest,
        content=content.mark,
        created_at=timestamp(course.report.taken_at),
        result=Phase.PREFLIGHT,
        change_cause=plain_text(cause, MESSAGE_LIMIT) or None,
        generation=generation,
        parameters=list(content.parameters),
    )
    course.ledger.revisions.append(added)
    return added


def _begin(course: Course, revision: int) -> None:
    """Replaces the last try. Members keep their revisions until their turn in this one."""
    ledger, old = course.ledger, course.ledger.progress
    nonce = digest_of(old and old.id, course.settings.edition, course.report.taken_at)[:6]
    new = ledger.progress = Progress(id=f"{revision}-{nonce}", revision=revision)
    if old is None:
        return
    new.unhealthy_before = [key for key in old.unhealthy_before if key in ledger.turns]
    new.returning = sorted(set(old.returning).difference(old.overdue))
    if old.step != Step.OVER and old.revision not in (revision, ledger.stable):
        has_failed = old.step == Step.SETTLE
        ledger.record(old.revision).result = Phase.ROLLED_BACK if has_failed else SUPERSEDED
