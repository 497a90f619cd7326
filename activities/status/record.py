"""A live Template or instance, and the one place that writes its status and finalizer."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import ClassVar, Self, TypeVar

from activities.runtime.contracts import instance_workflow_id
from activities.runtime.failure import SubjectDeleting, SubjectGone, Superseded, failing_as
from activities.status.events import announce_changes
from activities.status.report import Report
from activities.status.rollout_conditions import ROLLOUT_CONDITIONS, describe_rollout
from crds.base import Json
from crds.conditions import ConditionType, Reason, find_condition
from crds.instance import TemplateInstance, TemplateInstanceStatus
from crds.names import (
    API_VERSION,
    FIRST_KINDS_ANNOTATION,
    FROZEN_ANNOTATION,
    INSTANCE_FINALIZER,
    INSTANCE_KIND,
    TEMPLATE_FINALIZER,
    TEMPLATE_KIND,
)
from crds.refs import ObjectRef, Subject, template_ref_of
from crds.rollout import Phase, RolloutStatus
from crds.template import TemplateStatus
from kube.client import Client
from kube.errors import Conflict, NotFound
from objects.first_kinds import first_kinds_of
from objects.ownership import annotations_of
from rendering.masking import plain_text

T = TypeVar("T")

CONFLICT_ATTEMPTS = 8


def generation_of_last_pass(status: TemplateInstanceStatus) -> int | None:
    """Unlike `observedGeneration`, it moves with the apply, without waiting for the prune."""
    first_step = find_condition(status.conditions, ConditionType.TEMPLATE_RESOLVED)
    return first_step.observed_generation if first_step else None


class Record:
    """Each write is conditional on the version read, and is made again on a newer one."""

    kind: ClassVar[str]
    finalizer: ClassVar[str]

    def __init__(self, kube: Client, subject: Subject, raw: Json) -> None:
        self.kube = kube
        self.subject = subject
        self.raw = raw
        self.generation: int = raw["metadata"].get("generation", 0)
        """The generation that was first read. The status reports on it, even after a reload."""

    @classmethod
    async def load(cls, kube: Client, subject: Subject) -> Self:
        return cls(kube, subject, await cls._read(kube, subject))

    @property
    def deleting(self) -> bool:
        return "deletionTimestamp" in self.raw["metadata"]

    @property
    def finalizers(self) -> list[str]:
        return list(self.raw["metadata"].get("finalizers", []))

    @property
    def protected(self) -> bool:
        return self.finalizer in self.finalizers

    async def reload(self) -> None:
        """Takes in edits of metadata and spec.

        A step builds on the status that it first read. If another writer has changed that, this
        raises Superseded, and the step starts again.
        """
        raw = await self._read(self.kube, self.subject)
        if self._own_status(raw) != self._own_status(self.raw):
            raise Superseded(f"another writer changed the status of {self.kind} {self.subject}")
        self.raw = raw

    async def add_finalizer(self, annotations: Mapping[str, str] | None = None) -> bool:
        """Whether it was this call that added it, and the annotations with it."""

        async def write() -> bool:
            if self.protected:
                return False
            if self.deleting:
                raise SubjectDeleting
            patch: Json = {"annotations": annotations} if annotations else {}
            await self._merge(patch | {"finalizers": [*self.finalizers, self.finalizer]})
            return True

        return await self._retrying(write)

    async def remove_finalizer(self) -> None:
        async def write() -> None:
            if self.protected:
                await self._merge(
                    {"finalizers": [f for f in self.finalizers if f != self.finalizer]}
                )

        await self._retrying(write)

    def _own_status(self, raw: Json) -> object:
        return raw.get("status")

    async def _merge(self, metadata: Json) -> None:
        self.raw = await self.kube.merge_metadata(self.raw, metadata)

    async def _replace_status(self, status: Json) -> None:
        before = self.raw
        if status != before.get("status"):
            self.raw = await self.kube.replace_status(before, status)
            await announce_changes(self.kube, before, self.raw)

    async def _retrying(self, write: Callable[[], Awaitable[T]]) -> T:
        for _ in range(CONFLICT_ATTEMPTS):
            try:
                return await write()
            except (Conflict, NotFound):
                await self.reload()
        raise Conflict(f"{self.kind} {self.subject} keeps changing")

    @classmethod
    async def _read(cls, kube: Client, subject: Subject) -> Json:
        raw = await kube.find(ObjectRef(API_VERSION, cls.kind, subject.namespace, subject.name))
        if raw is None or raw["metadata"]["uid"] != subject.uid:
            raise SubjectGone
        return raw


class InstanceRecord(Record):
    kind = INSTANCE_KIND
    finalizer = INSTANCE_FINALIZER

    @cached_property
    def instance(self) -> TemplateInstance:
        """Metadata and spec only. Read apart from the status, so that cleanup needs no spec."""
        with failing_as(Reason.INVALID_PARAMETER, f"{self.kind} {self.subject}"):
            return TemplateInstance.model_validate(self.raw | {"status": {}})

    @property
    def status(self) -> TemplateInstanceStatus:
        status = TemplateInstanceStatus.model_validate(self.raw.get("status", {}))
        if status.tracked_gvks is None:
            status.tracked_gvks = first_kinds_of(self.raw)
        return status

    @property
    def has_been_written(self) -> bool:
        """Whether any workflow has begun to work on it."""
        return "workflowID" in self.raw.get("status", {}) or bool(first_kinds_of(self.raw))

    @property
    def first_applied(self) -> bool:
        return "firstAppliedAt" in self.raw.get("status", {})

    @property
    def is_copy_of_frozen(self) -> bool:
        """Whether it was made from the backup of a frozen instance, and its status was left out."""
        frozen_as = annotations_of(self.raw).get(FROZEN_ANNOTATION, self.subject.uid)
        return frozen_as != self.subject.uid and not self.first_applied

    @property
    def template_ref(self) -> ObjectRef:
        return template_ref_of(self.raw)

    def new_report(self, *, reads_spec: bool = False) -> Report:
        """A copy of the status, to edit and then `write`.

        A step that has not read the spec reports on the generation of the last one that has.
        """
        status = self.status
        status.workflow_id = instance_workflow_id(self.subject)
        generation = None if reads_spec else generation_of_last_pass(status)
        return Report(status, generation or self.generation)

    async def write(self, report: Report) -> None:
        """Writes the status, if it has changed."""
        await self._retrying(partial(self._write, report.status))

    async def _write(self, status: TemplateInstanceStatus) -> None:
        # The first kinds stand in for a status that is lost, so they must not outlive being all.
        annotation = annotations_of(self.raw).get(FIRST_KINDS_ANNOTATION)
        if annotation and not set(annotation.split(" ")).issuperset(status.tracked_gvks or ()):
            await self._merge({"annotations": {FIRST_KINDS_ANNOTATION: None}})
        # Many tools restore an object without its status, so the freeze is noted outside of it too.
        synced = find_condition(status.conditions, ConditionType.SYNCED)
        is_frozen = synced is not None and synced.reason == Reason.FROZEN
        if is_frozen and FROZEN_ANNOTATION not in annotations_of(self.raw):
            await self._merge({"annotations": {FROZEN_ANNOTATION: self.subject.uid}})
        await self._replace_status(status.to_json())


class GoneInstance(InstanceRecord):
    """Stands in for an instance that is gone, so that its objects can still be disposed of."""

    def __init__(self, kube: Client, subject: Subject, kinds: Sequence[str] = ()) -> None:
        metadata = {"namespace": subject.namespace, "deletionTimestamp": ""}
        raw = {"spec": {"templateRef": {"name": ""}}, "status": {"trackedGVKs": list(kinds)}}
        super().__init__(kube, subject, raw | {"metadata": metadata})


class TemplateRecord(Record):
    kind = TEMPLATE_KIND
    finalizer = TEMPLATE_FINALIZER

    @property
    def status(self) -> TemplateStatus:
        return TemplateStatus.model_validate(self.raw.get("status", {}))

    async def write(self, status: TemplateStatus) -> None:
        """Writes the status, if it has changed. What it says of the rollout stays as it is."""

        async def write() -> None:
            live = self.status
            checks = [each for each in status.conditions if each.type not in ROLLOUT_CONDITIONS]
            others = [each for each in live.conditions if each.type in ROLLOUT_CONDITIONS]
            status.conditions, status.rollout = checks + others, live.rollout
            status.revision_key = live.revision_key
            describe_rollout(status, self.raw)
            await self._replace_status(status.to_json())

        await self._retrying(write)

    async def write_rollout(self, rollout: RolloutStatus, revision_key: str = "") -> None:
        for remaining in reversed(range(CONFLICT_ATTEMPTS)):
            status = self.status
            status.rollout, status.revision_key = rollout, revision_key or status.revision_key
            describe_rollout(status, self.raw)
            try:
                return await self._replace_status(status.to_json())
            except (Conflict, NotFound):
                if not remaining:
                    raise
                self.raw = await self._read(self.kube, self.subject)
        return None

    async def report_on_rollout(self, trouble: str, *, is_stalled: bool = False) -> None:
        """For a step that can't even read the ledger. The next one that can writes over it."""
        rollout = self.status.rollout or RolloutStatus()
        if not rollout.is_under_way or rollout.observed_generation != self.generation:
            rollout.phase, rollout.approval = Phase.PREFLIGHT, None
        rollout.observed_generation, rollout.is_stalled = self.generation, is_stalled or None
        rollout.message = plain_text(trouble)
        await self.write_rollout(rollout)

    def _own_status(self, raw: Json) -> object:
        """The rollout's workflow writes the rest."""
        status = raw.get("status", {})
        checks = [c for c in status.get("conditions", ()) if c["type"] not in ROLLOUT_CONDITIONS]
        return status | {"rollout": None, "revisionKey": None, "conditions": checks}
