"""Keeps the few marks up to date that follow the Template on an object that is never updated."""

from crds import names
from crds.base import Json
from objects.ownership import annotations_of, labels_of, owned_fields

_STAMPED_ANNOTATIONS = (
    names.INSTANCE_REF_ANNOTATION,
    names.DELETION_POLICY_ANNOTATION,
    names.HELM_RESOURCE_POLICY_ANNOTATION,
    names.APPLY_POLICY_ANNOTATION,
    names.GENERATED_ANNOTATION,
    names.HOOK_RUN_ANNOTATION,
)


def missing_stamp(desired: Json, live: Json) -> Json:
    """Returns the metadata patch that makes `live` ours. It is empty if the object already is."""
    labels = {key: labels_of(desired)[key] for key in names.OWNERSHIP_LABELS}
    ours = owned_fields(live, ())
    annotations = {
        key: annotations_of(desired).get(key)
        for key in _STAMPED_ANNOTATIONS
        if key in annotations_of(desired) or ("f:metadata", "f:annotations", f"f:{key}") in ours
    }
    if (
        labels.items() <= labels_of(live).items()
        and annotations.items() <= annotations_of(live).items()
    ):
        return {}
    return {"labels": labels, "annotations": annotations}


def stale_stamp(desired: Json, live: Json) -> Json:
    """Returns the metadata patch that removes the stamps which the Template no longer has, if any.

    A stamp is no part of an apply, so an apply leaves it in place once `CreateOnly` is dropped.
    """
    wanted, found = annotations_of(desired), annotations_of(live)
    extra = [key for key in _STAMPED_ANNOTATIONS if key in found and key not in wanted]
    ours = owned_fields(live, ()) if extra else ()
    stale = [key for key in extra if ("f:metadata", "f:annotations", f"f:{key}") in ours]
    return {"annotations": dict.fromkeys(stale)} if stale else {}
