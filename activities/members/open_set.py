"""Holds a set as one step has read it, and the client that writes its instances."""

import asyncio
import time
from collections.abc import Mapping
from typing import Self

from activities.act.fence import recently
from activities.report.instance_set import SetRecord
from activities.runtime.failure import Superseded, failing_as
from activities.runtime.toolbox import Toolbox
from activities.store.events import announce
from crds.base import Json
from crds.conditions import Reason
from crds.instance_set import TemplateInstanceSet
from crds.names import API_VERSION, INSTANCE_KIND
from crds.principals import TENANT
from crds.raw import at
from crds.refs import ObjectRef, Subject
from kube.client import Selection
from objects.ownership import is_terminating
from objects.set_marks import set_of, set_selector
from sets.members import Generators, MemberError, Namespace


class OpenSet:
    """Its methods raise KubeError."""

    def __init__(self, tools: Toolbox, record: SetRecord) -> None:
        self.tools, self.record, self.subject = tools, record, record.subject
        with failing_as(Reason.VALIDATION_FAILED, "the spec is invalid"):
            model = TemplateInstanceSet.model_validate(record.raw | {"status": {}})
        self.spec = model.spec
        self.is_trusted = tools.trusts(self.subject.namespace)
        self.generators = Generators(model, is_trusted=self.is_trusted)
        self.kube = tools.kube if self.is_trusted else tools.kube.writing_as(TENANT.user)
        self._confirmed_at = record.confirmed_at
        self._checking = asyncio.Lock()

    @classmethod
    async def load(cls, tools: Toolbox, subject: Subject) -> Self:
        """Raises SubjectGone."""
        return cls(tools, await SetRecord.load(tools.kube, subject))

    @property
    def is_deleting(self) -> bool:
        return is_terminating(self.record.raw)

    async def instances(self, namespace: str | None = None) -> dict[str, Json]:
        """Returns the set's instances by place. A list that is cut short raises."""
        if namespace and not self.generators.reaches(namespace):
            return {}
        scope = namespace if self.is_trusted else self.subject.namespace
        selection = Selection(API_VERSION, INSTANCE_KIND, scope, set_selector(self.subject))
        listed = await self.kube.list(selection)
        return {place_of(each): each for each in listed if set_of(each) == str(self.subject)}

    async def namespaces(self) -> dict[str, Namespace]:
        if not self.is_trusted:
            home = await self.namespace(self.subject.namespace)
            return {home.name: home} if home else {}
        listed = await self.tools.kube.list(Selection("v1", "Namespace", metadata_only=True))
        return {each.name: each for each in map(Namespace.of, listed)}

    async def namespace(self, name: str) -> Namespace | None:
        live = await self.tools.kube.find(ObjectRef("v1", "Namespace", "", name))
        return Namespace.of(live) if live else None

    async def require_current(self, since: float | None = None) -> None:
        """Raises unless the set was as this step has read it after `since`, or a moment ago.

        A paused worker may wake long after its step has been done again with a newer set.
        """
        async with self._checking:
            if self._confirmed_at < (since or recently()):
                began, raw = time.monotonic(), await SetRecord.read(self.tools.kube, self.subject)
                if _edition(raw) != _edition(self.record.raw):
                    raise Superseded("the set has changed")
                self._confirmed_at = began

    def require_creates(self, namespace: str) -> None:
        """Raises MemberError unless the set may create this missing namespace."""
        if not self.spec.create_namespaces:
            advice = "create it, or set spec.createNamespaces"
            message = f"the namespace {namespace} does not exist; {advice}"
            raise MemberError(Reason.NAMESPACE_NOT_FOUND, message)

    async def announce(self, reason: str, message: str, *, warning: bool = False) -> None:
        await announce(self.tools.kube, self.record.raw, reason, message, warning=warning)


def stays(live: Json, namespaces: Mapping[str, Namespace]) -> bool:
    """An instance that goes with its namespace is not leaving, and counts towards no limit."""
    home = namespaces.get(live["metadata"]["namespace"])
    return home is not None and not home.is_terminating and not is_terminating(live)


def place_of(instance: Json) -> str:
    return "{namespace}/{name}".format(**instance["metadata"])


def _edition(raw: Json) -> tuple[object, ...]:
    """A deletion raises the generation too."""
    return raw["metadata"]["generation"], at(raw, "status", "rollout", "stableRevision")
