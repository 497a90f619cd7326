"""Holds what one attempt of a step writes through: the instance's record, its target and a fence.

It also leaves the attempt's trail: a log line for each object written, and one Event for them all.
"""

import copy
from collections import defaultdict
from typing import Self

import structlog

from activities.act.fence import Fence
from activities.read.principal import recorded
from activities.report.publish import News, publish
from activities.runtime.activity import new_step_id
from activities.runtime.toolbox import Toolbox
from activities.store.events import announce
from activities.store.instance import Instance
from activities.store.record import InstanceRecord
from activities.target.target import Target
from crds.instance import AppliedAs
from crds.principals import Principal
from crds.refs import ObjectRef, Subject
from rendering.masking.plain import some_of

_NAMED = 3

log = structlog.get_logger()


class Attempt:
    def __init__(
        self, tools: Toolbox, instance: Instance, applied_as: AppliedAs, cause: str = ""
    ) -> None:
        self.tools = tools
        self.applied_as = applied_as
        self.record = InstanceRecord(tools.kube, instance.raw)
        self.fence = Fence(self.record)
        self.id = new_step_id()
        self.created: set[ObjectRef] = set()
        self._cause = cause or "a periodic check was due"
        self._written: dict[str, list[str]] = defaultdict(list)

    @classmethod
    async def begin(cls, tools: Toolbox, subject: Subject, cause: str = "") -> Self:
        """The attempt acts as the identity that the instance has on record."""
        instance = Instance(await InstanceRecord.read(tools.kube, subject))
        return cls(tools, instance, await recorded(tools, instance), cause)

    def acting_as(self, applied_as: AppliedAs) -> Self:
        """Returns this attempt with another identity. The two share all else."""
        other = copy.copy(self)
        other.applied_as = applied_as
        return other

    @property
    def instance(self) -> Instance:
        return self.record.instance

    @property
    def target(self) -> Target:
        return Target.of(self.tools, self.instance, Principal(self.applied_as.user))

    @property
    def summary(self) -> str:
        written = self._written.items()
        return "; ".join(f"{verb} {some_of(sorted(refs), _NAMED)}" for verb, refs in written)

    def note(self, verb: str, ref: ObjectRef, cause: str = "") -> None:
        log.info("object written", verb=verb, object=str(ref), cause=cause or self._cause)
        self._written[verb].append(str(ref))

    async def publish(self, *news: News) -> None:
        await publish(self.record, *news)

    async def announce(self, reason: str, message: str, *, warning: bool = False) -> None:
        if self.instance.protected:  # Otherwise the instance is gone, or has written nothing.
            await announce(self.tools.kube, self.record.raw, reason, message, warning=warning)

    async def announce_writes(self, earlier: str = "") -> None:
        """`earlier` sums up what an earlier step of the same pass has written."""
        if summary := "; ".join(filter(None, [earlier, self.summary])):
            await self.announce("ObjectsWritten", f"Because {self._cause}: {summary}.")
