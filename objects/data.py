"""Tells whether deleting an object may lose data that its manifest would not bring back.

Every delete of an instance's object rests on `why_may_hold_data`. What can't be seen counts as
data, so missing evidence always gives a reason.
"""

from collections.abc import Mapping, Sequence

from crds import names
from crds.base import Json
from crds.raw import at
from crds.refs import (
    CLAIM,
    CRD,
    INSTANCE,
    NAMESPACE,
    SECRET,
    STATEFUL_SET,
    VOLUME,
    Identity,
    ObjectRef,
)
from objects.gate import is_custom
from objects.ownership import (
    allows_deletion,
    annotations_of,
    applied_fields,
    asks_to_be_kept,
    is_terminating,
)

ObjectsOf = Mapping[Identity, Sequence[Json]]
"""This has the live objects of each child instance, at any depth, if they can be seen."""

_ALWAYS = {
    CLAIM: "it is a claim",
    VOLUME: "it is a volume",
    NAMESPACE: "all that is in it goes with it",
    CRD: "all objects of its kind go with it",
}
DELETION_PROTECTED = "the instance has spec.deletionProtection; set it to false first"
_OUR_FINALIZERS = {names.JOB_FINALIZER, names.UPSTREAM_OBJECT_FINALIZER}


def why_may_hold_data(live: Json, objects_of: ObjectsOf, *, keep_children: bool = False) -> str:
    """Returns the reason, or an empty string if it holds none.

    `keep_children` is for a delete that leaves the object's dependents, such as a StatefulSet's
    claims, in place.
    """
    kind = ObjectRef.of(live).group_kind
    if kind in _ALWAYS:
        return _ALWAYS[kind]
    if annotations_of(live).get(names.APPLY_POLICY_ANNOTATION) == "CreateOnly":
        return "it is CreateOnly"
    if kind == STATEFUL_SET:
        policy = at(live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
        return "its claims go with it" if policy == "Delete" and not keep_children else ""
    if kind == SECRET:
        return _why_secret(live)
    if kind == INSTANCE:
        return _why_child(live, objects_of)
    if is_custom(kind[0]):
        finalizers = set(live["metadata"].get("finalizers") or ()) - _OUR_FINALIZERS
        return "a controller acts on it" if live.get("status") or finalizers else ""
    return ""


def why_needs_consent(live: Json, objects_of: ObjectsOf, *, keep_children: bool = False) -> str:
    """As `why_may_hold_data`, but empty for an object that bears the consent itself."""
    if has_deletion_protection(live):
        return "it has deletionProtection"
    if allows_deletion(live):
        return ""
    return why_may_hold_data(live, objects_of, keep_children=keep_children)


def has_deletion_protection(live: Json) -> bool:
    return ObjectRef.of(live).group_kind == INSTANCE and bool(
        at(live, "spec", "deletionProtection")
    )


def has_generated_value(secret: Json) -> bool:
    """A Secret without the annotation is from an earlier version, and may have one."""
    return annotations_of(secret).get(names.GENERATED_ANNOTATION) != "false"


def _why_secret(secret: Json) -> str:
    if has_generated_value(secret):
        is_known = names.GENERATED_ANNOTATION in annotations_of(secret)
        return "it has a generated value" if is_known else "it may have a generated value"
    ours = _keys_in(applied_fields(secret), "f:data", "f:stringData")
    # An apply of `stringData` changes a key of `data` without taking it from us.
    overwritten = _keys_in(
        [
            entry.get("fieldsV1", {})
            for entry in secret["metadata"].get("managedFields") or []
            if entry.get("manager") != names.FIELD_MANAGER
        ],
        "f:stringData",
    )
    is_shared = any(key not in ours or key in overwritten for key in secret.get("data") or {})
    return "someone else wrote one of its keys" if is_shared else ""


def _keys_in(managed: Sequence[Json], *maps: str) -> set[str]:
    keys = (key for fields in managed for name in maps for key in fields.get(name, {}))
    return {key.removeprefix("f:") for key in keys if key != "."}


def _why_child(child: Json, objects_of: ObjectsOf) -> str:
    """Only the objects that would be deleted with it count, and not those with consent."""
    identity = ObjectRef.of(child).identity
    if identity not in objects_of:
        return "its objects can't be seen"
    others = {key: value for key, value in objects_of.items() if key != identity}
    for obj in objects_of[identity]:
        if not (asks_to_be_kept(obj) or is_terminating(obj)) and why_needs_consent(obj, others):
            return f"it has {ObjectRef.of(obj)}"
    return ""
