"""Tells whether rendered objects have reached their desired state, by the rules of kstatus.

Messages quote counts and reasons only. A controller's free text could hold a secret.
"""

from collections.abc import Callable, Mapping
from typing import Any

from crds.base import Json
from crds.conditions import Reason
from crds.raw import at
from crds.refs import CRD, DAEMON_SET, DEPLOYMENT, INSTANCE, REPLICA_SET, STATEFUL_SET, ObjectRef
from objects.ownership import applied_fields

Trouble = tuple[Reason, str] | None

TERMINATING = Reason.PROGRESSING, "is terminating"
UNSEEN_CHANGE = Reason.PROGRESSING, "has a change that its controller has not seen yet"

PODS_REFUSED = {"quota": "has Pods that a quota refuses", "": "can't create its Pods"}

_WORST_FIRST = (Reason.DEGRADED, Reason.MISSING, Reason.SUSPENDED, Reason.PROGRESSING)


def worst_of(found: Mapping[ObjectRef, Trouble]) -> tuple[Reason, str]:
    troubles = [(ref, trouble) for ref, trouble in found.items() if trouble]
    if not troubles:
        return Reason.ALL_HEALTHY, ""
    ref, (reason, detail) = min(troubles, key=lambda each: _WORST_FIRST.index(each[1][0]))
    others = f"; {len(troubles) - 1} more objects are not healthy" if len(troubles) > 1 else ""
    return reason, f"{ref} {detail}{others}"


def trouble_of(ref: ObjectRef, obj: Json | None) -> Trouble:
    if obj is None or unsettled(obj):
        return unsettled(obj)
    if condition_of(obj, "Stalled") == "True":
        return Reason.DEGRADED, "is stalled"
    if condition_of(obj, "Reconciling") == "True":
        return Reason.PROGRESSING, "is reconciling"
    return _BY_KIND.get(ref.group_kind, _by_ready_condition)(obj)


def unsettled(obj: Json | None) -> Trouble:
    """Tells why no rule can judge the object's status now."""
    if obj is None:
        return Reason.MISSING, "is gone, or no longer this instance's"
    if "deletionTimestamp" in obj["metadata"]:
        return TERMINATING
    return UNSEEN_CHANGE if is_stale(at(obj, "status", "observedGeneration"), obj) else None


def is_stale(observed_generation: object, obj: Json) -> bool:
    generation = obj["metadata"].get("generation", observed_generation)
    return isinstance(observed_generation, int) and observed_generation != generation


def _by_ready_condition(obj: Json) -> Trouble:
    if condition_of(obj, "Ready") in ("False", "Unknown"):
        return Reason.PROGRESSING, "is not Ready"
    # A cloud resource stays Ready while its provider refuses the new spec.
    if condition_of(obj, "Synced") == "False":
        return Reason.PROGRESSING, "is not Synced"
    return None


def _deployment(obj: Json) -> Trouble:
    if condition_of(obj, "Progressing", "reason") == "ProgressDeadlineExceeded":
        cause = f", and {refusal}" if (refusal := _refusal_of_pods(obj)) else ""
        return Reason.DEGRADED, f"has exceeded its progress deadline{cause}"
    counts = ("replicas", "updatedReplicas", "availableReplicas", "readyReplicas")
    if trouble := _short_of(obj, _replicas(obj), *counts):
        return (Reason.PROGRESSING, refusal) if (refusal := _refusal_of_pods(obj)) else trouble
    if condition_of(obj, "Available") != "True":
        return Reason.PROGRESSING, "is not Available"
    return None


def _stateful_set(obj: Json) -> Trouble:
    trouble = _short_of(obj, _replicas(obj), "replicas", "readyReplicas")
    if trouble or updates_on_delete(obj):
        return trouble
    partition = at(obj, "spec", "updateStrategy", "rollingUpdate", "partition") or 0
    if (at(obj, "status", "updatedReplicas") or 0) < _replicas(obj) - partition:
        return Reason.PROGRESSING, "is rolling out"
    return None


