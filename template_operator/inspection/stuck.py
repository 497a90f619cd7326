"""Finds what is stuck, and on what. It goes by the rules of the metrics, so that alerts agree."""

import time
from datetime import UTC, datetime
from typing import NamedTuple

from activities.runtime.contracts import instance_workflow_id, set_workflow_id
from activities.store.instance import Instance
from crds.base import Json
from crds.conditions import ConditionType, Reason, find_condition
from crds.names import INSTANCE_KIND, SET_KIND
from crds.refs import ObjectRef, Subject, subject_of
from template_operator.inspection.instances import Listing
from template_operator.inspection.sets import status_of
from watcher.diagnosis import Diagnosis
from watcher.known import OVERDUE_SECONDS, KnownInstance, KnownTemplate

UNHANDLED = "ChangeUnhandled"
_HOLDS = {
    "Limit": "it is among more orphans than the prune limit allows",
    "Data": "it is no longer rendered, and may hold data",
    "Rollback": "it is from a revision that was rolled back, and may hold data",
}


class Cause(NamedTuple):
    ref: ObjectRef | None
    """None if it is about no single object."""
    text: str | None


class Stuck(NamedTuple):
    subject: Subject
    reason: str
    since: str
    obstacles: list[Cause]
    kind: str = INSTANCE_KIND

    @property
    def workflow_id(self) -> str:
        return (set_workflow_id if self.kind == SET_KIND else instance_workflow_id)(self.subject)


def find_stuck(listing: Listing, diagnoses: dict[Subject, Diagnosis | None] | None) -> list[Stuck]:
    """Oldest first."""
    templates = {ref: KnownTemplate.of(raw) for ref, raw in listing.templates.items()}
    found: list[Stuck | None] = []
    for instance in listing.instances:
        known = KnownInstance.of(instance.raw)
        since = known.unhandled_since(templates.get(instance.template_ref))
        found += [
            _blocked(instance, known) or _waiting(instance),
            _held(instance),
            _unhandled(instance, since, diagnoses),
        ]
    found += map(_stuck_set, listing.sets)
    return sorted(filter(None, found), key=lambda stuck: stuck.since)


def _stuck_set(raw: Json) -> Stuck | None:
    status = status_of(raw)
    ready = find_condition(status.conditions, ConditionType.READY)
    if ready is None or ready.status == "True" or ready.reason == Reason.PROGRESSING:
        return None
    since, obstacles = ready.last_transition_time or "", [Cause(None, ready.message)]
    return Stuck(subject_of(raw), ready.reason, since, obstacles, SET_KIND)


def _blocked(instance: Instance, known: KnownInstance) -> Stuck | None:
    ready = find_condition(instance.status.conditions, ConditionType.READY)
    if ready is None or not known.blocked or ready.reason == Reason.PRUNE_HELD:
        return None
    failed = instance.inventory.failed()
    obstacles = [Cause(entry.ref, entry.message) for entry in failed]
    since = _timestamp(known.since)
    return Stuck(instance.subject, ready.reason, since, obstacles or [Cause(None, ready.message)])


def _held(instance: Instance) -> Stuck | None:
    status = instance.status
    pruned = find_condition(status.conditions, ConditionType.PRUNED)
    obstacles = [
        Cause(ref, f"{why}; to delete it, run template-operator approve-prune")
        for cause, why in _HOLDS.items()
        for ref in instance.inventory.held(cause)
    ]
    if pruned is None or not obstacles:
        return None
    return Stuck(instance.subject, pruned.reason, pruned.last_transition_time or "", obstacles)


def _waiting(instance: Instance) -> Stuck | None:
    status = instance.status
    ready = find_condition(status.conditions, ConditionType.READY)
    if ready is None or not (
        status.wait or status.phase == "Progressing" or ready.reason == Reason.DEPENDENCY_CYCLE
    ):
        return None
    since = status.wait.since if status.wait else ready.last_transition_time or ""
    return Stuck(instance.subject, ready.reason, since, [Cause(None, ready.message)])


def _unhandled(
    instance: Instance,
    since: float | None,
    diagnoses: dict[Subject, Diagnosis | None] | None,
) -> Stuck | None:
    """Only Temporal knows of a drift or a source's change that has gone unhandled."""
    found = diagnoses and diagnoses[instance.subject]
    if found and found.stranded:
        since = since or found.waiting_since or time.time()
        text = f"its workflow is stranded, since {found.stranded}. The next sweep replaces it"
    else:
        since = since or (found.waiting_since if found else None)
        if since is None or time.time() - since < OVERDUE_SECONDS:
            return None
        text = _cause(found or None) if diagnoses else "no pass has reported on the change"
    return Stuck(instance.subject, UNHANDLED, _timestamp(since), [Cause(None, text)])


def _cause(found: Diagnosis | None) -> str:
    if found is None:
        return "it has no workflow; check that a watcher is running"
    if found.waiting_since is not None:
        return f"no worker on the task queue {found.task_queue} has handled it"
    if found.is_idle:
        return "its workflow has not been told; check that a watcher is running"
    return "its pass is still under way"


def _timestamp(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%FT%TZ}"
