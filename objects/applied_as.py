"""Reads an instance's record of the identity that writes its objects, without checking its seal."""

from crds.base import Json
from crds.instance import AppliedAs
from crds.names import APPLIED_AS_ANNOTATION
from objects.ownership import annotations_of


def applied_as_of(instance: Json) -> AppliedAs | None:
    """A first apply may put it into an annotation, which saves a write of the status."""
    if recorded := instance.get("status", {}).get("appliedAs"):
        return AppliedAs.model_validate(recorded)
    return AppliedAs.from_text(annotations_of(instance).get(APPLIED_AS_ANNOTATION, ""))