def _daemon_set(obj: Json) -> Trouble:
    if at(obj, "status", "observedGeneration") is None:
        return Reason.PROGRESSING, "has not been seen by its controller yet"
    updated = () if updates_on_delete(obj) else ("updatedNumberScheduled",)
    counts = ("currentNumberScheduled", *updated, "numberAvailable", "numberReady")
    return _short_of(obj, at(obj, "status", "desiredNumberScheduled") or 0, *counts)


def updates_on_delete(workload: Json) -> bool:
    return bool(at(workload, "spec", "updateStrategy", "type") == "OnDelete")


def _replica_set(obj: Json) -> Trouble:
    if refusal := _refusal_of_pods(obj):
        return Reason.PROGRESSING, refusal
    return _short_of(obj, _replicas(obj), "replicas", "availableReplicas", "readyReplicas")


def _refusal_of_pods(obj: Json) -> str:
    if condition_of(obj, "ReplicaFailure") != "True":
        return ""
    said = str(condition_of(obj, "ReplicaFailure", "message"))
    return PODS_REFUSED["quota" if "exceeded quota" in said or "failed quota" in said else ""]


def _pod(obj: Json) -> Trouble:
    phase = at(obj, "status", "phase")
    if phase == "Succeeded" or condition_of(obj, "Ready") == "True":
        return None
    if phase == "Failed":
        return Reason.DEGRADED, "has failed"
    return Reason.PROGRESSING, "is not Ready"


def _job(obj: Json) -> Trouble:
    if condition_of(obj, "Failed") == "True":
        return Reason.DEGRADED, "has failed"
    if condition_of(obj, "Complete") == "True" or at(obj, "status", "startTime"):
        return None
    return Reason.PROGRESSING, "has not started"


def _volume_claim(obj: Json) -> Trouble:
    return None if at(obj, "status", "phase") == "Bound" else (Reason.PROGRESSING, "is not bound")


def _definition(obj: Json) -> Trouble:
    if condition_of(obj, "NamesAccepted") == "False":
        return Reason.DEGRADED, "has names that are taken"
    if condition_of(obj, "Established") != "True":
        return Reason.PROGRESSING, "is not established"
    return None


def instance_health(obj: Json) -> Trouble:
    if condition_of(obj, "Ready", "reason") == Reason.PRUNE_HELD:  # All is applied, and runs.
        return Reason.PROGRESSING, "holds orphans until approve-prune"
    if condition_of(obj, "Ready") == "False":
        return Reason.DEGRADED, f"has failed with {condition_of(obj, 'Ready', 'reason')}"
    return None if condition_of(obj, "Ready") == "True" else (Reason.PROGRESSING, "is not Ready")


def _child(obj: Json) -> Trouble:
    """A suspended child says Ready of whatever it applied last, which may not be its spec."""
    is_rendered_so = any(
        at(each, "f:spec", "f:suspend") is not None for each in applied_fields(obj)
    )
    if (trouble := instance_health(obj)) or is_rendered_so or not at(obj, "spec", "suspend"):
        return trouble
    return Reason.SUSPENDED, "is suspended, so its objects may differ from its spec"


_BY_KIND: dict[tuple[str, str], Callable[[Json], Trouble]] = {
    DEPLOYMENT: _deployment,
    STATEFUL_SET: _stateful_set,
    DAEMON_SET: _daemon_set,
    REPLICA_SET: _replica_set,
    ("batch", "Job"): _job,
    ("", "Pod"): _pod,
    ("", "PersistentVolumeClaim"): _volume_claim,
    CRD: _definition,
    INSTANCE: _child,
}


def _replicas(obj: Json) -> int:
    replicas = at(obj, "spec", "replicas")
    return replicas if isinstance(replicas, int) else 1


def _short_of(obj: Json, wanted: int, *counts: str) -> Trouble:
    for count in counts:
        if (actual := at(obj, "status", count) or 0) != wanted:
            return Reason.PROGRESSING, f"has {count} {actual} of {wanted}"
    return None


def condition_of(obj: Json, type_: str, field: str = "status") -> Any:
    conditions = at(obj, "status", "conditions")
    for condition in conditions if isinstance(conditions, list) else []:
        if at(condition, "type") == type_:
            return condition.get(field)
    return None
