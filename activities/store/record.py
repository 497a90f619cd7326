"""Writes the status and the finalizer of a Template or an instance, and keeps its last version."""

import time
from collections.abc import Awaitable, Callable, Mapping
from typing import ClassVar, Self, TypeVar

from activities.runtime.failure import SubjectDeleting, SubjectGone, Superseded
from activities.store.events import announce_changes
from activities.store.instance import Instance
from crds.base import Json
from crds.conditions import ConditionType, Reason, find_condition
from crds.instance import TemplateInstanceStatus
from crds.names import (
    API_VERSION,
    FIRST_KINDS_ANNOTATION,
    FROZEN_ANNOTATION,
    INSTANCE_FINALIZER,
    INSTANCE_KIND,
)
from crds.refs import ObjectRef, Subject, subject_of
from kube.client import Client
from kube.errors import Conflict, NotFound
from objects.ownership import annotations_of, finalizers_of, is_terminating

T = TypeVar("T")

CONFLICT_ATTEMPTS = 8


class Record:
    """Each write is conditional on the version that was read, and is made again on a newer one."""

    kind: ClassVar[str]
    finalizer: ClassVar[str]

    def __init__(self, kube: Client, raw: Json) -> None:
        self.kube = kube
        self.raw = raw
        self.subject = subject_of(raw)
        self.confirmed_at = time.monotonic()
        """At this time no other step had written the status since we read it."""

    @classmethod
    async def load(cls, kube: Client, subject: Subject) -> Self:
        return cls(kube, await cls.read(kube, subject))

    async def reload(self) -> None:
        """Takes in edits of the metadata and the spec.

        A step builds on the status that it first read. If another writer has changed that, this
        raises Superseded, and the step starts again.
        """
        began, raw = time.monotonic(), await self.read(self.kube, self.subject)
        if self._own_status(raw) != self._own_status(self.raw):
            raise Superseded(f"another writer changed the status of {self.kind} {self.subject}")
        self.raw, self.confirmed_at = raw, began

    async def add_finalizer(self, annotations: Mapping[str, str] | None = None) -> bool:
        """Returns whether it was this call that added it, and the annotations with it."""

        async def write() -> bool:
            if self.finalizer in (finalizers := finalizers_of(self.raw)):
                return False
            if is_terminating(self.raw):
                raise SubjectDeleting
            patch: Json = {"annotations": annotations} if annotations else {}
            await self._merge(patch | {"finalizers": [*finalizers, self.finalizer]})
            return True

        return await self._retrying(write)

    async def remove_finalizer(self) -> None:
        async def write() -> None:
            if self.finalizer in (finalizers := finalizers_of(self.raw)):
                await self._merge({"finalizers": [f for f in finalizers if f != self.finalizer]})

        await self._retrying(write)

    def _own_status(self, raw: Json) -> object:
        return raw.get("status")

    async def _merge(self, metadata: Json) -> None:
        began = time.monotonic()
        self.raw, self.confirmed_at = await self.kube.merge_metadata(self.raw, metadata), began

    async def _replace_status(self, status: Json) -> None:
        before, began = self.raw, time.monotonic()
        if status != before.get("status"):
            self.raw, self.confirmed_at = await self.kube.replace_status(before, status), began
            await announce_changes(self.kube, before, self.raw)

    async def _retrying(self, write: Callable[[], Awaitable[T]]) -> T:
        for _ in range(CONFLICT_ATTEMPTS):
            try:
                return await write()
            except (Conflict, NotFound):
                await self.reload()
        raise Conflict(f"{self.kind} {self.subject} keeps changing")

    @classmethod
    async def read(cls, kube: Client, subject: Subject) -> Json:
        raw = await kube.find(ObjectRef(API_VERSION, cls.kind, subject.namespace, subject.name))
        if raw is None or raw["metadata"]["uid"] != subject.uid:
            raise SubjectGone
        return raw


class InstanceRecord(Record):
    kind = INSTANCE_KIND
    finalizer = INSTANCE_FINALIZER
    _instance: Instance | None = None

    @property
    def instance(self) -> Instance:
        """Gives the version that was last read or written."""
        if self._instance is None or self._instance.raw is not self.raw:
            self._instance = Instance(self.raw)
        return self._instance

    async def write_status(self, status: TemplateInstanceStatus) -> None:
        """Writes the status if it has changed. Only `publish` calls this."""
        await self._retrying(lambda: self._write_status(status))

    async def _write_status(self, status: TemplateInstanceStatus) -> None:
        # The first kinds stand in for a status that is lost, so they go once there are more kinds.
        annotation = annotations_of(self.raw).get(FIRST_KINDS_ANNOTATION)
        if annotation and not set(annotation.split(" ")).issuperset(status.tracked_gvks or ()):
            await self._merge({"annotations": {FIRST_KINDS_ANNOTATION: None}})
        # Many tools restore an object without its status, so the freeze is noted outside of it too.
        synced = find_condition(status.conditions, ConditionType.SYNCED)
        is_frozen = synced is not None and synced.reason == Reason.FROZEN
        if is_frozen and FROZEN_ANNOTATION not in annotations_of(self.raw):
            await self._merge({"annotations": {FROZEN_ANNOTATION: self.subject.uid}})
        await self._replace_status(status.to_json())
