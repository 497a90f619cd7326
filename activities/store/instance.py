"""Gives a TemplateInstance as it was read at one moment. Nobody changes it, or its parts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from activities.runtime.failure import failing_as
from activities.store.inventory import Inventory
from crds.base import Json
from crds.conditions import Reason
from crds.instance import TemplateInstance, TemplateInstanceStatus
from crds.names import APPLIED_AS_ANNOTATION, FROZEN_ANNOTATION, INSTANCE_FINALIZER, INSTANCE_KIND
from crds.refs import ObjectRef, Subject, subject_of, template_ref_of
from objects.first_kinds import first_kinds_of
from objects.ownership import annotations_of, finalizers_of, is_terminating


@dataclass(frozen=True, eq=False)
class Instance:
    raw: Json = field(repr=False)

    @classmethod
    def gone(cls, subject: Subject, kinds: Sequence[str] = (), applied_as: str = "") -> Self:
        """Stands in for an instance that is gone, so that its objects can still be disposed of."""
        metadata: Json = {"namespace": subject.namespace, "name": subject.name, "uid": subject.uid}
        metadata["annotations"] = {APPLIED_AS_ANNOTATION: applied_as}
        parts = {"spec": {"templateRef": {"name": ""}}, "status": {"trackedGVKs": list(kinds)}}
        return cls(parts | {"metadata": metadata | {"deletionTimestamp": ""}})

    @cached_property
    def subject(self) -> Subject:
        return subject_of(self.raw)

    @cached_property
    def model(self) -> TemplateInstance:
        """Parses the metadata and the spec. The status is apart, so that cleanup needs no spec."""
        with failing_as(Reason.INVALID_PARAMETER, f"{INSTANCE_KIND} {self.subject}"):
            return TemplateInstance.model_validate(self.raw | {"status": {}})

    @cached_property
    def status(self) -> TemplateInstanceStatus:
        return self.copy_of_status()

    @cached_property
    def inventory(self) -> Inventory:
        return Inventory(self.status)

    def copy_of_status(self) -> TemplateInstanceStatus:
        status = TemplateInstanceStatus.model_validate(self.raw.get("status", {}))
        if status.tracked_gvks is None:
            status.tracked_gvks = first_kinds_of(self.raw)
        return status

    @property
    def generation(self) -> int:
        return int(self.raw["metadata"].get("generation", 0))

    @property
    def annotations(self) -> dict[str, str]:
        return annotations_of(self.raw)

    @property
    def template_ref(self) -> ObjectRef:
        return template_ref_of(self.raw)

    @property
    def deleting(self) -> bool:
        return is_terminating(self.raw)

    @property
    def protected(self) -> bool:
        """It has our finalizer, without which no object is created for it."""
        return INSTANCE_FINALIZER in finalizers_of(self.raw)

    @property
    def has_been_written(self) -> bool:
        """Some workflow has begun to work on it."""
        return "workflowID" in self.raw.get("status", {}) or bool(first_kinds_of(self.raw))

    @property
    def first_applied(self) -> bool:
        return "firstAppliedAt" in self.raw.get("status", {})

    @property
    def is_copy_of_frozen(self) -> bool:
        """It was made from the backup of a frozen instance, and its status was left out."""
        frozen_as = self.annotations.get(FROZEN_ANNOTATION, self.subject.uid)
        return frozen_as != self.subject.uid and not self.first_applied
