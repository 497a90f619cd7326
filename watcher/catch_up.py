"""Which instances need a pass when a watcher starts. Their objects and sources are judged apart."""

import asyncio
import math
import time
from collections.abc import Callable

from crds.base import Json
from watcher.allowances import A_FEW
from watcher.directory import Directory
from watcher.known import KnownInstance
from watcher.queue import Lane

AT_START = "the watcher started"


class CatchUp:
    def __init__(self, directory: Directory) -> None:
        self._is_done = False
        self._directory = directory
        self._changed: set[str] = set()

    def missed(self, obj: Json) -> None:
        """For an instance, a Template or a namespace."""
        self.changed(obj["metadata"]["name" if obj["kind"] == "Namespace" else "uid"])

    def changed(self, key: str) -> None:
        """A UID, or a namespace's name. The instances that it concerns may not be listed yet."""
        if not self._is_done:
            self._changed.add(key)

    def signal(self, *, has_checkpoint: bool) -> None:
        """Those that someone waits for go first. Only a few skip the bulk lane."""
        urgent = 0
        for known in self._directory.instances.values():
            is_awaited = known.behind or known.deleting or known.turn != known.observed_turn
            if is_awaited or not (has_checkpoint and self._is_unchanged(known)):
                urgent += is_awaited
                lane = Lane.URGENT if is_awaited and urgent <= A_FEW else Lane.BULK
                self._directory.signal_instance(known.subject, AT_START, lane, first=is_awaited)
        self._changed, self._is_done = set(), True

    def _is_unchanged(self, known: KnownInstance) -> bool:
        """One that fails or waits may do so for anything, such as a CRD or another instance."""
        template = self._directory.template_of(known)
        if template is None or known.phase != "Ready":
            return False
        inputs = known.subject.uid, template.subject.uid, known.subject.namespace
        return self._changed.isdisjoint(inputs)


async def until(condition: Callable[[], bool], longest: float = math.inf) -> None:
    """For what is only awaited while a watcher starts."""
    deadline = time.monotonic() + longest
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
