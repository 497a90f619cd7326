"""Tells whether an object lets what comes after it begin. A gate asks more than health does."""

import re

from crds.base import Json
from crds.conditions import Reason
from crds.raw import at
from crds.refs import INSTANCE, JOB, ObjectRef
from objects.health import (
    UNSEEN_CHANGE,
    Trouble,
    condition_of,
    instance_health,
    is_stale,
    unsettled,
)
from objects.ownership import annotations_of

# All other groups with a dot, Gateway API's among them, are those of custom resources.
_BUILT_IN = re.compile(
    r"(admissionregistration|apiextensions|apiregistration|authentication|authorization|certificates"
    r"|coordination|discovery|events|flowcontrol\.apiserver|internal\.apiserver|networking|node"
    r"|rbac\.authorization|resource|scheduling|storage|storagemigration)\.k8s\.io"
)


def gate_trouble(ref: ObjectRef, obj: Json | None, health: Trouble) -> Trouble:
    """Judges an object that no health rule decides on."""
    if obj is None or unsettled(obj):
        return health
    if ref.group_kind == INSTANCE:
        return instance_trouble(obj)
    if has_stale_conditions(obj):
        return UNSEEN_CHANGE
    if ref.group_kind == JOB and not health and condition_of(obj, "Complete") != "True":
        return Reason.PROGRESSING, "has not completed"
    return health


def instance_trouble(instance: Json) -> Trouble:
    """An instance must be Ready at its current generation, and pass its own gate."""
    if trouble := unsettled(instance):
        return trouble
    ready, reason = condition_of(instance, "Ready"), condition_of(instance, "Ready", "reason")
    if ready == "False":
        return instance_health(instance)
    if ready != "True":
        return Reason.PROGRESSING, f"is not Ready ({reason})" if reason else "is not Ready"
    gate = at(instance, "status", "gate") or {}
    if gate.get("state") == "Passed":
        return None
    severity = Reason.DEGRADED if gate.get("state") == "Failed" else Reason.PROGRESSING
    return severity, f"has not passed its gate: {gate.get('message') or 'it has not said why yet'}"


def has_stale_conditions(obj: Json) -> bool:
    """Goes by Synced, and by Ready or else the newest: controllers leave others as they were."""
    if is_stale(condition_of(obj, "Synced", "observedGeneration"), obj):
        return True
    conditions = at(obj, "status", "conditions")
    listed = conditions if isinstance(conditions, list) else []
    deciding = [each for each in listed if at(each, "type") == "Ready"] or listed
    seen = [n for each in deciding if isinstance(n := at(each, "observedGeneration"), int)]
    return is_stale(max(seen, default=None), obj)


def is_custom(group: str) -> bool:
    return "." in group and not _BUILT_IN.fullmatch(group)


def class_of_unused(claim: Json) -> str | None:
    """Returns the StorageClass of a pending claim for which no Pod has been scheduled."""
    is_used = "volume.kubernetes.io/selected-node" in annotations_of(claim)
    if is_used or at(claim, "status", "phase") != "Pending" or unsettled(claim):
        return None
    return at(claim, "spec", "storageClassName") or None
