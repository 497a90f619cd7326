"""Finds what is stuck, and on what. It goes by the rules of the metrics, so that alerts agree."""

import time
from typing import NamedTuple

from activities.runtime.contracts.workflow_ids import (
    instance_workflow_id,
    set_workflow_id,
    template_workflow_id,
)
from activities.store.instance import Instance
from crds.base import Json
from crds.conditions import Condition, ConditionType, Reason, find_condition
from crds.names import INSTANCE_KIND, SET_KIND, TEMPLATE_KIND
from crds.refs import ObjectRef, Subject, subject_of
from crds.rollout import AT_REST, RolledStatus
from crds.template import TemplateStatus
from crds.times import seconds_at, timestamp
from objects.health import PODS_REFUSED
from template_operator.inspection.instances import Listing
from template_operator.inspection.sets import status_of
from watcher.diagnosis import Diagnosis
from watcher.known import OVERDUE_SECONDS, KnownInstance, KnownTemplate

UNHANDLED = "ChangeUnhandled"
OPERATOR = "Operator"
_STARTING_SECONDS = 300
_WORKFLOW_IDS = {
    INSTANCE_KIND: instance_workflow_id,
    SET_KIND: set_workflow_id,
    TEMPLATE_KIND: template_workflow_id,
}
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
    rollout_workflow: str = ""

    @property
    def workflow_id(self) -> str:
        """Is empty for the operator itself."""
        id_of = _WORKFLOW_IDS.get(self.kind)
        return self.rollout_workflow or (id_of(self.subject) if id_of else "")


def find_stuck(listing: Listing, diagnoses: dict[Subject, Diagnosis | None] | None) -> list[Stuck]:
    """Oldest first."""
    templates = {ref: KnownTemplate.of(raw) for ref, raw in listing.templates.items()}
    found: list[Stuck | None] = []
    for instance in listing.instances:
        known = KnownInstance.of(instance.raw)
        since = known.unhandled_since(templates.get(instance.template_ref))
        found += [
            _blocked(instance, known)
            or _waiting(instance)
            or _failed(instance)
            or _unhealthy(instance),
            _fighting(instance),
            _held(instance),
            _unhandled(instance, since, diagnoses),
        ]
    found += map(_stuck_set, listing.sets)
    found += map(_stuck_template, listing.own_templates)
    found += map(_stuck_rollout, [*listing.own_templates, *listing.sets])
    return sorted(filter(None, found), key=lambda stuck: stuck.since)


def _stuck_set(raw: Json) -> Stuck | None:
    status = status_of(raw)
    ready = find_condition(status.conditions, ConditionType.READY)
    if ready is None or ready.status == "True" or ready.reason == Reason.PROGRESSING:
        return None
    return _as_said(subject_of(raw), ready)._replace(kind=SET_KIND)


def _stuck_template(raw: Json) -> Stuck | None:
    status = TemplateStatus.model_validate(raw.get("status", {}))
    failed = (c for c in status.conditions if c.status == "False" and c.reason == status.reason)
    if (check := next(failed, None)) is None:
        return None
    return _as_said(subject_of(raw), check)._replace(kind=TEMPLATE_KIND)


def _stuck_rollout(raw: Json) -> Stuck | None:
    status = RolledStatus.model_validate(raw.get("status", {}))
    if not (rollout := status.rollout) or not (rollout.is_stalled or rollout.phase in AT_REST):
        return None
    shown = find_condition(status.conditions, ConditionType.ROLLED_OUT)
    since, obstacles = (shown and shown.last_transition_time) or "", [Cause(None, rollout.message)]
    return Stuck(
        subject_of(raw), rollout.phase, since, obstacles, raw["kind"], rollout.workflow_id or ""
    )


def _as_said(subject: Subject, condition: Condition) -> Stuck:
    since = condition.last_transition_time or ""
    return Stuck(subject, condition.reason, since, [Cause(None, condition.message)])


def _failed(instance: Instance) -> Stuck | None:
    ready = find_condition(instance.status.conditions, ConditionType.READY)
    is_failed = ready and ready.status == "False" and ready.reason != Reason.PRUNE_HELD
    return _as_said(instance.subject, ready) if ready and is_failed else None


def _unhealthy(instance: Instance) -> Stuck | None:
    """Objects that are only starting get some minutes, unless their Pods are refused."""
    healthy = find_condition(instance.status.conditions, ConditionType.HEALTHY)
    if healthy is None or healthy.status != "False" or instance.deleting:
        return None
    is_recent = (
        time.time() - seconds_at(healthy.last_transition_time or timestamp()) < _STARTING_SECONDS
    )
    is_refused = any(text in healthy.message for text in PODS_REFUSED.values())
    is_starting = healthy.reason == Reason.PROGRESSING and is_recent and not is_refused
    return None if is_starting else _as_said(instance.subject, healthy)


def _fighting(instance: Instance) -> Stuck | None:
    synced = find_condition(instance.status.conditions, ConditionType.SYNCED)
    return (
        _as_said(instance.subject, synced)
        if synced and synced.reason == Reason.DRIFT_FIGHT
        else None
    )


def _blocked(instance: Instance, known: KnownInstance) -> Stuck | None:
    ready = find_condition(instance.status.conditions, ConditionType.READY)
    if ready is None or not known.blocked or ready.reason == Reason.PRUNE_HELD:
        return None
    failed = instance.inventory.failed()
    obstacles = [Cause(entry.ref, entry.message) for entry in failed]
    since = timestamp(known.since)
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
    return Stuck(instance.subject, UNHANDLED, timestamp(since), [Cause(None, text)])


def _cause(found: Diagnosis | None) -> str:
    if found is None:
        return "it has no workflow; check that a watcher is running"
    if found.waiting_since is not None:
        return f"no worker on the task queue {found.task_queue} has handled it"
    if found.is_idle:
        return "its workflow has not been told; check that a watcher is running"
    return "its pass is still under way"
