"""Decides which changes of phase are posted, and to whom. Each waits in the ledger."""

from crds.controls import Receiver
from crds.rollout import Phase, RolloutStatus
from rollouts.course import Course
from rollouts.ledger import Ledger, Notice

_MOST_WAITING = 50


def note_phase(course: Course, before: Ledger) -> None:
    """A phase is posted once for each try, and a wait for an approval once for each approval."""
    ledger, progress = course.ledger, course.progress
    topic, old = _topic(status := progress.status), before.progress
    is_unchanged = old and (old.id, _topic(old.status)) == (progress.id, topic)
    is_adoption = len(ledger.revisions) == 1 and ledger.revisions[0].adopted
    if is_unchanged or is_adoption or topic in progress.topics:
        return
    progress.topics.append(topic)
    secrets = {each.secret_ref.name for each in course.rollout.notify if _wants(each, status)}
    ledger.notices += [
        Notice(
            id=f"{progress.id}/{topic}",
            secret=secret,
            phase=status.phase,
            revision=progress.revision,
            digest=ledger.record(progress.revision).digest,
            stable_revision=ledger.stable,
            stage=status.stage,
            approval=status.approval,
            message=status.message,
        )
        for secret in sorted(secrets)
    ]
    del ledger.notices[:-_MOST_WAITING]


def _topic(status: RolloutStatus) -> str:
    if status.phase == Phase.WAITING_FOR_APPROVAL:
        return f"{status.phase}/{status.approval}"
    return f"{status.phase}/stalled" if status.is_stalled and status.is_under_way else status.phase


def _wants(receiver: Receiver, status: RolloutStatus) -> bool:
    if receiver.phases is not None:
        return status.phase in receiver.phases
    return bool(status.is_stalled) or status.phase in (Phase.WAITING_FOR_APPROVAL, Phase.COMPLETE)
