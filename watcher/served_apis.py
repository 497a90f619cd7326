"""Gives a chart's instance a pass when an API that the chart asks about comes or goes.

No watch reports all such changes, so this reads the cluster's list of APIs while some chart asks.
"""

import asyncio
from contextlib import suppress
from functools import cache

from crds.conditions import Reason
from kube.client import Client
from kube.errors import KubeError
from rendering.chart_apis import by_group, served_digest
from watcher.directory import Directory
from watcher.known import KnownInstance
from workflows.signals import Cause

_LOOK_EVERY = 15
_REASON = "the cluster's APIs changed"


class ServedApis:
    def __init__(self, kube: Client, directory: Directory) -> None:
        self._kube = kube
        self._directory = directory
        self._last: tuple[str, ...] = ()
        self._told: dict[str, str] = {}

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY)
            if any(k.asked_apis or self._fails_to_render(k) for k in self._instances.values()):
                with suppress(KubeError):
                    self._compare(await self._kube.discovery.api_versions(max_age=1))

    @property
    def _instances(self) -> dict[str, KnownInstance]:
        return self._directory.instances

    def _compare(self, apis: tuple[str, ...]) -> None:
        """Each instance is told once of each state, even if it is frozen and so never follows."""
        served = by_group(apis)
        digest_of = cache(lambda groups: served_digest(groups, served))
        behind = {
            uid: digest_of(known.asked_apis[0])
            for uid, known in self._instances.items()
            if known.asked_apis and digest_of(known.asked_apis[0]) != known.asked_apis[1]
        }
        due = {uid for uid, digest in behind.items() if self._told.get(uid) != digest}
        if apis != self._last:  # A chart may refuse to render without some API.
            due |= {uid for uid, known in self._instances.items() if self._fails_to_render(known)}
        self._last, self._told = apis, behind
        self._directory.signal_instances(due, Cause.CHANGE, _REASON)

    def _fails_to_render(self, known: KnownInstance) -> bool:
        if known.reason != Reason.TEMPLATE_EXECUTION_FAILED:
            return False
        template = self._directory.template_of(known)
        return template is not None and template.is_chart
