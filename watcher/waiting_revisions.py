"""Has the instances that a rollout has not reached say so in their status, and take it back.

A rollout that moves on will soon give each instance its pass, so only one at rest causes any.
"""

from crds.rollout import AT_REST
from watcher.directory import Directory
from watcher.known import KnownInstance, KnownRollout, KnownTemplate
from watcher.queue import Lane


def template_changed(directory: Directory, old: KnownTemplate | None, new: KnownTemplate) -> None:
    if new.rollout and _state(new.rollout) != _state(old.rollout if old else None):
        for uid in directory.by_template[new.place]:
            instance_changed(directory, directory.instances[uid])


def instance_changed(directory: Directory, known: KnownInstance) -> None:
    template, member = directory.template_of(known), known.member
    rollout = template.rollout if template else None
    if not (rollout and member and member.applied) or member.pin or known.deleting:
        return
    newest = rollout.newest_revision
    is_outdated = known.newer_revision not in (0, newest)
    is_untold = rollout.phase in AT_REST and member.applied < newest != known.newer_revision
    if is_outdated or is_untold:
        directory.signal_instance(known.subject, "the newest revision changed", Lane.BULK)


def _state(rollout: KnownRollout | None) -> tuple[int, bool] | None:
    return (rollout.newest_revision, rollout.phase in AT_REST) if rollout else None
