"""A live Template or instance, and the one place that writes its status and finalizer."""

from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property
from typing import ClassVar, Self

from activities.contracts import Subject, instance_workflow_id
from activities.events import announce_changes
from activities.failure import failing_as
from activities.report import Report
from crds.base import Json
from crds.conditions import ConditionType, Reason, find_condition
from crds.instance import TemplateInstance, TemplateInstanceStatus
from crds.names import (
    API_VERSION,
    INSTANCE_FINALIZER,
    INSTANCE_KIND,
    TEMPLATE_FINALIZER,
    TEMPLATE_KIND,
)
from crds.refs import ObjectRef, template_ref_of
from crds.template import TemplateStatus
from kube.client import Client
from kube.errors import Conflict, NotFound

CONFLICT_ATTEMPTS = 8
_INVENTORY = ("renderedResources", "trackedGVKs")


class Gone(Exception):
    """The subject no longer exists, or its name now belongs to another."""


class Deleting(Exception):
    """The subject's deletion began before we could put our finalizer on it."""


def generation_of_last_pass(status: TemplateInstanceStatus) -> int | None:
    """Ahead of `observedGeneration` between an apply and its prune."""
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
        """As first read: what is reported on, however new `raw` has since become."""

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
        self.raw = await self._read(self.kube, self.subject)

    async def add_finalizer(self) -> None:
        async def write() -> None:
            if self.protected:
                return
            if self.deleting:
                raise Deleting
            await self._set_finalizers([*self.finalizers, self.finalizer])

        await self._retrying(write)

    async def remove_finalizer(self) -> None:
        async def write() -> None:
            if self.protected:
                await self._set_finalizers([f for f in self.finalizers if f != self.finalizer])

        await self._retrying(write)

    async def _set_finalizers(self, finalizers: list[str]) -> None:
        self.raw = await self.kube.merge_metadata(self.raw, {"finalizers": finalizers})

    async def _update_status(self, updated: Callable[[Json], Json]) -> None:
        async def write() -> None:
            before = self.raw
            status = updated(before.get("status", {}))
            if status != before.get("status"):
                self.raw = await self.kube.replace_status(before, status)
                await announce_changes(self.kube, before, self.raw)

        await self._retrying(write)

    async def _retrying(self, write: Callable[[], Awaitable[None]]) -> None:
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
            raise Gone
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
        return TemplateInstanceStatus.model_validate(self.raw.get("status", {}))

    @property
    def template_ref(self) -> ObjectRef:
        return template_ref_of(self.raw)

    async def report(self, change: Callable[[Report], None], *, reads_spec: bool = False) -> None:
        """Writes the status, if `change` changes it. `change` may be called more than once.

        A step that has not read the spec reports on the generation of the last one that has.
        """
        # Wiped since we read it, the inventory must not come back as what this step knows alone.
        inventory = {
            key: value for key, value in self.raw.get("status", {}).items() if key in _INVENTORY
        }

        def updated(raw: Json) -> Json:
            status = TemplateInstanceStatus.model_validate(inventory | raw)
            status.workflow_id = instance_workflow_id(self.subject)
            generation = None if reads_spec else generation_of_last_pass(status)
            change(Report(status, generation or self.generation))
            return status.to_json()

        await self._update_status(updated)


class Departed(InstanceRecord):
    """Stands in for an instance that is gone, so that its objects can still be disposed of."""

    def __init__(self, kube: Client, subject: Subject, kinds: Sequence[str] = ()) -> None:
        metadata = {"namespace": subject.namespace, "deletionTimestamp": ""}
        raw = {"spec": {"templateRef": {"name": ""}}, "status": {"trackedGVKs": list(kinds)}}
        super().__init__(kube, subject, raw | {"metadata": metadata})


class TemplateRecord(Record):
    kind = TEMPLATE_KIND
    finalizer = TEMPLATE_FINALIZER

    async def report(self, change: Callable[[TemplateStatus], None]) -> None:
        def updated(raw: Json) -> Json:
            status = TemplateStatus.model_validate(raw)
            change(status)
            return status.to_json()

        await self._update_status(updated)
